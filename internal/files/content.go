package files

import (
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"portico/internal/problem"
	"portico/internal/resources"
)

// Content is a plain file that is open for reading.
type Content struct {
	*os.File
	Path string
	Info fs.FileInfo
}

// Open follows links. It refuses all but a plain file, and never waits.
func (s *Service) Open(path string) (*Content, error) {
	n, err := s.follow(path)
	if err != nil {
		return nil, err
	}
	return n.content(os.O_RDONLY)
}

func (n node) content(flag int) (*Content, error) {
	verb := "read"
	if flag != os.O_RDONLY {
		verb = "write"
	}
	plain := func(info fs.FileInfo, err error) error {
		if err == nil && info.IsDir() {
			err = unix.EISDIR
		} else if err == nil && !info.Mode().IsRegular() {
			return problem.New(problem.Refused, "not_a_file", "Cannot %s %q: it is a pipe, a socket or a device.", verb, n.path).Then("Use a terminal for it.")
		}
		return explain(verb, n.path, err)
	}
	// Opening a device can have effects, so look first, and again in case it changed.
	if err := plain(n.lstat()); err != nil {
		return nil, err
	}
	f, err := n.open(flag)
	if err != nil {
		return nil, explain(verb, n.path, err)
	}
	info, err := f.Stat()
	if err = plain(info, err); err != nil {
		_ = f.Close()
		return nil, err
	}
	return &Content{f, n.path, info}, nil
}

// hashedUpTo is the size up to which a version is a hash of the content. Some
// file systems keep times to the second, which would hide a quick change.
const hashedUpTo = 8 * resources.MB

// Version changes when the content does. It is a quoted HTTP entity tag.
func (c *Content) Version() string {
	if resources.Size(c.Info.Size()) <= hashedUpTo {
		if hash := hashOf(c.File, int64(hashedUpTo)+1); hash != "" {
			return `"` + hash + `"`
		}
	}
	return fmt.Sprintf(`"%x-%x-%x"`, statOf(c.Info).Ino, c.Info.Size(), c.Info.ModTime().UnixNano())
}

// hashOf hashes the start of a file. It is "" if that cannot be read.
func hashOf(f *os.File, limit int64) string {
	sum := xxh3.New()
	if _, err := io.Copy(sum, io.NewSectionReader(f, 0, limit)); err != nil {
		return ""
	}
	return fmt.Sprintf("%x", sum.Sum128().Bytes())
}
