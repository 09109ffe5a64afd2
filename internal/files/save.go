package files

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"portico/internal/problem"
	"portico/internal/resources"
)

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
	} else if err := CheckName(filepath.Base(n.name)); err != nil {
		return "", false, err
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
	defer temp.unlink() //nolint:errcheck // it has gone if it was renamed
	defer staged.Close()
	size, err := io.Copy(staged, content)
	if err = cmp.Or(err, staged.Sync()); err == nil {
		if resources.Size(size) <= hashedUpTo { // of what was saved, whatever happens to the name later
			version = `"` + hashOf(staged, size) + `"`
		}
		created, err = s.publish(n, temp, staged, when)
	}
	if err != nil {
		return "", false, s.explainWrite(n.path, err)
	}
	if version != "" {
		return version, created, nil
	}
	info, err := n.lstat()
	if err != nil {
		return "", created, explain("read", n.path, err)
	}
	return (&Content{Info: info}).Version(), created, nil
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
	return false, overwrite(old, temp, staged)
}

// takeOver gives f all that old has but its content.
func takeOver(f *os.File, old *Content) error {
	stat := statOf(old.Info)
	if err := f.Chown(int(stat.Uid), int(stat.Gid)); err != nil {
		return err
	}
	if err := copyAttributes(f, old.File); err != nil {
		return err
	}
	return unix.Fchmod(int(f.Fd()), stat.Mode&0o7777)
}

// copyAttributes copies the ACL, and what it can of the other extended attributes.
func copyAttributes(f, old *os.File) error {
	const acl = "system.posix_acl_access"
	from, to := int(old.Fd()), int(f.Fd())
	_ = unix.Fremovexattr(to, acl) // one that it inherited, if any
	if size, _ := unix.Flistxattr(from, nil); size <= 0 {
		return nil
	}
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
	return nil
}

// overwrite writes in place, where a rename would cut a hard link or change the
// owner. It keeps the old bytes meanwhile, and puts them back after a failure.
func overwrite(old *Content, temp node, staged *os.File) error {
	// The staged file has shown that there is room, and now gives that room up: a
	// copy-on-write file system needs it even to write in place.
	fresh, _, err := setAside(staged)
	if err != nil {
		return err
	}
	defer fresh.Close()
	_ = os.Remove(fresh.Name())
	backup, oldSize, err := setAside(old.File)
	if err != nil {
		return err
	}
	defer backup.Close()
	_, _ = temp.unlink(), staged.Close()

	// What makes the file longer goes first, so that a full quota mostly stops it
	// before any old byte is touched.
	var head int64
	tail, err := copySpan(old.File, fresh, oldSize, math.MaxInt64)
	if err == nil {
		head, err = copySpan(old.File, fresh, 0, oldSize)
	}
	if err == nil {
		err = old.Truncate(head + tail)
	}
	if err != nil && !restore(old.File, backup, oldSize) {
		return problem.From(explain("write", old.Path, err)).Then("It may be damaged. Its old content is in %s.", backup.Name())
	}
	_ = os.Remove(backup.Name())
	return err
}

// setAside copies a file to the temporary folder.
func setAside(f *os.File) (aside *os.File, size int64, err error) {
	if aside, err = os.CreateTemp("", partialPrefix); err == nil {
		if size, err = copySpan(aside, f, 0, math.MaxInt64); err != nil {
			_, _ = os.Remove(aside.Name()), aside.Close()
		}
	}
	return aside, size, explain("keep a copy in", os.TempDir(), err)
}

// copySpan copies and syncs the bytes from start up to end, each to the same offset.
func copySpan(to, from *os.File, start, end int64) (int64, error) {
	size, err := io.Copy(io.NewOffsetWriter(to, start), io.NewSectionReader(from, start, end-start))
	return size, cmp.Or(err, to.Sync())
}

// restore reports whether f is like backup again. A copy-on-write file system
// gives back room only when it is synced.
func restore(f, backup *os.File, size int64) bool {
	want := hashOf(backup, size+1)
	for range 3 {
		_ = f.Truncate(size)
		if want != "" && hashOf(f, size+1) == want {
			return f.Sync() == nil
		}
		_ = unix.Syncfs(int(f.Fd()))
		_, _ = copySpan(f, backup, 0, size)
	}
	return false
}

// explainWrite is explain for a write. A full disk also ends the chance to undo
// deletions, as the user needs that room more.
func (s *Service) explainWrite(path string, err error) error {
	if err = explain("write", path, err); err != nil && problem.From(err).Kind == problem.NoSpace {
		s.purgeAll()
	}
	return err
}
