// Package paths reads paths as users write them, the same way everywhere.
package paths

import (
	"path/filepath"
	"strings"
)

// UnderHome reports whether path starts with the ~ that stands for the home directory.
func UnderHome(path string) bool { return path == "~" || strings.HasPrefix(path, "~/") }

// FromHome makes a path absolute, starting from home. One that is absolute
// already stays as it is written.
func FromHome(home, path string) string {
	switch {
	case UnderHome(path):
		return filepath.Join(home, path[1:])
	case filepath.IsAbs(path):
		return path
	}
	return filepath.Join(home, path)
}

// Resolved follows the links in as much of an absolute path as exists, so that
// every spelling of a folder gives the same answer, before and after it is made.
func Resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(Resolved(parent), filepath.Base(path))
	}
	return path
}
