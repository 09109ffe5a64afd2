package files

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"portico/internal/problem"
	"portico/internal/state"
	"portico/testbed"
)

var oddNames = []string{
	"two words", " edge ", "100%", "%41", "a#b", "why?", "a+b&c=d;e", "-rf", "line\nbreak", `<b onclick="x">'`, "caf\u00e9", "cafe\u0301",
	"\xff\xfe", `back\slash`, "*", "~", "...", strings.Repeat("n", 255),
}

// A fixture is a service with an empty home, used by an ordinary user.
type fixture struct {
	*Service
	t *testing.T
}

// newFixture gives up root, if it has it, until the test ends. So its tests cannot run in parallel.
func newFixture(t *testing.T) fixture {
	t.Helper()
	if os.Getuid() == 0 {
		const nobody, otherGroup = 65534, 100
		groups, _ := syscall.Getgroups()
		gid := os.Getgid()
		testbed.Must(t, syscall.Setgroups([]int{nobody, otherGroup}))
		testbed.Must(t, syscall.Setresgid(nobody, nobody, gid))
		testbed.Must(t, syscall.Setresuid(nobody, nobody, 0))
		t.Cleanup(func() {
			testbed.Must(t, syscall.Setresuid(0, 0, 0))
			testbed.Must(t, syscall.Setresgid(gid, gid, gid))
			testbed.Must(t, syscall.Setgroups(groups))
		})
	}
	umask := syscall.Umask(0o022)
	t.Cleanup(func() { syscall.Umask(umask) })
	f := fixture{t: t}
	f.Service = New(Options{Home: f.tempDir(""), State: state.Dir(f.tempDir(""))})
	t.Cleanup(func() {
		for _, op := range f.operations() {
			<-op.ended
			op.purge()
		}
	})
	return f
}

func (f fixture) tempDir(parent string) string {
	f.t.Helper()
	dir, err := os.MkdirTemp(parent, "files-")
	testbed.Must(f.t, err)
	f.t.Cleanup(func() {
		_ = exec.Command("chmod", "-R", "u+rwX", dir).Run()
		testbed.Must(f.t, os.RemoveAll(dir))
	})
	dir, err = filepath.EvalSymlinks(dir)
	testbed.Must(f.t, err)
	return dir
}

// farDir is a folder on another file system, which the home links to as "far".
func (f fixture) farDir() string {
	f.t.Helper()
	if shm, err := os.Stat("/dev/shm"); err != nil || statOf(shm).Dev == statOf(f.info(".")).Dev {
		testbed.Missing(f.t, "/dev/shm on a file system of its own")
	}
	dir := f.tempDir("/dev/shm")
	testbed.Must(f.t, os.Symlink(dir, f.Abs("far")))
	return dir
}

func (f fixture) need(programs ...string) {
	f.t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			testbed.Missing(f.t, program)
		}
	}
}

// secondGroup is a group of the user's that new files do not get.
func (f fixture) secondGroup() int {
	groups, _ := os.Getgroups()
	i := slices.IndexFunc(groups, func(gid int) bool { return gid != os.Getgid() })
	if i < 0 {
		testbed.Missing(f.t, "a user in two groups")
	}
	return groups[i]
}

// sh runs a script in the home.
func (f fixture) sh(script string, args ...string) string {
	f.t.Helper()
	cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir, cmd.Env = f.Home, []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C.UTF-8"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (f fixture) write(path, content string) {
	f.t.Helper()
	path = filepath.Join(f.Home, path)
	testbed.Must(f.t, os.MkdirAll(filepath.Dir(path), 0o777))
	testbed.Must(f.t, os.WriteFile(path, []byte(content), 0o666))
}

func (f fixture) info(path string) fs.FileInfo {
	f.t.Helper()
	info, err := os.Lstat(f.Abs(path))
	testbed.Must(f.t, err)
	return info
}

// tree is all below a folder in one line, such as "a/ a/b=content c->target".
func (f fixture) tree(dir string) string {
	f.t.Helper()
	top, err := filepath.EvalSymlinks(f.Abs(dir))
	testbed.Must(f.t, err)
	found := map[string]string{}
	testbed.Must(f.t, filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(top, path)
		switch {
		case err != nil || name == ".":
		case entry.IsDir():
			found[name] = name + "/"
		case entry.Type().IsRegular():
			content, _ := os.ReadFile(path)
			found[name] = name + "=" + string(content)
		default:
			target, _ := os.Readlink(path)
			found[name] = name + "->" + target
		}
		return err
	}))
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(found)) {
		parts = append(parts, found[name])
	}
	return strings.Join(parts, " ")
}

func (f fixture) holds(dir, want string) {
	f.t.Helper()
	f.same("in "+dir, f.tree(dir), want)
}

func (f fixture) same(what string, got, want any) {
	f.t.Helper()
	if got != want {
		f.t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func (f fixture) do(r Request) Operation {
	f.t.Helper()
	op, err := f.Do(f.t.Context(), r)
	testbed.Must(f.t, err)
	return op
}

func (f fixture) refuses(code string, r Request) {
	f.t.Helper()
	_, err := f.Do(f.t.Context(), r)
	f.isProblem(err, code)
}

func (f fixture) isProblem(err error, code string) {
	f.t.Helper()
	if !problem.Is(err, code) || problem.From(err).Next == "" {
		f.t.Errorf("got %#v, want the problem %s with a next step", problem.From(err), code)
	}
}

func (f fixture) save(path, content string) error {
	_, _, err := f.Save(path, strings.NewReader(content), Condition{})
	return err
}

func (f fixture) listed(q Query) string {
	f.t.Helper()
	if q.Limit == 0 {
		q.Limit = 1000
	}
	names, err := f.Names(f.t.Context(), q)
	testbed.Must(f.t, err)
	return strings.Join(names, " ")
}

func chosen(paths ...string) []string { return paths }
