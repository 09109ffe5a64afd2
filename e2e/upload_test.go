package e2e

import (
	"encoding/base64"
	"fmt"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"portico/internal/api"
	"portico/testbed"
)

// tusStart makes an upload. meta is pairs of key and value.
func tusStart(portal *testbed.Portal, size int, meta ...string) testbed.Answer {
	var pairs []string
	for i := 0; i < len(meta); i += 2 {
		pairs = append(pairs, meta[i]+" "+base64.StdEncoding.EncodeToString([]byte(meta[i+1])))
	}
	return portal.API("POST", "/uploads", "", "Tus-Resumable", "1.0.0", "Upload-Length", strconv.Itoa(size), "Upload-Metadata", strings.Join(pairs, ","))
}

func tusRoute(t *testing.T, started testbed.Answer) string {
	t.Helper()
	_, route, _ := strings.Cut(started.Header.Get("Location"), api.Prefix)
	if started.Status != 201 {
		t.Fatalf("got status %d: %s", started.Status, started.Body)
	}
	return route
}

func tusSend(portal *testbed.Portal, route string, offset int, bytes string) testbed.Answer {
	return portal.API("PATCH", route, bytes, "Tus-Resumable", "1.0.0", "Upload-Offset", strconv.Itoa(offset), "Content-Type", "application/offset+octet-stream")
}

func TestAnUploadOutlivesItsConnectionAndItsServer(t *testing.T) {
	t.Parallel()
	alice := onLaptop(t)
	dir := alice.Mkdir("a b\xff")
	portal := alice.Serve()
	route := tusRoute(t, tusStart(portal, 12, "path", "a%20b%FF", "filename", "ignored", "relativePath", "run 1/100%\n.txt"))
	offset := func() string { return portal.API("HEAD", route, "").Header.Get("Upload-Offset") }

	// Each connection promises the rest, sends four bytes, and falls silent.
	stall := func(sent, more string) {
		conn, err := net.Dial("tcp", strings.TrimPrefix(portal.URL, "http://"))
		testbed.Must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		_, err = fmt.Fprintf(conn, "PATCH %s HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer %s\r\nTus-Resumable: 1.0.0\r\nUpload-Offset: %d\r\n"+
			"Content-Type: application/offset+octet-stream\r\nContent-Length: %d\r\n\r\n%s", api.Prefix+route, portal.Token(), len(sent), 12-len(sent), more)
		testbed.Must(t, err)
		partial := filepath.Join(dir, "run 1", filesIn(t, dir+"/run 1"))
		has(t, partial, ".portico-partial-")
		until(t, func() string { return read(t, partial) }, func(s string) bool { return s == sent+more })
	}
	stall("", "0123")
	equal(t, "after a lost connection", offset(), "4")
	stall("0123", "4567")
	portal.Kill()
	portal = alice.Serve()
	equal(t, "after a killed server", offset(), "8")
	isProblem(t, tusSend(portal, route, 4, "4567"), 409, "mismatched_offset")
	isProblem(t, tusSend(portal, route, 8, "too long"), 413, "upload_size_exceeded")
	equal(t, "the last part", tusSend(portal, route, 8, "89ab").Status, 204)
	equal(t, "when it is whole", offset(), "12")
	equal(t, "the file", read(t, dir+"/run 1/100%\n.txt"), "0123456789ab")
	equal(t, "the folder", filesIn(t, dir+"/run 1"), "100%\n.txt")
}

func TestUploadsAndTakenNames(t *testing.T) {
	t.Parallel()
	alice := onLaptop(t)
	alice.Write("d/a.txt", "old")
	portal := alice.Serve()
	start := func(name, conflict string) testbed.Answer {
		return tusStart(portal, 3, "path", "d", "filename", name, "conflict", conflict)
	}
	isProblem(t, start("a.txt", ""), 409, "file_exists")
	isProblem(t, start("a.txt", "skip"), 409, "file_exists")
	tusSend(portal, tusRoute(t, start("a.txt", "keep_both")), 0, "two")
	replacing := tusRoute(t, start("a.txt", "replace"))
	tusSend(portal, replacing, 0, "ne")
	equal(t, "until it is whole", read(t, alice.Path("d/a.txt")), "old")
	tusSend(portal, replacing, 2, "w")

	late := tusRoute(t, start("late", ""))
	alice.Write("d/late", "first")
	isProblem(t, tusSend(portal, late, 0, "new"), 409, "file_exists")

	stopped := tusRoute(t, start("stopped", ""))
	tusSend(portal, stopped, 0, "x")
	equal(t, "terminated", portal.API("DELETE", stopped, "", "Tus-Resumable", "1.0.0").Status, 204)
	isProblem(t, tusSend(portal, stopped, 1, "x"), 404, "no_such_upload")

	tusRoute(t, tusStart(portal, 0, "path", "d", "filename", "empty"))
	equal(t, "the folder", alice.Exec("/bin/sh", "-c", "cd d; ls -A; cat *"), "a-2.txt\na.txt\nempty\nlate\ntwonewfirst")
}

func TestBadUploads(t *testing.T) {
	t.Parallel()
	alice := onLaptop(t)
	dir := alice.Mkdir("d/e")
	portal := alice.Serve()
	for _, name := range []string{"", "..", "../x", "/x", "a/../../x", "a//b", "a\x00"} {
		isProblem(t, tusStart(portal, 1, "path", "d/e", "filename", name), 400, "bad_name")
		isProblem(t, tusStart(portal, 1, "path", "d/e", "relativePath", name), 400, "bad_name")
	}
	isProblem(t, tusStart(portal, 1, "path", "100%", "filename", "f"), 400, "bad_path")
	isProblem(t, tusStart(portal, 1, "path", "gone", "filename", "f"), 404, "no_such_file")
	isProblem(t, tusStart(portal, 1, "path", "d/e", "filename", strings.Repeat("n", 256)), 422, "name_too_long")
	isProblem(t, tusStart(portal, 1, "filename", "f", "conflict", "merge"), 400, "bad_conflict")
	isProblem(t, tusStart(portal, 1, "filename", "d", "conflict", "replace"), 409, "file_exists")
	isProblem(t, tusStart(portal, -1, "filename", "f"), 400, "invalid_upload_length")
	isProblem(t, tusStart(portal, 1<<62, "path", "d/e", "filename", "f"), 507, "disk_full")
	isProblem(t, portal.API("POST", "/uploads/", ""), 412, "unsupported_version")
	isProblem(t, tusSend(portal, "/uploads/none", 0, "x"), 404, "no_such_upload")
	equal(t, "left", filesIn(t, dir)+filesIn(t, dir+"/.."), "e")

	isProblem(t, portal.API("GET", tusRoute(t, tusStart(portal, 1, "filename", "f")), ""), 405, "method_not_allowed")
	equal(t, "other origins", portal.API("OPTIONS", "/uploads", "", "Origin", "http://127.0.0.1:1").Header.Get("Access-Control-Allow-Origin"), "")
}
