package files

import (
	"os"
	"strings"
	"testing"
	"time"

	"portico/testbed"
)

func (f fixture) upload(meta map[string]string, content string) *upload {
	f.t.Helper()
	u, err := f.newUpload(int64(len(content)), meta)
	testbed.Must(f.t, err)
	_, err = u.write(0, strings.NewReader(content))
	testbed.Must(f.t, err)
	testbed.Must(f.t, u.finish())
	return u
}

func TestAnUploadWithAllItsBytesIsFinishedWhenAskedAbout(t *testing.T) {
	f := newFixture(t)
	f.write("f", "old")
	u, err := f.newUpload(3, map[string]string{"filename": "f", "conflict": "keep_both"})
	testbed.Must(t, err)
	_, err = u.write(0, strings.NewReader("new"))
	testbed.Must(t, err)
	for range 2 {
		found, err := New(f.Options).findUpload(u.id())
		testbed.Must(t, err)
		offset, err := found.offset()
		testbed.Must(t, err)
		f.same("the offset", offset, int64(3))
		f.holds(".", "f=old f-2=new")
	}
	testbed.Must(t, os.Remove(f.Abs("f-2")))
	_, err = f.findUpload(u.id())
	f.isProblem(err, "no_such_upload")
}

func TestAnUploadThatReplacesKeepsTheMode(t *testing.T) {
	f := newFixture(t)
	f.sh(`echo old >run; chmod 570 run`)
	f.upload(map[string]string{"filename": "run", "conflict": "replace"}, "new")
	f.holds(".", "run=new")
	f.same("the mode", f.sh("stat -c %a run"), "570")
}

func TestAbandonedUploadsExpire(t *testing.T) {
	f := newFixture(t)
	u, err := f.newUpload(int64(notedFrom), map[string]string{"relativePath": "d/big"})
	testbed.Must(t, err)
	f.expireUploads()
	f.holds("d", partialPrefix+u.nonce+"=")
	f.since = func(t time.Time) time.Duration { return time.Since(t) + PartialsKept + time.Hour }
	f.expireUploads()
	f.holds("d", "")
	f.holds(string(f.State), "uploads/")
}

func FuzzUploadIDsAndCursors(f *testing.F) {
	s := New(Options{Home: f.TempDir(), Confined: true})
	f.Add((&upload{nonce: "N", to: node{path: "/a b"}}).id())
	f.Add((&index{text: []byte("a1")}).cursor(&item{length: 2}))
	f.Fuzz(func(t *testing.T, id string) {
		if _, err := s.findUpload(id); err == nil {
			t.Errorf("%q names an upload, though no folder may be used", id)
		}
		var x index
		if x.dropThrough(id, true, x.order(true, false)); len(x.items) > 0 {
			t.Errorf("%q added a name", id)
		}
	})
}
