package files

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"portico/internal/problem"
)

// UndoFor is how long a deletion can be undone. The room is free only after that.
const UndoFor = 30 * time.Second

// abandoned is the age at which something deleted is taken to have been left
// by a server that was killed.
const abandoned = 10 * UndoFor

// trashed is something that was renamed within its folder, and waits to be purged.
type trashed struct {
	was, now node
	leave    func()
}

func (op *operation) delete(nodes []node, undoable bool) error {
	folders := map[string]node{}
	for _, n := range nodes {
		if undoable && op.hide(n, folders) {
			if err := op.step(1, 0); err != nil {
				return err
			}
		} else if err := op.remove(n); err != nil { // even a rename can fail on a full disk
			return err
		}
	}
	return nil
}

// hide renames n out of sight. It holds the folder open, so that n can be purged
// even if that is moved meanwhile.
func (op *operation) hide(n node, folders map[string]node) bool {
	t := trashed{leave: func() {}}
	dir, ok := folders[filepath.Dir(n.real)]
	if !ok {
		var err error
		if len(folders) >= 100 {
			dir = n.child("..")
		} else if dir, t.leave, err = n.child("..").enter(); err != nil {
			return false
		}
	}
	t.was, t.now = dir.child(filepath.Base(n.name)), dir.child(fmt.Sprintf("%s%d-%s", deletedPrefix, time.Now().Unix(), rand.Text()[:12]))
	if t.now.path = n.path; rename(t.was, t.now, false) != nil {
		t.leave()
		return false
	}
	folders[filepath.Dir(n.real)] = dir
	op.mu.Lock()
	defer op.mu.Unlock()
	op.trash = append(op.trash, t)
	return true
}

// remove deletes a tree. It follows no links, and goes on past what it may not delete.
func (op *operation) remove(n node) error {
	err := n.unlink()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		if info, statErr := n.lstat(); statErr == nil && info.IsDir() {
			n.unlock(info)
			before := op.skips
			if err := op.skip(n.each(op.remove)); err != nil || op.skips > before {
				return err
			}
			err = n.unlink()
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if stop := op.step(1, 0); stop != nil {
		return stop
	}
	return op.skip(explain("delete", n.path, err))
}

// unlock lets the user empty a folder of their own that is read-only, such as Go's
// module cache or a data set.
func (n node) unlock(info fs.FileInfo) {
	if info.Mode().Perm()&0o700 != 0o700 && int(statOf(info).Uid) == os.Getuid() {
		_ = n.vol.Chmod(n.name, info.Mode()|0o700)
	}
}

// unlink removes one name. A full copy-on-write file system may have no room to
// do even that until the file is emptied.
func (n node) unlink() error {
	err := n.vol.Remove(n.name)
	if !errors.Is(err, unix.EDQUOT) && !errors.Is(err, unix.ENOSPC) {
		return err
	}
	if f, failure := n.content(os.O_WRONLY); failure == nil {
		if statOf(f.Info).Nlink == 1 && f.Truncate(0) == nil {
			_ = f.Sync()
		}
		_ = f.Close()
	}
	return n.vol.Remove(n.name)
}

// discard removes work in progress or something deleted, whatever is cancelled.
func (s *Service) discard(n node) error {
	op := s.newOperation(context.Background())
	defer op.cancel()
	return op.outcome(op.remove(n))
}

// takeTrash ends the chance to undo, and returns what was waiting.
func (op *operation) takeTrash() (trash []trashed, leave func()) {
	op.mu.Lock()
	defer op.mu.Unlock()
	if op.State != Running {
		trash, op.trash, op.UndoUntil = op.trash, nil, time.Time{}
	}
	return trash, func() {
		for _, t := range trash {
			t.leave()
		}
	}
}

// purge deletes for good. What cannot be deleted gets its name back.
func (op *operation) purge() {
	op.purging.Lock()
	defer op.purging.Unlock()
	trash, leave := op.takeTrash()
	defer leave()
	for _, t := range trash {
		if err := op.service.discard(t.now); err != nil {
			_, _ = settle(t.now, t.was, KeepBoth)
			op.mu.Lock()
			op.State, op.Err, op.dismissed = Failed, problem.From(err), false
			op.mu.Unlock()
		}
	}
}

func (s *Service) purgeAll() {
	for _, op := range s.operations() {
		go op.purge()
	}
}

// Undo brings back what an operation deleted. A name that has been taken since
// gets a number.
func (s *Service) Undo(id string) (Operation, error) {
	op, err := s.operation(id)
	if err != nil {
		return Operation{}, err
	}
	trash, leave := op.takeTrash()
	defer leave()
	if len(trash) == 0 {
		return op.snapshot(), problem.New(problem.Conflict, "cannot_undo", "That can no longer be undone.").
			Then("If the site keeps snapshots or backups, ask its administrators.")
	}
	for _, t := range trash {
		if back, failure := settle(t.now, t.was, KeepBoth); failure != nil {
			err = problem.From(explain("bring back", t.now.path, failure)).
				Then("It is still there as %q: rename that in a terminal within %d minutes.", filepath.Base(t.now.name), abandoned/time.Minute)
		} else {
			op.made(back.path)
		}
	}
	op.mu.Lock()
	defer op.mu.Unlock()
	op.State, op.Err, op.Ended = Undone, nil, time.Now()
	return op.Operation, err
}

// PartialsKept is how long an upload or other unfinished work may lie untouched.
const PartialsKept = 7 * 24 * time.Hour

// leftBehind reports whether n is a deletion that a killed server did not finish,
// or work in progress that was abandoned. It must be this user's.
func (s *Service) leftBehind(n node) bool {
	info, err := n.lstat()
	if err != nil || int(statOf(info).Uid) != os.Getuid() {
		return false
	}
	// A long operation may still need it.
	if slices.ContainsFunc(s.operations(), func(op *operation) bool { return op.snapshot().busy() }) {
		return false
	}
	name := filepath.Base(n.name)
	if strings.HasPrefix(name, partialPrefix) {
		return s.since(time.Unix(statOf(info).Ctim.Unix())) > PartialsKept
	}
	var at int64
	_, err = fmt.Sscanf(name, deletedPrefix+"%d-", &at)
	return err == nil && s.since(time.Unix(at, 0)) > abandoned
}

func (o Operation) busy() bool { return o.State == Running || !o.UndoUntil.IsZero() }

// sweep removes n in the background if it was left behind.
func (s *Service) sweep(n node) {
	if !s.leftBehind(n) {
		return
	}
	if _, tried := s.sweeping.LoadOrStore(n.real, true); !tried {
		go s.discard(n) //nolint:errcheck // nobody is waiting to hear
	}
}
