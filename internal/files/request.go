package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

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

// Conflict says what to do when a name is taken.
type Conflict string

// The ways out of a conflict. A folder is never replaced, and replaces nothing.
const (
	Refuse   Conflict = ""
	KeepBoth Conflict = "keep_both" // the new one gets a number
	Replace  Conflict = "replace"
	Skip     Conflict = "skip"
)

func (c Conflict) check() error {
	if !slices.Contains([]Conflict{Refuse, KeepBoth, Replace, Skip}, c) {
		return problem.New(problem.Malformed, "bad_conflict", "%.40q is no way out of a conflict.", c).Then("Choose keep_both, replace or skip.").In("conflict")
	}
	return nil
}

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

// nodes finds each path that is not inside another of them.
func (s *Service) nodes(paths []string, find func(string) (node, error)) (nodes []node, err error) {
	if len(paths) == 0 {
		return nil, problem.New(problem.Malformed, "nothing_chosen", "No file is chosen.").Then("Choose one or more.").In("paths")
	}
	chosen := map[string]bool{}
	for _, path := range paths {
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
	return slices.DeleteFunc(nodes, func(n node) bool {
		for dir := n.real; dir != "/"; {
			if dir = filepath.Dir(dir); chosen[dir] {
				return true
			}
		}
		return false
	}), nil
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
	complete = op.measure(nodes...) == nil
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

// taken refuses a target that exists, unless conflict gives a way out.
func taken(to node, conflict Conflict, folder bool) error {
	info, err := to.lstat()
	switch {
	case err != nil, conflict == KeepBoth, conflict == Skip:
		return nil
	case conflict == Refuse:
		return explain("create", to.path, fs.ErrExist)
	case folder || info.IsDir():
		return problem.New(problem.Conflict, Exists, "%q already exists, and a folder is never replaced.", to.path).Then("Keep both, or delete it first.")
	}
	return nil
}

// settle renames from to its final name, as conflict says, and returns that name.
func settle(from, to node, conflict Conflict) (node, error) {
	info, err := from.lstat()
	folder := err == nil && info.IsDir()
	for number := 1; ; number++ {
		final := to.numbered(number, folder)
		err := rename(from, final, conflict == Replace && !folder)
		if conflict != KeepBoth || !errors.Is(err, fs.ErrExist) {
			return final, err
		}
	}
}

// numbered gives a.txt, a-2.txt and so on: spaces and brackets are a nuisance in a shell.
func (n node) numbered(number int, folder bool) node {
	if number == 1 {
		return n
	}
	name := filepath.Base(n.name)
	extension := filepath.Ext(strings.TrimPrefix(name, "."))
	if folder || len(extension) > 20 {
		extension = ""
	} else if strings.HasSuffix(name, ".tar"+extension) {
		extension = ".tar" + extension
	}
	stem, ending := strings.TrimSuffix(name, extension), fmt.Sprintf("-%d%s", number, extension)
	for len(stem)+len(ending) > unix.NAME_MAX {
		_, size := utf8.DecodeLastRuneInString(stem)
		stem = stem[:len(stem)-size]
	}
	return n.sibling(stem + ending)
}

// build has write make a file or folder under a partial name, and gives it its
// final one only if that succeeds.
func (op *operation) build(to node, conflict Conflict, write func(temp node) error) error {
	temp := to.partial()
	err := write(temp)
	if err == nil {
		to, err = settle(temp, to, conflict)
	}
	if err != nil {
		_ = op.service.discard(temp)
		return explain("write", to.path, err)
	}
	op.made(to.path)
	return nil
}
