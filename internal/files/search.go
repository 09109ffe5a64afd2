package files

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A search stops at whichever of these comes first, to spare the file server.
const (
	MaxFound  = 1000
	MaxSearch = 10 * time.Second
)

// Found is the outcome of a search.
type Found struct {
	Entries  []Entry // by path
	Complete bool    // false if it stopped at a limit
}

// Search finds names below a folder, the nearest first. It follows no links,
// and passes over the folders that it may not read.
func (s *Service) Search(ctx context.Context, path, pattern string, hidden bool) (Found, error) {
	top, err := s.follow(path)
	if err != nil {
		return Found{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, MaxSearch)
	defer cancel()
	var found Found
	matches := Matcher(pattern)
	for queue := []node{top}; len(queue) > 0 && ctx.Err() == nil; queue = queue[1:] {
		here := queue[0]
		dir, err := here.open(os.O_RDONLY | unix.O_DIRECTORY)
		if err != nil && here == top {
			return found, explain("search", top.path, err)
		} else if err != nil {
			continue
		}
		_ = readNames(ctx, int(dir.Fd()), func(raw []byte, kind uint8) error {
			name := string(raw)
			if name[0] == '.' && !hidden || strings.HasPrefix(name, deletedPrefix) {
				return nil
			}
			if kind == unix.DT_UNKNOWN {
				if info, err := here.child(name).lstat(); err == nil && info.IsDir() {
					kind = unix.DT_DIR
				}
			}
			if kind == unix.DT_DIR {
				queue = append(queue, here.child(name))
			}
			if !matches(name) {
				return nil
			}
			if len(found.Entries) == MaxFound {
				cancel()
				return ctx.Err()
			}
			entry, _ := s.describe(ctx, here.child(name))
			found.Entries = append(found.Entries, entry)
			return nil
		})
		_ = dir.Close()
	}
	found.Complete = ctx.Err() == nil
	slices.SortFunc(found.Entries, func(a, b Entry) int { return cmp.Compare(a.Path, b.Path) })
	return found, nil
}
