package files

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"portico/internal/problem"
)

// copyStep is how much is copied between looks at whether to stop.
const copyStep = 8 << 20

func (s *Service) prepareTransfer(r Request, nodes []node) (func(*operation) error, error) {
	if r.To == "" {
		return nil, problem.New(problem.Malformed, "no_destination", "No folder is named to %s to.", r.Action).Then("Name one.").In("to")
	}
	dir, err := s.folder(r.To)
	if err != nil {
		return nil, err
	}
	if r.Name != "" {
		if err := CheckName(r.Name); err != nil {
			return nil, err
		}
		if len(nodes) > 1 {
			return nil, problem.New(problem.Malformed, "one_name", "Several things cannot get one name.").Then("Leave the name out.").In("name")
		}
	}
	var sources, targets []node
	for _, from := range nodes {
		to := dir.child(cmp.Or(r.Name, filepath.Base(from.path)))
		info, err := from.lstat()
		_, exists := to.lstat()
		switch _, inside := within(from.real, dir.real); {
		case err != nil:
			return nil, explain("find", from.path, err)
		case inside:
			return nil, problem.New(problem.Refused, "into_itself", "%q cannot go into itself.", from.path).Then("Choose another folder.").In("to")
		case exists == nil && r.Conflict == Skip, to.real == from.real && (r.Action == Move || r.Conflict == Replace):
			continue
		}
		if err := taken(to, r.Conflict, info.IsDir()); err != nil {
			return nil, err
		}
		sources, targets = append(sources, from), append(targets, to)
	}
	return func(op *operation) error {
		transfer := op.move
		if r.Action == Copy {
			if err := op.measure(sources...); err != nil {
				return err
			}
			transfer = func(from, to node, conflict Conflict) error {
				return op.build(to, conflict, func(temp node) error { return op.copy(from, temp, false) })
			}
		}
		for i, from := range sources {
			if err := op.skip(transfer(from, targets[i], r.Conflict)); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

// move renames, or between file systems copies. The source is removed only when
// all of it has been copied and synced.
func (op *operation) move(from, to node, conflict Conflict) error {
	if err := op.step(0, 0); err != nil {
		return err
	}
	final, err := settle(from, to, conflict)
	switch {
	case err == nil:
		op.made(final.path)
		return op.step(1, 0)
	case errors.Is(err, fs.ErrExist):
		return explain("create", to.path, err)
	case !errors.Is(err, unix.EXDEV):
		return explain("move", from.path, err)
	}
	if err := op.measure(from); err != nil {
		return err
	}
	began := time.Now()
	op.strict = true
	err = op.build(to, conflict, func(temp node) error { return op.copy(from, temp, true) })
	op.strict = false
	if err != nil {
		return err
	}
	return op.skip(removeCopied(from, began))
}

// removeCopied removes a tree but for what changed after began, such as the
// output of a job that still runs.
func removeCopied(n node, began time.Time) error {
	info, err := n.lstat()
	if err != nil {
		return explain("remove", n.path, err)
	}
	if info.IsDir() {
		var first error
		err = n.each(func(child node) error {
			first = cmp.Or(first, removeCopied(child, began))
			return nil
		})
		if err = cmp.Or(err, first); err != nil {
			return err
		}
	} else if info.ModTime().After(began) && time.Unix(statOf(info).Ctim.Unix()).After(began) { // the first alone may lie in the future
		return problem.New(problem.Conflict, "changed_meanwhile", "%q changed while it was being moved, so it is left in both places.", n.path).
			Then("Move it again when nothing writes to it.")
	}
	return explain("remove", n.path, n.vol.Remove(n.name))
}

// copy makes to, which is new. Like cp, it lets the umask or ACL decide the
// mode. With keep it is like mv, and keeps modes and times.
func (op *operation) copy(from, to node, keep bool) error {
	info, err := from.lstat()
	if err != nil {
		return explain("read", from.path, err)
	}
	switch typeOf(info.Mode()) {
	case File:
		err = op.copyFile(from, to, info.Mode().Perm())
	case Folder:
		err = op.copyFolder(from, to, info.Mode().Perm(), keep)
	case Link:
		target, err := from.vol.Readlink(from.name)
		if err != nil {
			return explain("read", from.path, err)
		}
		return cmp.Or(explain("write", to.path, to.vol.Symlink(target, to.name)), op.step(1, 0))
	default:
		return problem.New(problem.Refused, "not_a_file", "Cannot copy %q: it is a pipe, a socket or a device.", from.path).Then("Leave it out.")
	}
	if err == nil && keep {
		// Not every file system has these. A folder keeps the setgid bit that it inherited.
		if made, err := to.lstat(); err == nil {
			_ = to.vol.Chmod(to.name, info.Mode().Perm()|info.Mode()&fs.ModeSticky|made.Mode()&fs.ModeSetgid)
		}
		_ = to.vol.Chtimes(to.name, time.Time{}, info.ModTime())
	}
	return cmp.Or(err, op.step(1, 0))
}

func (op *operation) copyFolder(from, to node, perm fs.FileMode, keep bool) error {
	if err := to.vol.Mkdir(to.name, perm|0o700); err != nil {
		return explain("write", to.path, err)
	}
	inside, leave, err := to.enter()
	if err != nil {
		return explain("write", to.path, err)
	}
	defer leave()
	return from.each(func(child node) error {
		if child.deleted() {
			return nil
		}
		return op.skip(op.copy(child, inside.child(filepath.Base(child.name)), keep))
	})
}

func (op *operation) copyFile(from, to node, perm fs.FileMode) error {
	source, err := from.content(os.O_RDONLY)
	if err != nil {
		return err
	}
	defer source.Close()
	return op.writeFile(to, perm, op.strict, func(f *os.File) error { return op.pump(f, source.File) })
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
		_ = to.vol.Remove(to.name)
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
