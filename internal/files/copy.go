package files

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"portico/internal/problem"
)

// copyStep is how much is copied between looks at whether to stop.
const copyStep = 8 << 20

// copy makes to, which is new. Like cp, it lets the umask or ACL decide the
// mode. In a move it keeps modes, ACLs and times, but takes the new folder's group.
func (op *operation) copy(from, to node) error {
	info, err := from.lstat()
	if err != nil {
		return explain("read", from.path, err)
	}
	switch typeOf(info.Mode()) {
	case File:
		err = op.copyFile(from, to, info)
	case Folder:
		err = op.copyFolder(from, to, info)
	case Link:
		var target string
		if target, err = from.vol.Readlink(from.name); err != nil {
			return explain("read", from.path, err)
		}
		err = explain("write", to.path, to.vol.Symlink(target, to.name))
	default:
		return problem.New(problem.Refused, "not_a_file", "Cannot copy %q: it is a pipe, a socket or a device.", from.path).Then("Leave it out.")
	}
	if err == nil && op.moved != nil {
		op.moved[stampOf(info)] = true
		if typeOf(info.Mode()) != Link {
			keepAttributes(from, to, info)
		}
	}
	return cmp.Or(err, op.step(1, 0))
}

// keepAttributes does what it can: not every file system has them.
func keepAttributes(from, to node, info fs.FileInfo) {
	_ = to.vol.Chtimes(to.name, time.Time{}, info.ModTime())
	made, err := to.open(os.O_RDONLY)
	if err != nil {
		return
	}
	defer made.Close()
	mode := info.Mode() & (fs.ModePerm | fs.ModeSticky)
	if now, err := made.Stat(); err == nil {
		mode |= now.Mode() & fs.ModeSetgid // as a folder inherited it
	}
	if source, err := from.open(os.O_RDONLY); err == nil {
		if copyAttributes(made, source) != nil {
			mode &^= 0o070 // these were the ACL's mask, not the group's rights
		}
		_ = source.Close()
	}
	_ = made.Chmod(mode)
}

func (op *operation) copyFolder(from, to node, info fs.FileInfo) error {
	if err := to.vol.Mkdir(to.name, info.Mode().Perm()|0o700); err != nil {
		return explain("write", to.path, err)
	}
	inside, leave, err := to.enter()
	if err != nil {
		return explain("write", to.path, err)
	}
	defer leave()
	err = from.each(func(child node) error {
		name := filepath.Base(child.name)
		if reserved(name) {
			return nil
		}
		return op.skip(op.copy(child, inside.child(name)))
	})
	if err == nil && op.durable {
		inside.sync()
	}
	return err
}

func (op *operation) copyFile(from, to node, info fs.FileInfo) error {
	source, err := from.content(os.O_RDONLY)
	if err != nil {
		return err
	}
	defer source.Close()
	return op.writeFile(to, info.Mode().Perm(), op.durable, func(f *os.File) error { return op.pump(f, source.File) })
}

// writeFile makes a new file, and removes it if it cannot be written whole.
func (op *operation) writeFile(to node, perm fs.FileMode, sync bool, write func(*os.File) error) error {
	f, err := to.create(perm)
	if err != nil {
		return explain("write", to.path, err)
	}
	if err = write(f); err == nil && sync {
		err = f.Sync()
	}
	// A network file system may report a full quota only now.
	if err = cmp.Or(err, f.Close()); err != nil {
		_ = to.unlink()
	}
	return explain("write", to.path, err)
}

// pump copies in steps. Between two files the kernel does the copying.
func (op *operation) pump(to io.Writer, from io.Reader) error {
	for {
		n, err := io.CopyN(to, from, copyStep)
		if stop := op.step(0, n); stop != nil || errors.Is(err, io.EOF) {
			return stop
		}
		if err != nil {
			return err
		}
	}
}
