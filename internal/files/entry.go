package files

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"portico/internal/command"
	"portico/internal/resources"
)

// Type is what kind of thing an entry is.
type Type string

// The types. Other is a pipe, a socket or a device.
const (
	File    Type = "file"
	Folder  Type = "directory"
	Link    Type = "symlink"
	Other   Type = "other"
	Unknown Type = "unknown" // it is listed, but cannot be looked at
)

func typeOf(mode fs.FileMode) Type {
	switch {
	case mode.IsRegular():
		return File
	case mode.IsDir():
		return Folder
	case mode&fs.ModeSymlink != 0:
		return Link
	}
	return Other
}

// Entry is one name in a folder.
type Entry struct {
	Name, Path   string
	Type         Type
	Size         resources.Size
	Mode         Mode
	Modified     time.Time
	Owner, Group string
	Target       string // a link's text
	// Leads is the type at the end of any links. It is Unknown for a link that
	// is broken, loops, or leaves the site's roots.
	Leads Type
}

// Stat describes path itself, and what it leads to.
func (s *Service) Stat(ctx context.Context, path string) (Entry, error) {
	n, err := s.entry(path)
	if err != nil {
		// A root may itself be named by a link that lies outside every root.
		if n, err = s.follow(path); err != nil {
			return Entry{}, err
		}
	}
	entry, err := s.describe(ctx, n)
	return entry, explain("find", n.path, err)
}

func (s *Service) describe(ctx context.Context, n node) (Entry, error) {
	e := Entry{Name: filepath.Base(n.path), Path: n.path, Type: Unknown, Leads: Unknown}
	info, err := n.lstat()
	if err != nil {
		return e, err
	}
	stat := statOf(info)
	e.Type, e.Size, e.Mode, e.Modified = typeOf(info.Mode()), resources.Size(info.Size()), Mode(stat.Mode&0o7777), info.ModTime()
	e.Owner, e.Group = s.owners.of(ctx, "passwd", stat.Uid), s.owners.of(ctx, "group", stat.Gid)
	if e.Type != Link {
		e.Leads = e.Type
		return e, nil
	}
	e.Target, _ = n.vol.Readlink(n.name)
	if end, err := s.follow(n.path); err == nil {
		if info, err := end.lstat(); err == nil {
			e.Leads = typeOf(info.Mode())
		}
	}
	return e, nil
}

func statOf(info fs.FileInfo) *syscall.Stat_t {
	stat, _ := info.Sys().(*syscall.Stat_t) // always, on Linux
	return stat
}

// names remembers the names of users and groups. os/user without cgo would miss
// those from LDAP.
type names struct{ known sync.Map }

func getent(ctx context.Context, database, key string) []string {
	out, _ := command.Cmd{Program: "getent", Args: []string{database, "--", key}, Timeout: 2 * time.Second}.Run(context.WithoutCancel(ctx))
	return strings.Split(out.Stdout, ":")
}

func (n *names) of(ctx context.Context, database string, id uint32) string {
	type key struct {
		database string
		id       uint32
	}
	name, ok := n.known.Load(key{database, id})
	if !ok {
		number := strconv.Itoa(int(id))
		if name = getent(ctx, database, number)[0]; name == "" {
			name = number
		}
		n.known.Store(key{database, id}, name)
	}
	return fmt.Sprint(name)
}
