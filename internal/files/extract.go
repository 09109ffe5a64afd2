package files

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"portico/internal/problem"
	"portico/internal/resources"
	"portico/internal/text"
)

// An archive may hold MaxMembers entries, and expand to MaxRatio times its own
// size or to MinAllowance, whichever is more.
const (
	MaxMembers   = 1_000_000
	MaxRatio     = 200
	MinAllowance = resources.GB
	maxDepth     = 256
)

// A member is one entry of an archive.
type member struct {
	name     string
	mode     fs.FileMode
	modified time.Time
	size     int64
	link     string
	hard     bool // link names an earlier member
	content  io.Reader
}

func (s *Service) prepareExtract(r Request, nodes []node) (func(*operation) error, error) {
	dir, err := s.folder(r.To)
	if err != nil {
		return nil, err
	}
	for _, n := range nodes {
		if format, _ := FormatOf(n.path); format == "" {
			return nil, problem.New(problem.Refused, "bad_format", "%q is not an archive that Portico can extract.", n.path).
				Then("It reads .zip, .tar, .tar.gz and .tar.bz2. Use a terminal for others.")
		}
	}
	return func(op *operation) error {
		for _, n := range nodes {
			if err := op.extract(n, dir); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

// extract unpacks an archive into one new folder: the one that it holds, if it
// holds nothing else, or else one named after it. It replaces nothing.
func (op *operation) extract(archive, dir node) error {
	source, err := archive.content(os.O_RDONLY)
	if err != nil {
		return err
	}
	defer source.Close()
	format, stem := FormatOf(filepath.Base(archive.path))
	if CheckName(stem) != nil {
		stem = "archive"
	}
	to := dir.child(stem)
	temp := to.partial()
	if err := temp.vol.Mkdir(temp.name, 0o777); err != nil {
		return explain("write", to.path, err)
	}
	defer op.service.discard(temp) //nolint:errcheck // it has gone or is empty, unless an error is on its way
	root, err := temp.vol.OpenRoot(temp.name)
	if err != nil {
		return explain("write", to.path, err)
	}
	defer root.Close() //nolint:errcheck // it holds no data

	u := &unpacker{op: op, root: root, path: to.path, archive: archive.path}
	u.allowance = max(int64(MinAllowance), MaxRatio*source.Info.Size())
	if format == Zip {
		err = u.readZip(source)
	} else {
		err = u.readTar(source, format)
	}
	if err == nil {
		err = u.makeLinks()
	}
	if err != nil {
		return u.damaged(err)
	}
	if entries, _ := fs.ReadDir(root.FS(), "."); len(entries) == 1 && entries[0].IsDir() && CheckName(entries[0].Name()) == nil {
		temp, to = temp.child(entries[0].Name()), dir.child(entries[0].Name())
	}
	if to, err = settle(temp, to, KeepBoth); err == nil {
		op.made(to.path)
	}
	return explain("write", to.path, err)
}

type unpacker struct {
	op            *operation
	root          *os.Root
	path, archive string
	allowance     int64
	written       int64
	members       int
	folder        string // that of the member before
	links         []member
}

func (u *unpacker) damaged(err error) error {
	if _, worded := errors.AsType[*problem.Error](err); worded || errors.Is(err, errCancelled) {
		return err
	}
	return problem.New(problem.Refused, "bad_archive", "%q is damaged, cut short, or not what its name says. Nothing was extracted.", u.archive).
		Then("Copy or upload it again.").Because(err)
}

func (u *unpacker) refuse(code, format string, args ...any) error {
	return problem.New(problem.Refused, code, "%q "+format+" Nothing was extracted.", append([]any{u.archive}, args...)...).
		Then("If you trust it, extract it in a terminal.")
}

// reserve counts members and their bytes against the limits.
func (u *unpacker) reserve(members int, size int64) error {
	if members > MaxMembers {
		return u.refuse("archive_too_large", "holds more than %s entries.", text.Number(MaxMembers))
	}
	if size < 0 || size > u.allowance {
		return u.refuse("archive_too_large", "would expand to more than %s, the limit for an archive of its size.", resources.Size(u.allowance))
	}
	return nil
}

func (u *unpacker) add(m member) error {
	u.members, u.written = u.members+1, u.written+min(m.size, 1<<60)+int64(len(m.link))
	if err := cmp.Or(u.reserve(u.members, u.written), u.op.step(1, 0)); err != nil {
		return err
	}
	if m.name == "/" && m.mode.IsDir() { // as Dropbox writes
		return nil
	}
	if !filepath.IsLocal(m.name) || m.hard && !filepath.IsLocal(m.link) {
		return u.refuse("archive_escapes", "holds %q, which would be written outside its folder.", m.name)
	}
	if m.name = filepath.Clean(m.name); strings.Count(m.name, "/") > maxDepth {
		return u.refuse("archive_too_large", "has folders nested more than %d deep.", maxDepth)
	}
	n := node{u.root, ".", u.path, ""}.child(m.name)
	err := u.makeFolder(filepath.Dir(m.name))
	switch {
	case err != nil, m.hard && filepath.Clean(m.link) == m.name: // tar was given the file twice
	case m.hard:
		_ = u.root.Remove(m.name)
		err = u.root.Link(filepath.Clean(m.link), m.name)
	case m.mode.IsDir():
		err = u.root.MkdirAll(m.name, m.mode.Perm()|0o700)
	case m.mode&fs.ModeSymlink != 0:
		u.links = append(u.links, member{name: m.name, link: m.link})
	case m.mode.IsRegular():
		_ = u.root.Remove(m.name) // a later member of the same name wins
		err = u.op.writeFile(n, cmp.Or(m.mode.Perm(), 0o666), false, func(f *os.File) error {
			return u.op.pump(f, readerFunc(func(p []byte) (int, error) {
				count, err := m.content.Read(p)
				if err != nil && !errors.Is(err, io.EOF) {
					err = u.damaged(err)
				}
				return count, err
			}))
		})
		if err == nil && !m.modified.IsZero() {
			_ = u.root.Chtimes(m.name, time.Time{}, m.modified)
		}
	default:
		return u.op.skip(problem.New(problem.Refused, "not_a_file", "%q is a pipe or a device, and was left out.", m.name).Then("Use a terminal if you need it."))
	}
	return explain("write", n.path, err)
}

// makeFolder counts the folders that no member names, of which a few bytes can
// ask for hundreds.
func (u *unpacker) makeFolder(name string) error {
	if name == "." || name == u.folder {
		return nil
	}
	err := u.root.Mkdir(name, 0o777)
	if errors.Is(err, fs.ErrNotExist) {
		if err = u.makeFolder(filepath.Dir(name)); err == nil {
			err = u.root.Mkdir(name, 0o777)
		}
	}
	if u.folder = name; errors.Is(err, fs.ErrExist) {
		return nil
	}
	u.members++
	return cmp.Or(err, u.reserve(u.members, 0))
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// makeLinks comes last, so that no member is written through a link.
func (u *unpacker) makeLinks() error {
	for _, m := range u.links {
		if err := u.root.Symlink(m.link, m.name); errors.Is(err, fs.ErrExist) {
			return u.refuse("archive_escapes", "holds %q both as a link and as something else.", m.name)
		} else if err != nil {
			return explain("write", filepath.Join(u.path, m.name), err)
		}
	}
	return nil
}
