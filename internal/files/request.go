package files

import (
	"context"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"portico/internal/problem"
	"portico/internal/resources"
	"portico/internal/text"
)

// Action is a kind of long operation.
type Action string

// The actions.
const (
	Copy    Action = "copy"
	Move    Action = "move"
	Delete  Action = "delete"
	Access  Action = "access" // change the mode, the group, or both
	Archive Action = "archive"
	Extract Action = "extract"
)

// Request is one long operation on some files.
type Request struct {
	Action Action
	Paths  []string
	// To is the folder to copy, move, archive or extract into. The last two use
	// the folder of the first path without it.
	To string
	// Name is an archive's name, which says its format, or the new name of the
	// one thing that is copied or moved.
	Name     string
	Conflict Conflict

	Mode, Group string
	Recursive   bool // for Access
	Undoable    bool // for Delete: keep them for UndoFor, where a rename can
}

// Subject names some paths: `"a.txt"`, or `14 items in "results"`.
func (s *Service) Subject(paths []string) string {
	if len(paths) == 0 {
		return "nothing"
	}
	first := s.Abs(paths[0])
	if len(paths) == 1 {
		return `"` + text.Line(filepath.Base(first)) + `"`
	}
	if slices.ContainsFunc(paths, func(path string) bool { return filepath.Dir(s.Abs(path)) != filepath.Dir(first) }) {
		return text.Count(len(paths), "item")
	}
	return text.Count(len(paths), "item") + ` in "` + text.Line(filepath.Base(filepath.Dir(first))) + `"`
}

// nodes finds each path, once.
func (s *Service) nodes(paths []string, find func(string) (node, error)) (nodes []node, err error) {
	if len(paths) == 0 {
		return nil, problem.New(problem.Malformed, "nothing_chosen", "No file is chosen.").Then("Choose one or more.").In("paths")
	}
	chosen := map[string]bool{}
	for _, path := range paths {
		if path == "" { // more likely an unset variable than the home
			return nil, problem.New(problem.Malformed, "bad_path", "One of the paths is empty.").Then("Write ~ for your home.").In("paths")
		}
		n, err := find(path)
		if err == nil {
			_, err = n.lstat()
		}
		if err != nil {
			return nil, explain("find", s.Abs(path), err)
		}
		if !chosen[n.real] {
			chosen[n.real], nodes = true, append(nodes, n)
		}
	}
	return nodes, nil
}

// outermost drops the nodes that lie inside others.
func outermost(nodes []node) []node {
	chosen := map[string]bool{}
	for _, n := range nodes {
		chosen[n.real] = true
	}
	return slices.DeleteFunc(nodes, func(n node) bool {
		for dir := n.real; dir != "/"; {
			if dir = filepath.Dir(dir); chosen[dir] {
				return true
			}
		}
		return false
	})
}

// folder finds a folder to put things in.
func (s *Service) folder(path string) (node, error) {
	n, err := s.follow(path)
	if err == nil {
		var info fs.FileInfo
		if info, err = n.lstat(); err == nil && !info.IsDir() {
			err = unix.ENOTDIR
		}
	}
	if err != nil {
		return n, problem.From(explain("put anything in", s.Abs(path), err)).In("to")
	}
	return n, nil
}

// prepare refuses what it can at once, and returns the work.
func (s *Service) prepare(ctx context.Context, r Request) (func(*operation) error, error) {
	if err := r.Conflict.check(); err != nil {
		return nil, err
	}
	find := s.entry
	switch r.Action {
	case Move, Delete:
		find = s.movable
	case Access, Extract:
		find = s.follow
	}
	nodes, err := s.nodes(r.Paths, find)
	if err != nil {
		return nil, err
	}
	if r.Action != Access || r.Recursive {
		nodes = outermost(nodes)
	}
	if r.To == "" && (r.Action == Archive || r.Action == Extract) {
		r.To = filepath.Dir(nodes[0].path)
	}
	switch r.Action {
	case Copy, Move:
		return s.prepareTransfer(r, nodes)
	case Delete:
		return func(op *operation) error { return op.delete(nodes, r.Undoable) }, nil
	case Access:
		return prepareAccess(ctx, r, nodes)
	case Archive:
		return s.prepareArchive(r, nodes)
	case Extract:
		return s.prepareExtract(r, nodes)
	}
	return nil, problem.New(problem.Malformed, "bad_action", "%q is not a file operation.", r.Action).
		Then("Choose copy, move, delete, access, archive or extract.").In("action")
}

func prepareAccess(ctx context.Context, r Request, nodes []node) (_ func(*operation) error, err error) {
	var change modeChange
	gid := -1
	if r.Mode != "" || r.Group == "" {
		if change, err = parseMode(strings.TrimSpace(r.Mode), r.Recursive); err != nil {
			return nil, err
		}
	}
	if r.Group != "" {
		if gid, err = groupID(ctx, r.Group); err != nil {
			return nil, err
		}
	}
	return func(op *operation) error {
		for _, n := range nodes {
			if err := op.setAccess(n, change, gid, r.Recursive); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

// Measure counts what is in these paths. If ctx ends first, it returns the count
// so far and false.
func (s *Service) Measure(ctx context.Context, paths ...string) (total Amount, complete bool, err error) {
	nodes, err := s.nodes(paths, s.entry)
	if err != nil {
		return total, false, err
	}
	op := s.newOperation(ctx)
	defer op.cancel()
	complete = op.measure(outermost(nodes)...) == nil
	return op.Total, complete, nil
}

// measure adds to the operation's total. Only a cancel is an error.
func (op *operation) measure(nodes ...node) error {
	for _, n := range nodes {
		info, err := n.lstat()
		if err != nil || n.deleted() {
			continue
		}
		one := Amount{Items: 1}
		if info.Mode().IsRegular() {
			one.Bytes = resources.Size(info.Size())
		}
		op.expect(one)
		if info.IsDir() {
			_ = n.each(func(child node) error { return op.measure(child) })
		}
		if op.ctx.Err() != nil {
			return errCancelled
		}
	}
	return nil
}
