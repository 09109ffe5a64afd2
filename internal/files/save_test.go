package files

import (
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"portico/testbed"
)

// access is a file's mode, group and ACL.
func (f fixture) access(path string) string {
	f.t.Helper()
	return f.sh(`stat -c '%a %g' "$1"; getfacl -cnp "$1"`, path)
}

func (f fixture) needACLs() {
	f.t.Helper()
	f.need("setfacl", "getfacl")
	if f.sh(`touch probe; setfacl -m u:1:r probe || echo no; rm probe`) != "" {
		testbed.Missing(f.t, "a file system with ACLs")
	}
}

func TestNewFilesGetWhatAShellWouldGive(t *testing.T) {
	f := newFixture(t)
	f.needACLs()
	f.sh(`mkdir plain acl setgid src; echo x >src/f; tar czf pack.tgz src
		setfacl -d -m u:1:rwx,o::- acl; chgrp $1 setgid; chmod g+s setgid`, strconv.Itoa(f.secondGroup()))
	for _, dir := range []string{"plain", "acl", "setgid"} {
		f.sh(`cd $1; echo >file; mkdir folder; cp -r ../src cp; mkdir tar; tar xzf ../pack.tgz -C tar`, dir)
		testbed.Must(t, f.save(dir+"/saved", ""))
		testbed.Must(t, f.MakeFolder(dir+"/made", false))
		f.upload(map[string]string{"path": dir, "relativePath": "up/f"}, "x")
		f.do(Request{Action: Archive, Paths: chosen("src"), To: dir, Name: "a.zip"})
		f.do(Request{Action: Copy, Paths: chosen("src"), To: dir, Name: "copy"})
		f.do(Request{Action: Extract, Paths: chosen("pack.tgz"), To: dir})
		for ours, shells := range map[string]string{
			"saved": "file", "made": "folder", "up": "folder", "up/f": "file", "a.zip": "file", "copy": "cp", "copy/f": "cp/f", "src": "tar/src", "src/f": "tar/src/f",
		} {
			f.same(dir+"/"+ours, f.access(dir+"/"+ours), f.access(dir+"/"+shells))
		}
	}
}

func TestASaveKeepsAllButTheContent(t *testing.T) {
	f := newFixture(t)
	f.needACLs()
	f.sh(`mkdir d shut; for n in d/mode d/acl d/target d/hard shut/f; do echo old content >$n; done
		chgrp $1 d/mode; chmod 2750 d/mode; setfacl -m u:1:rw,g::- d/acl; ln -s target d/link; ln d/hard d/twin
		setfacl -d -m u:2:rwx d; chmod 555 shut`, strconv.Itoa(f.secondGroup()))
	for _, path := range []string{"d/mode", "d/acl", "d/link", "d/hard", "shut/f"} {
		before := f.access(path)
		testbed.Must(t, f.save(path, "new"))
		f.same(path, f.access(path), before)
	}
	f.holds(".", "d/ d/acl=new d/hard=new d/link->target d/mode=new d/target=new d/twin=new shut/ shut/f=new")
}

func TestAFailedSaveLeavesTheOldContent(t *testing.T) {
	f := newFixture(t)
	f.sh(`printf old >f; printf old >locked; chmod 444 locked`)
	for _, path := range []string{"f", "new"} {
		_, _, err := f.Save(path, io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF)), Condition{})
		f.isProblem(err, "cut_short")
	}
	f.isProblem(f.save("locked", "new"), "permission_denied")
	f.isProblem(f.save("missing/f", "new"), "no_such_file")
	f.isProblem(f.save(deletedPrefix+"1-x", "new"), "bad_name")
	f.isProblem(f.MakeFolder(deletedPrefix+"1-x/y", true), "bad_name")
	f.isProblem(f.Rename("f", "locked"), Exists)
	f.isProblem(f.Rename("f", "../f"), "bad_name")
	f.holds(".", "f=old locked=old")
}

func TestAChangedFileIsNotOverwritten(t *testing.T) {
	f := newFixture(t)
	for _, content := range []string{"one", strings.Repeat("x", int(hashedUpTo)+1)} {
		version, created, err := f.Save("f", strings.NewReader(content), Condition{New: true})
		testbed.Must(t, err)
		opened, err := f.Open("f")
		testbed.Must(t, err)
		f.same("the version", created && version == opened.Version(), true)
		_ = opened.Close()
		_, _, err = f.Save("f", strings.NewReader("x"), Condition{New: true})
		f.isProblem(err, Exists)

		// The change comes while the new content is on its way.
		_, _, err = f.Save("f", readerFunc(func([]byte) (int, error) {
			f.write("f", "two")
			return 0, io.EOF
		}), Condition{Version: version})
		f.isProblem(err, Changed)
		f.holds(".", "f=two")
		testbed.Must(t, os.Remove(f.Abs("f")))
		_, _, err = f.Save("f", strings.NewReader("x"), Condition{Version: version})
		f.isProblem(err, Changed)
	}
}

func TestOneOfManySavesFromOneVersionWins(t *testing.T) {
	f := newFixture(t)
	version, _, err := f.Save("f", strings.NewReader("old"), Condition{})
	testbed.Must(t, err)
	var wins atomic.Int32
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			if _, _, err := f.Save("f", strings.NewReader(strconv.Itoa(i)), Condition{Version: version}); err == nil {
				wins.Add(1)
			}
		})
	}
	group.Wait()
	f.same("saves", wins.Load(), int32(1))
}

func TestASaveInPlaceThatFailsPutsTheOldBytesBack(t *testing.T) {
	f := newFixture(t)
	f.sh(`printf 'old content' >backup; printf 'NEW content and more' >f`)
	damaged, err := os.OpenFile(f.Abs("f"), os.O_RDWR, 0)
	testbed.Must(t, err)
	defer damaged.Close()
	backup, err := f.Open("backup")
	testbed.Must(t, err)
	defer backup.Close()
	f.same("restored", restore(damaged, backup.File, backup.Info.Size()), true)
	f.holds(".", "backup=old content f=old content")
}
