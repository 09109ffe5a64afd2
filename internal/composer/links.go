package composer

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"portico/internal/files"
	"portico/internal/paths"
	"portico/internal/text"
)

// maxLinksNamed is how many links one note names.
const maxLinksNamed = 10

func dangles(path string) bool {
	_, err := os.Stat(path)
	return err != nil
}

// detachScript makes a file of a script that is a link out of the copy, so that
// editing it leaves the original alone.
func (s *Service) detachScript(ctx context.Context, o Origin, to, script string) error {
	if script == "" {
		script = guessScript(ctx, o.files, o.Dir)
	}
	path := filepath.Join(to, script)
	if !holds(to, filepath.Dir(path)) || s.linkTo(ctx, path) == "" || holds(to, path) && !dangles(path) {
		return nil
	}
	if _, err := checkScript(o.files, o.Dir, script); err != nil {
		return nil //nolint:nilerr // there is nothing to copy, and a note names the link
	}
	err := s.deleteFolder(ctx, path)
	if err == nil {
		original := paths.Resolved(filepath.Join(o.Dir, script))
		_, err = o.files.Do(ctx, files.Request{Action: files.Copy, Paths: []string{original}, To: filepath.Dir(path), Name: filepath.Base(path)})
	}
	if err == nil {
		_, _ = s.Files.Do(ctx, files.Request{Action: files.Access, Paths: []string{path}, Mode: "u+w"})
	}
	return err
}

// linkNotes names the links in a new copy that dangle or lead out of it.
func linkNotes(dir string) (notes []string) {
	var dangling, outward []string
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type() == fs.ModeSymlink {
			if name := strconv.Quote(path[len(dir)+1:]); dangles(path) {
				dangling = append(dangling, name)
			} else if !holds(dir, path) {
				outward = append(outward, name)
			}
		}
		return nil
	})
	note := func(words string, names []string) {
		if more := len(names) - maxLinksNamed; more > 0 {
			names = append(names[:maxLinksNamed], fmt.Sprintf("%d more", more))
		}
		if len(names) > 0 {
			notes = append(notes, words+text.List(names, "and")+".")
		}
	}
	note("Links that lead nowhere in the copy: ", dangling)
	note("Links that lead out of the copy, so that editing them changes the originals: ", outward)
	return notes
}
