package files

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
	"golang.org/x/text/unicode/norm"

	"portico/internal/problem"
)

// Query chooses one page of a folder.
type Query struct {
	Path string
	// Sort is name, size or modified, after a "-" to reverse it.
	Sort string
	// Natural orders as people expect: folders first, letters in either case
	// alike, and numbers by value. Without it names go by their bytes.
	Natural bool
	Hidden  bool   // include names that start with a dot
	Filter  string // see Matcher
	Offset  int
	// After is the Next of the page before. Unlike Offset, it misses and repeats
	// nothing when names come and go meanwhile.
	After string
	Limit int
}

// Listing is one page of a folder.
type Listing struct {
	Path    string
	Entries []Entry
	Total   int    // that match
	Hidden  int    // that would match too, with Query.Hidden
	Next    string // "" on the last page
}

// MaxEntries is the most names that a folder can have and still be listed.
const MaxEntries = 10_000_000

// maxText keeps the offsets in an index within 32 bits.
const maxText = 1 << 31

// Matcher returns a test of names, in either letter case. A pattern with * or ?
// must match the whole name; any other may stand anywhere in it.
func Matcher(pattern string) func(name string) bool {
	pattern = strings.ToLower(norm.NFC.String(pattern))
	glob := strings.ContainsAny(pattern, "*?")
	return func(name string) bool {
		name = strings.ToLower(norm.NFC.String(name))
		if matched, _ := filepath.Match(pattern, name); glob && matched {
			return true
		}
		return strings.Contains(name, pattern)
	}
}

// List reads every name, but looks only at the files that the order needs, and
// sorts only the page. It keeps nothing between calls.
func (s *Service) List(ctx context.Context, q Query) (Listing, error) {
	n, names, list, err := s.page(ctx, q)
	if err != nil {
		return list, err
	}
	list.Entries = make([]Entry, len(names))
	for i, name := range names {
		list.Entries[i], _ = s.describe(ctx, n.child(name)) // one that fails is listed as Unknown
	}
	return list, nil
}

// Names is List without a look at any file.
func (s *Service) Names(ctx context.Context, q Query) ([]string, error) {
	_, names, _, err := s.page(ctx, q)
	return names, err
}

func (s *Service) page(ctx context.Context, q Query) (n node, names []string, list Listing, err error) {
	by, reverse := strings.CutPrefix(cmp.Or(q.Sort, "name"), "-")
	if by != "name" && by != "size" && by != "modified" {
		return n, nil, list, problem.New(problem.Malformed, "bad_sort", "Files cannot be sorted by %q.", by).Then("Choose name, size or modified.").In("sort")
	}
	if n, err = s.follow(q.Path); err != nil {
		return n, nil, list, err
	}
	dir, err := n.open(os.O_RDONLY | unix.O_DIRECTORY)
	if err != nil {
		return n, nil, list, explain("open the folder", n.path, err)
	}
	defer dir.Close()

	var x index
	matches := Matcher(q.Filter)
	err = readNames(ctx, int(dir.Fd()), func(name []byte, kind uint8) error {
		deleted := bytes.HasPrefix(name, []byte(deletedPrefix))
		if deleted || bytes.HasPrefix(name, []byte(partialPrefix)) {
			s.sweep(n.child(string(name)))
		}
		switch {
		case deleted:
		case q.Filter != "" && !matches(string(name)):
		case name[0] == '.' && !q.Hidden:
			list.Hidden++
		case len(x.items) == MaxEntries || len(x.text) > maxText:
			return problem.New(problem.Refused, "folder_too_large", "%q has too many names to list: the most is 10,000,000.", n.path).Then("Give a filter, or use a terminal.")
		default:
			x.add(name, kind, q.Natural)
		}
		return nil
	})
	if err != nil {
		return n, nil, list, explain("list", n.path, err)
	}
	x.look(ctx, int(dir.Fd()), by, q.Natural)

	list.Path, list.Total = n.path, len(x.items)
	order := x.order(q.Natural, reverse)
	if q.After != "" && !x.dropThrough(q.After, q.Natural, order) {
		return n, nil, list, problem.New(problem.Malformed, "bad_cursor", "The cursor is not one that this list gave.").
			Then("Pass the value of `next` unchanged.").In("cursor")
	}
	first := min(max(q.Offset, 0), len(x.items))
	end := first + min(max(q.Limit, 0), len(x.items)-first)
	sortRange(x.items, first, end, order)
	if first < end && end < len(x.items) {
		list.Next = x.cursor(&x.items[end-1])
	}
	for _, it := range x.items[first:end] {
		names = append(names, string(x.name(&it)))
	}
	return n, names, list, ctx.Err()
}
