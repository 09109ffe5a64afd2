package files

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A volume is an *os.Root, or the whole file system.
type volume interface {
	OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error)
	OpenRoot(name string) (*os.Root, error)
	Lstat(name string) (fs.FileInfo, error)
	Mkdir(name string, perm fs.FileMode) error
	MkdirAll(name string, perm fs.FileMode) error
	Remove(name string) error
	Symlink(target, name string) error
	Readlink(name string) (string, error)
	Chmod(name string, mode fs.FileMode) error
	Lchown(name string, uid, gid int) error
	Chtimes(name string, atime, mtime time.Time) error
}

// unconfined is not an os.Root at "/", which must be able to read every folder
// on the way. Clusters often let users pass through /home but not list it.
type unconfined struct{}

func (unconfined) OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	return os.OpenFile(name, flag, perm)
}
func (unconfined) OpenRoot(name string) (*os.Root, error)       { return os.OpenRoot(name) }
func (unconfined) Lstat(name string) (fs.FileInfo, error)       { return os.Lstat(name) }
func (unconfined) Mkdir(name string, perm fs.FileMode) error    { return os.Mkdir(name, perm) }
func (unconfined) MkdirAll(name string, perm fs.FileMode) error { return os.MkdirAll(name, perm) }
func (unconfined) Remove(name string) error                     { return os.Remove(name) }
func (unconfined) Symlink(target, name string) error            { return os.Symlink(target, name) }
func (unconfined) Readlink(name string) (string, error)         { return os.Readlink(name) }
func (unconfined) Chmod(name string, mode fs.FileMode) error    { return os.Chmod(name, mode) }
func (unconfined) Lchown(name string, uid, gid int) error       { return os.Lchown(name, uid, gid) }
func (unconfined) Chtimes(name string, a, m time.Time) error    { return os.Chtimes(name, a, m) }

// A node is a name in a volume.
type node struct {
	vol  volume
	name string
	path string // as the user knows it
	real string // with no links
}

func (n node) lstat() (fs.FileInfo, error) { return n.vol.Lstat(n.name) }

func (n node) child(name string) node {
	return node{n.vol, filepath.Join(n.name, name), filepath.Join(n.path, name), filepath.Join(n.real, name)}
}

func (n node) sibling(name string) node { return n.child("../" + name) }

// The names of work in progress, and of what is deleted but can still come back.
const (
	partialPrefix = ".portico-partial-"
	deletedPrefix = ".portico-deleted-"
)

// reserved reports whether Portico would hide or sweep away a file of this name.
func reserved(name string) bool {
	return strings.HasPrefix(name, partialPrefix) || strings.HasPrefix(name, deletedPrefix)
}

// partial is where n is built. It is in the same folder, so it gets the same
// group and ACL. Messages about it name n.
func (n node) partial() node { return n.partialNamed(rand.Text()[:12]) }

func (n node) partialNamed(nonce string) node {
	temp := n.sibling(partialPrefix + nonce)
	temp.path = n.path
	return temp
}

// open never waits, as it otherwise would on a named pipe.
func (n node) open(flag int) (*os.File, error) {
	return n.vol.OpenFile(n.name, flag|unix.O_NONBLOCK, 0)
}

// create makes a new file. The kernel applies the umask or default ACL to perm.
func (n node) create(perm fs.FileMode) (*os.File, error) {
	return n.vol.OpenFile(n.name, os.O_RDWR|os.O_CREATE|os.O_EXCL, perm)
}

// enter opens a folder as a volume of its own, which nothing below it can leave.
// It refuses a link, which someone may have put in the folder's place just now.
func (n node) enter() (inside node, leave func(), err error) {
	root, err := n.vol.OpenRoot(n.name + "/.") // never a named pipe, on which it would wait
	if err != nil {
		return node{}, nil, err
	}
	opened, err := root.Lstat(".")
	if named, _ := n.lstat(); err == nil && !os.SameFile(opened, named) {
		err = unix.ENOTDIR
	}
	if err != nil {
		_ = root.Close()
		return node{}, nil, err
	}
	return node{root, ".", n.path, n.real}, func() { _ = root.Close() }, nil
}

// sync makes the names in a folder last, where the file system can.
func (n node) sync() {
	if dir, err := n.open(os.O_RDONLY | unix.O_DIRECTORY); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
}

// each visits the entries of a folder, those that wait to be purged included.
func (n node) each(visit func(node) error) error {
	inside, leave, err := n.enter()
	if err != nil {
		return explain("open", n.path, err)
	}
	defer leave()
	dir, err := inside.open(os.O_RDONLY)
	if err != nil {
		return explain("open", n.path, err)
	}
	names, err := dir.Readdirnames(-1)
	if err = errors.Join(err, dir.Close()); err != nil {
		return explain("list", n.path, err)
	}
	for _, name := range names {
		if err := visit(inside.child(name)); err != nil {
			return err
		}
	}
	return nil
}

func (n node) deleted() bool { return strings.HasPrefix(filepath.Base(n.name), deletedPrefix) }

// rename moves from to to, which may be in another volume. Unless replace is
// set, a name that is taken gives fs.ErrExist.
func rename(from, to node, replace bool) error {
	var dirs [2]int
	for i, n := range []node{from, to} {
		dir, err := n.vol.OpenFile(filepath.Dir(n.name), unix.O_PATH|unix.O_DIRECTORY, 0)
		if err != nil {
			return err
		}
		defer dir.Close()
		dirs[i] = int(dir.Fd())
	}
	source, target := filepath.Base(from.name), filepath.Base(to.name)
	if !replace {
		err := unix.Renameat2(dirs[0], source, dirs[1], target, unix.RENAME_NOREPLACE)
		if !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOSYS) {
			return err
		}
		// NFS and Lustre lack that flag.
		if _, err := to.lstat(); err == nil {
			return fs.ErrExist
		}
	}
	return unix.Renameat(dirs[0], source, dirs[1], target)
}
