package files

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"portico/internal/problem"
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

// taken refuses a target that exists, unless conflict gives a way out.
func taken(to node, conflict Conflict, folder bool) error {
	info, _ := to.lstat()
	switch {
	case info == nil, conflict == KeepBoth, conflict == Skip:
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
