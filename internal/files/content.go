package files

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"portico/internal/problem"
	"portico/internal/resources"
)

// Content is a plain file that is open for reading.
type Content struct {
	*os.File
	Path string
	Info fs.FileInfo
}

// Open follows links. It refuses all but a plain file, and never waits.
func (s *Service) Open(path string) (*Content, error) {
	n, err := s.follow(path)
	if err != nil {
		return nil, err
	}
	return n.content(os.O_RDONLY)
}

func (n node) content(flag int) (*Content, error) {
	verb := "read"
	if flag != os.O_RDONLY {
		verb = "write"
	}
	plain := func(info fs.FileInfo, err error) error {
		if err == nil && info.IsDir() {
			err = unix.EISDIR
		} else if err == nil && !info.Mode().IsRegular() {
			return problem.New(problem.Refused, "not_a_file", "Cannot %s %q: it is a pipe, a socket or a device.", verb, n.path).Then("Use a terminal for it.")
		}
		return explain(verb, n.path, err)
	}
	// Opening a device can have effects, so look first, and again in case it changed.
	if err := plain(n.lstat()); err != nil {
		return nil, err
	}
	f, err := n.open(flag)
	if err != nil {
		return nil, explain(verb, n.path, err)
	}
	info, err := f.Stat()
	if err = plain(info, err); err != nil {
		_ = f.Close()
		return nil, err
	}
	return &Content{f, n.path, info}, nil
}

// hashedUpTo is the size up to which a version is a hash of the content. Some
// file systems keep times to the second, which would hide a quick change.
const hashedUpTo = 8 * resources.MB

// Version changes when the content does. It is a quoted HTTP entity tag.
func (c *Content) Version() string {
	if resources.Size(c.Info.Size()) <= hashedUpTo {
		sum := xxh3.New()
		if _, err := io.Copy(sum, io.NewSectionReader(c, 0, int64(hashedUpTo)+1)); err == nil {
			return fmt.Sprintf(`"%x"`, sum.Sum128().Bytes())
		}
	}
	return fmt.Sprintf(`"%x-%x-%x"`, statOf(c.Info).Ino, c.Info.Size(), c.Info.ModTime().UnixNano())
}

// Condition says when a save may happen. Its zero value is always.
type Condition struct {
	// Version is those that the file may have, with commas between, or "*" for any.
	Version string
	New     bool // there must be no such file
}

// Changed is the code of the problem for a save whose Condition does not hold.
const Changed = "file_changed"

func (c Condition) check(path string, old *Content) error {
	switch {
	case c.New && old != nil:
		return explain("create", path, fs.ErrExist)
	case c.Version != "" && old == nil:
		return problem.New(problem.Changed, Changed, "%q was deleted or moved after you read it.", path).Then("Save it anew, if it should exist.")
	case c.Version != "" && c.Version != "*" && !strings.Contains(c.Version, old.Version()):
		return problem.New(problem.Changed, Changed, "%q has changed since you read it.", path).Then("Read it again, or choose to overwrite it.")
	}
	return nil
}

// Save writes a file whole, or leaves it as it was, and returns its new version.
// A file that exists keeps its mode, owner, group, ACL and links of both kinds.
func (s *Service) Save(path string, content io.Reader, when Condition) (version string, created bool, err error) {
	n, err := s.follow(path)
	if err != nil {
		return "", false, err
	}
	old, err := n.writable(when)
	if err != nil {
		return "", false, err
	}
	temp, perm := n.partial(), fs.FileMode(0o666)
	if old != nil {
		_ = old.Close()
		perm = 0o600 // until it has the old file's mode
	}
	staged, err := temp.create(perm)
	if old != nil && errors.Is(err, fs.ErrPermission) {
		// The file may be written though its folder may not.
		temp = node{unconfined{}, os.TempDir(), n.path, ""}.child("x").partial()
		staged, err = temp.create(perm)
	}
	if err != nil {
		return "", false, s.explainWrite(n.path, err)
	}
	defer temp.vol.Remove(temp.name) //nolint:errcheck // it has gone if it was renamed
	defer staged.Close()
	if _, err = io.Copy(staged, content); err == nil {
		err = staged.Sync()
	}
	if err == nil {
		created, err = s.publish(n, temp, staged, when)
	}
	if err != nil {
		return "", false, s.explainWrite(n.path, err)
	}
	// The staged file is what was saved, whatever has happened to the name since.
	info, err := staged.Stat()
	if err == nil && resources.Size(info.Size()) > hashedUpTo {
		info, err = n.lstat()
	}
	if err != nil {
		return "", created, explain("read", n.path, err)
	}
	return (&Content{staged, n.path, info}).Version(), created, nil
}

// writable opens the file that a save would replace, or returns nil if there is none.
func (n node) writable(when Condition) (*Content, error) {
	old, err := n.content(os.O_RDWR)
	if _, missing := n.lstat(); errors.Is(missing, fs.ErrNotExist) {
		old, err = nil, nil
	} else if when.New && missing == nil {
		err = explain("create", n.path, fs.ErrExist)
	}
	if err == nil {
		err = when.check(n.path, old)
	}
	if err != nil && old != nil {
		_ = old.Close()
	}
	return old, err
}

// publish gives the staged content the name n.
func (s *Service) publish(n, temp node, staged *os.File, when Condition) (created bool, err error) {
	s.saving.Lock()
	defer s.saving.Unlock()
	old, err := n.writable(when)
	if err != nil {
		return false, err
	}
	if old == nil {
		return true, rename(temp, n, false)
	}
	defer old.Close()
	if statOf(old.Info).Nlink == 1 && temp.vol == n.vol && filepath.Dir(temp.name) == filepath.Dir(n.name) && takeOver(staged, old) == nil {
		return false, rename(temp, n, true)
	}
	return false, overwrite(old, staged)
}

// takeOver gives f all that old has but its content.
func takeOver(f *os.File, old *Content) error {
	stat := statOf(old.Info)
	if err := f.Chown(int(stat.Uid), int(stat.Gid)); err != nil {
		return err
	}
	const acl = "system.posix_acl_access"
	from, to := int(old.Fd()), int(f.Fd())
	_ = unix.Fremovexattr(to, acl) // one that it inherited, if any
	names, value := make([]byte, 64<<10), make([]byte, 64<<10)
	size, _ := unix.Flistxattr(from, names)
	for name := range bytes.SplitSeq(names[:max(size, 0)], []byte{0}) {
		if size, err := unix.Fgetxattr(from, string(name), value); err == nil {
			// Lustre and SELinux have attributes that only they may set.
			if err := unix.Fsetxattr(to, string(name), value[:size], 0); err != nil && bytes.Contains(name, []byte("acl")) {
				return err
			}
		}
	}
	return unix.Fchmod(to, stat.Mode&0o7777)
}

// overwrite writes in place, where a rename would cut a hard link or change the
// owner. It keeps the old bytes meanwhile, and puts them back after a failure.
func overwrite(old *Content, staged *os.File) error {
	backup, err := os.CreateTemp("", partialPrefix)
	if err != nil {
		return err
	}
	defer backup.Close()
	defer os.Remove(backup.Name())
	put := func(to, from *os.File) error {
		size, err := io.Copy(io.NewOffsetWriter(to, 0), io.NewSectionReader(from, 0, 1<<62))
		if err == nil {
			err = to.Sync()
		}
		if err != nil {
			return err
		}
		return to.Truncate(size)
	}
	if err := put(backup, old.File); err != nil {
		return explain("keep a copy in", os.TempDir(), err)
	}
	if err = put(old.File, staged); err != nil {
		return errors.Join(err, cmp.Or(old.Truncate(old.Info.Size()), put(old.File, backup)))
	}
	return nil
}

// explainWrite is explain for a write. A full disk also ends the chance to undo
// deletions, as the user needs that room more.
func (s *Service) explainWrite(path string, err error) error {
	if err = explain("write", path, err); err != nil && problem.From(err).Kind == problem.NoSpace {
		s.purgeAll()
	}
	return err
}

// MakeFolder makes one new folder. With parents it makes those above it too,
// and a folder that exists is no error.
func (s *Service) MakeFolder(path string, parents bool) error {
	find, mkdir := s.entry, volume.Mkdir
	if parents {
		find, mkdir = s.follow, volume.MkdirAll
	}
	n, err := find(path)
	if err != nil {
		return err
	}
	return explain("create", n.path, mkdir(n.vol, n.name, 0o777))
}

// Rename gives a file a new name in its folder. It replaces nothing.
func (s *Service) Rename(path, name string) error {
	if err := CheckName(name); err != nil {
		return err
	}
	n, err := s.movable(path)
	if err != nil || name == filepath.Base(n.path) {
		return err
	}
	if err = rename(n, n.sibling(name), false); errors.Is(err, fs.ErrExist) {
		return explain("create", n.sibling(name).path, err)
	}
	return explain("rename", n.path, err)
}

// movable is entry for something that may be renamed or deleted.
func (s *Service) movable(path string) (node, error) {
	n, err := s.entry(path)
	if err != nil {
		return n, err
	}
	home, _ := filepath.EvalSymlinks(s.Home)
	if _, holdsHome := within(n.real, home); holdsHome || n.name == "." || n.path == s.Home {
		return n, problem.New(problem.Refused, "top_folder", "%q cannot be moved or deleted: it holds your home, or is one of the site's own folders.", n.path).
			Then("Choose what is inside it.")
	}
	_, err = n.lstat()
	return n, explain("find", n.path, err)
}
