package files

import (
	"bytes"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"portico/testbed"
)

func confinedFixture(t *testing.T) fixture {
	t.Helper()
	f := newFixture(t)
	f.sh(`mkdir -p in/d two out inner; printf secret >out/f; printf mine >in/d/f; printf 2 >two/f
		ln -s ../out in/rel; ln -s "$PWD/out" in/abs; ln -s ../out/f in/file; ln -s ../out/new in/dangling; ln -s "$PWD/two" in/good; ln -s two named`)
	f.Confined, f.Roots = true, []string{f.Abs("in"), f.Abs("named"), f.Abs("missing")}
	return f
}

func TestLinksCannotLeaveTheRoots(t *testing.T) {
	f := confinedFixture(t)
	const outside = "outside_roots"
	for _, dir := range []string{"out", "inner", "in/rel", "in/abs", "in/../out"} {
		_, err := f.List(t.Context(), Query{Path: dir})
		f.isProblem(err, outside)
		_, err = f.Search(t.Context(), dir, "f", true)
		f.isProblem(err, outside)
		_, err = f.Stat(t.Context(), dir+"/f")
		f.isProblem(err, outside)
		_, err = f.Zipper(dir)
		f.isProblem(err, outside)
		_, err = f.newUpload(1, map[string]string{"path": dir, "filename": "x"})
		f.isProblem(err, outside)
		f.isProblem(f.MakeFolder(dir+"/x/y", true), outside)
		f.isProblem(f.Rename(dir+"/f", "g"), outside)
		for _, action := range []Action{Copy, Move, Delete, Access, Archive} {
			f.refuses(outside, Request{Action: action, Paths: chosen(dir + "/f"), To: "in", Mode: "777", Name: "a.zip"})
		}
		f.refuses(outside, Request{Action: Copy, Paths: chosen("in/d"), To: dir})
	}
	_, err := f.Open("in/file")
	f.isProblem(err, outside)
	_, err = f.newUpload(1, map[string]string{"path": "in", "relativePath": "rel/x"})
	f.isProblem(err, outside)
	f.isProblem(f.save("in/dangling", "x"), outside)
	f.refuses(outside, Request{Action: Access, Paths: chosen("in/file"), Mode: "777"})
	f.refuses("top_folder", Request{Action: Delete, Paths: chosen("in")})
	f.holds("out", "f=secret")
}

func TestAllWorksInsideTheRoots(t *testing.T) {
	f := confinedFixture(t)
	testbed.Must(t, f.save("in/good/f", "saved"))
	f.upload(map[string]string{"path": "named", "filename": "up"}, "loaded")
	f.do(Request{Action: Move, Paths: chosen("in/d"), To: "in/good"})
	f.do(Request{Action: Archive, Paths: chosen("two/d"), To: "in", Name: "d.zip"})
	f.do(Request{Action: Extract, Paths: chosen("in/d.zip"), To: "two"})
	f.do(Request{Action: Access, Paths: chosen("two"), Mode: "go=", Recursive: true})
	_, err := f.Undo(f.do(Request{Action: Delete, Paths: chosen("two/d"), Undoable: true}).ID)
	testbed.Must(t, err)
	f.do(Request{Action: Delete, Paths: chosen("in/abs", "in/rel", "in/file")})
	f.holds("two", "d/ d-2/ d-2/f=mine d/f=mine f=saved up=loaded")
	f.holds("out", "f=secret")
	f.sh(`rm -r two; mkdir two; touch two/anew`)
	f.same("a root that was made again", f.listed(Query{Path: "named"}), "anew")
}

// swapping exchanges two names over and over, until the function it returns is called.
func (f fixture) swapping(a, b string) (stop func()) {
	var done atomic.Bool
	var group sync.WaitGroup
	group.Go(func() {
		for !done.Load() {
			_ = unix.Renameat2(unix.AT_FDCWD, f.Abs(a), unix.AT_FDCWD, f.Abs(b), unix.RENAME_EXCHANGE)
		}
	})
	return func() {
		done.Store(true)
		group.Wait()
	}
}

func TestARacingSwapCannotLeaveTheRoots(t *testing.T) {
	f := confinedFixture(t)
	f.write("out/secret", "")
	defer f.swapping("in/d", "in/rel")()
	for range 300 {
		var seen bytes.Buffer
		if content, err := f.Open("in/d/f"); err == nil {
			_, _ = io.Copy(&seen, content)
			_ = content.Close()
		}
		if stream, err := f.Zipper("in/d"); err == nil {
			_ = stream(t.Context(), &seen)
		}
		names, _ := f.Names(t.Context(), Query{Path: "in/d", Limit: 10})
		if all := seen.String() + strings.Join(names, " "); strings.Contains(all, "secret") {
			t.Fatalf("saw %q", all)
		}
		_ = f.MakeFolder("in/d/made", false)
		_, _ = f.Do(t.Context(), Request{Action: Access, Paths: chosen("in/d"), Mode: "o=", Recursive: true})
		_ = f.save("in/d/f", "mine")
	}
	f.holds("out", "f=secret secret=")
	f.same("the mode outside", f.sh("stat -c %a out/f"), "644")
}

func TestAWalkRefusesALinkInAFoldersPlace(t *testing.T) {
	f := newFixture(t)
	f.sh(`mkdir keep; touch keep/f; ln -s keep link; mkfifo pipe`)
	for _, name := range []string{"link", "pipe"} {
		n, err := f.entry(name)
		testbed.Must(t, err)
		f.isProblem(n.each(node.unlink), "not_a_folder")
	}
	f.holds("keep", "f=")
}
