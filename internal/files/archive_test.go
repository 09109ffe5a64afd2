package files

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"portico/internal/problem"
	"portico/testbed"
)

func TestArchivesAgreeWithZipAndTar(t *testing.T) {
	f := newFixture(t)
	f.need("zip", "unzip", "tar", "bzip2")
	for _, name := range oddNames {
		f.write("d/odd/"+name, name)
	}
	f.sh(`mkdir d/empty; echo 1 >d/run; chmod 750 d/run; touch -d 2001-02-03 d/run; ln d/run d/twin; ln -s run d/link; ln -s /nowhere d/broken
		zip -qry z.zip d; tar czf t.tgz d d/run; tar cjf t.tar.bz2 ./d; tar cf t.tar --format=pax d`)
	want, details := f.tree("d"), f.sh(`stat -c '%a %Y' d/run`)
	check := func(dir string) {
		t.Helper()
		f.holds(dir, want)
		f.same(dir, f.sh(`stat -c '%a %Y' $1/run`, dir), details)
	}
	for _, name := range []string{"z.zip", "t.tgz", "t.tar.bz2", "t.tar"} {
		check(f.do(Request{Action: Extract, Paths: chosen(name)}).Results[0])
	}
	f.do(Request{Action: Archive, Paths: chosen("d"), Name: "ours.tar.gz"})
	f.sh(`mkdir tar; tar xzf ours.tar.gz -C tar`)
	check("tar/d")

	f.sh(`rm -r d/odd; echo >'d/two words'`) // unzip itself changes odd names
	want = f.tree("d")
	f.do(Request{Action: Archive, Paths: chosen("d"), Name: "ours.zip"})
	f.sh(`unzip -q ours.zip -d zip`)
	check("zip/d")

	f.sh(`cd d; zip -q ../loose.zip run twin; zip -qP word ../locked.zip run`)
	f.do(Request{Action: Extract, Paths: chosen("loose.zip")})
	f.holds("loose", "run=1\n twin=1\n")
	f.refuses("bad_archive", Request{Action: Extract, Paths: chosen("locked.zip")})
	f.refuses(Exists, Request{Action: Archive, Paths: chosen("d"), Name: "ours.zip"})
	f.refuses("into_itself", Request{Action: Archive, Paths: chosen("ours.zip"), Name: "ours.zip", Conflict: Replace})
	f.refuses("bad_format", Request{Action: Archive, Paths: chosen("d"), Name: "ours.rar"})
}

func TestADownloadNamesWhatItLeftOut(t *testing.T) {
	f := newFixture(t)
	f.sh(`mkdir d; echo 1 >d/f; mkfifo d/pipe; touch d/secret; chmod 0 d/secret; ln -s loop d/loop`)
	stream, err := f.Zipper("d")
	testbed.Must(t, err)
	var out bytes.Buffer
	testbed.Must(t, stream(t.Context(), &out))
	archive, err := zip.NewReader(bytes.NewReader(out.Bytes()), int64(out.Len()))
	testbed.Must(t, err)
	notes, err := fs.ReadFile(archive, SkippedList)
	testbed.Must(t, err)
	f.same("members", len(archive.File), 4)
	f.same(string(notes), bytes.Contains(notes, []byte("d/pipe")) && bytes.Contains(notes, []byte("d/secret")), true)
}

func tarOf(headers ...tar.Header) string {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, h := range headers {
		h.Mode |= 0o644
		_ = w.WriteHeader(&h) // one that tar cannot hold is left out
	}
	_ = w.Close()
	return out.String()
}

func zipOf(headers ...tar.Header) string {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, h := range headers {
		header := &zip.FileHeader{Name: h.Name, UncompressedSize64: uint64(h.Size)}
		header.SetMode(h.FileInfo().Mode() | 0o644)
		create := w.CreateHeader
		if h.Size > 0 {
			create = w.CreateRaw
		}
		if content, err := create(header); err == nil {
			_, _ = content.Write([]byte(h.Linkname))
		}
	}
	_ = w.Close()
	return out.String()
}

func TestBadArchivesLeaveNothing(t *testing.T) {
	f := newFixture(t)
	f.sh(`mkdir to; seq 50000 >n; tar czf n.tgz n; truncate -s 2G hole; tar cSzf sparse.tgz hole; rm hole`)
	whole, _ := os.ReadFile(f.Abs("n.tgz"))
	sparse, _ := os.ReadFile(f.Abs("sparse.tgz"))
	link := tar.Header{Name: "l", Typeflag: tar.TypeSymlink, Linkname: f.Home}
	for _, c := range []struct{ name, content, code string }{
		{"up.tar", tarOf(tar.Header{Name: "ok"}, tar.Header{Name: "a/../../x"}), "archive_escapes"},
		{"absolute.tar", tarOf(tar.Header{Name: f.Abs("to/x")}), "archive_escapes"},
		{"through.tar", tarOf(link, tar.Header{Name: "l/to/x"}), "archive_escapes"},
		{"hard.tar", tarOf(tar.Header{Name: "h", Typeflag: tar.TypeLink, Linkname: "../../n"}), "archive_escapes"},
		{"up.zip", zipOf(tar.Header{Name: "../x"}), "archive_escapes"},
		{"through.zip", zipOf(link, tar.Header{Name: "l/to/x"}), "archive_escapes"},
		{"deep.tar", tarOf(tar.Header{Name: strings.Repeat("a/", maxDepth+1) + "x"}), "archive_too_large"},
		{"sparse.tgz", string(sparse), "archive_too_large"},
		{"bomb.zip", zipOf(tar.Header{Name: "a", Size: 600 << 20}, tar.Header{Name: "b", Size: 600 << 20}), "archive_too_large"},
		{"liar.zip", zipOf(tar.Header{Name: "a", Size: 1, Linkname: "more than it says"}), "bad_archive"},
		{"cut.tgz", string(whole[:len(whole)/2]), "bad_archive"},
		{"sum.tgz", string(whole[:len(whole)-8]) + "12345678", "bad_archive"},
		{"text.zip", "text", "bad_archive"},
		{"other.rar", "", "bad_format"},
	} {
		t.Log(c.name)
		f.write(c.name, c.content)
		f.refuses(c.code, Request{Action: Extract, Paths: chosen(c.name), To: "to"})
		f.holds("to", "")
	}
	f.write("setuid.tar", tarOf(tar.Header{Name: "x", Mode: 0o6777}))
	f.do(Request{Action: Extract, Paths: chosen("setuid.tar")})
	f.same("the mode", f.info("setuid/x").Mode(), fs.FileMode(0o755))
}

// extractsInside checks that an archive makes one new folder or nothing, and touches nothing else.
func (f fixture) extractsInside(t testbed.T, name, content string) {
	f.write("a/victim", "safe")
	f.write("a/to/victim", "safe")
	f.write(name, content)
	op, err := f.Do(f.t.Context(), Request{Action: Extract, Paths: chosen(name), To: "a/to"})
	if err != nil && problem.From(err).Kind == problem.Internal {
		t.Fatalf("unexplained: %v (%s)", err, problem.From(err).Details())
	}
	for _, path := range append(op.Results, f.Abs(name)) {
		testbed.Must(t, os.RemoveAll(path))
	}
	if got := f.tree("."); got != "a/ a/to/ a/to/victim=safe a/victim=safe" || statOf(f.info("a/victim")).Nlink != 1 {
		t.Fatalf("left %q", got)
	}
}

func TestNoArchiveWritesOutsideItsFolder(t *testing.T) {
	f := newFixture(t)
	path := rapid.Custom(func(t *rapid.T) string {
		parts := rapid.SampledFrom([]string{"x", "x", "y", "victim", ".", "..", `..\victim`})
		return rapid.SampledFrom([]string{"", "", "", "", f.Abs("a") + "/"}).Draw(t, "start") + strings.Join(rapid.SliceOfN(parts, 1, 3).Draw(t, "parts"), "/")
	})
	header := rapid.Custom(func(t *rapid.T) tar.Header {
		kinds := []byte{tar.TypeReg, tar.TypeDir, tar.TypeSymlink, tar.TypeLink, tar.TypeFifo}
		return tar.Header{Name: path.Draw(t, "name"), Linkname: path.Draw(t, "link"), Typeflag: rapid.SampledFrom(kinds).Draw(t, "kind")}
	})
	seeded(t, func(t *rapid.T) {
		headers := rapid.SliceOfN(header, 1, 5).Draw(t, "members")
		f.extractsInside(t, "in.tar", tarOf(headers...))
		f.extractsInside(t, "in.zip", zipOf(headers...))
	})
}
