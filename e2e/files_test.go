package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"portico/internal/api"
	"portico/internal/text"
	"portico/testbed"
)

func fileNames(entries []api.FileEntry) string {
	return strings.Join(api.Map(entries, func(e api.FileEntry) string { return e.Name }), " ")
}

// filesIn is all the names in a folder, as the file system has them.
func filesIn(t *testing.T, dir string) string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	testbed.Must(t, err)
	return strings.Join(api.Map(entries, os.DirEntry.Name), " ")
}

func operate(t *testing.T, portal *testbed.Portal, r api.FileRequest) api.FileOperation {
	t.Helper()
	return expect[api.FileOperation](t, 202, portal.API("POST", "/files/operations?wait=60", encode(r)))
}

func TestOddFileNamesThroughTheAPI(t *testing.T) {
	t.Parallel()
	alice := onLaptop(t)
	names := []string{"a b", "100%", "%41", "a#b", "why?", "a+b&c;d,e", "-rf", "line\r\nX-Bad: 1", `<img src="x">`, "caf\u00e9", "cafe\u0301", "\xff\xfe", ".dot"}
	for _, name := range names {
		alice.Write("d/"+name, name)
	}
	portal := alice.Serve()
	seen := 0
	for query := "/files?path=d&limit=4"; ; {
		list := get[api.FileList](t, portal, query)
		for _, e := range list.Items {
			seen++
			answer := portal.API("GET", "/files/content?path="+e.Path, "")
			equal(t, "the path", e.Path, alice.Home+"/d/"+text.Encode(answer.Body))
			equal(t, "the entry", fmt.Sprint(e.Name, e.Type, *e.Mode, *e.Size), fmt.Sprint(text.Line(answer.Body), "file", "0755", len(answer.Body)))
			has(t, fmt.Sprint(answer.Header), "Content-Type:[application/octet-stream]", "[attachment; filename", "nosniff", "sandbox")
			equal(t, "a header from a name", answer.Header.Get("X-Bad"), "")
			equal(t, "measured", get[api.FileMeasure](t, portal, "/files/size?path="+e.Path).Bytes, *e.Size)
			renamed := expect[api.FileEntry](t, 200, portal.API("POST", "/files/rename?path="+e.Path, encode(api.FileName{Name: text.Encode(answer.Body + "\xfd")})))
			equal(t, "renamed", renamed.Path, e.Path+"%FD")
			equal(t, "deleted", portal.API("DELETE", "/files?path="+renamed.Path, "").Status, 204)
		}
		if list.Next == nil {
			break
		}
		query = "/files?path=d&limit=4&cursor=" + *list.Next
	}
	equal(t, "seen", seen, len(names))
	equal(t, "left", filesIn(t, alice.Path("d")), "")
}

func TestFileContent(t *testing.T) {
	t.Parallel()
	alice := onLaptop(t)
	portal := alice.Serve()
	const route = "/files/content?path=notes"
	made := portal.API("PUT", route, "a=1&b=2", "If-None-Match", "*", "Content-Type", "application/x-www-form-urlencoded")
	equal(t, "the size", *expect[api.FileEntry](t, 201, made).Size, 7)
	tag := made.Header.Get("ETag")
	part := portal.API("GET", route, "", "Range", "bytes=4-", "If-Range", tag)
	equal(t, "a range", fmt.Sprint(part.Status, part.Body, part.Header.Get("ETag")), fmt.Sprint(206, "b=2", tag))
	equal(t, "unchanged", portal.API("GET", route, "", "If-None-Match", tag).Status, 304)
	equal(t, "HEAD", portal.API("HEAD", route, "").Header.Get("Content-Length"), "7")
	isProblem(t, portal.API("GET", route, "", "Range", "bytes=99-"), 416, "bad_range")
	isProblem(t, portal.API("PUT", route, "x", "If-None-Match", "*"), 412, "file_exists")
	isProblem(t, portal.API("PUT", route, "x", "Content-Range", "bytes 0-0/7"), 400, "partial_save")

	large := strings.Repeat("0123456789", 2<<20) // more than any JSON body may have
	saved := portal.API("PUT", route, large, "If-Match", tag)
	equal(t, "saved", saved.Status, 200)
	isProblem(t, portal.API("PUT", route, "late", "If-Match", tag), 412, "file_changed")
	isProblem(t, portal.API("GET", route, "", "If-Match", tag), 412, "file_changed")
	equal(t, "read back", portal.API("GET", route, "", "If-Match", saved.Header.Get("ETag")).Body == large, true)
	equal(t, "emptied", *expect[api.FileEntry](t, 200, portal.API("PUT", route, "")).Size, 0)
}

func TestAllThatTheFilePageDoes(t *testing.T) {
	t.Parallel()
	alice := onLaptop(t)
	alice.Settings("places: [{name: Work, path: ~/w}, {name: None, path: $NO_SUCH/x}]\nglobus: [{path: ~/w, endpoint: abc, endpoint_path: /top}]")
	alice.Write("w/run10", "1")
	alice.Write("w/run9", "22")
	alice.Write("w/.rc", "")
	portal := alice.Serve()
	expect[api.FileEntry](t, 201, portal.API("POST", "/files/folders?path=w/sub/deep&parents=true", ""))
	for query, want := range map[string]string{"": ".rc run10 run9 sub", "&natural=true&hidden=false": "sub run9 run10", "&filter=RUN&sort=-size": "run9 run10"} {
		equal(t, "listed with "+query, fileNames(get[api.FileList](t, portal, "/files?path=w"+query).Items), want)
	}
	equal(t, "found", fileNames(get[api.FoundFiles](t, portal, "/files/search?path=w&name=dee").Items), "deep")
	equal(t, "measured", encode(get[api.FileMeasure](t, portal, "/files/size?path=w/sub&path=w/run9")), `{"items":3,"bytes":2,"complete":true}`)

	for _, r := range []api.FileRequest{
		{Action: "copy", Paths: []string{"w/run9", "w/run10"}, To: "w/sub"},
		{Action: "move", Paths: []string{"w/sub"}, To: "~", Name: "new%20name"},
		{Action: "access", Paths: []string{"new%20name"}, Mode: "go=", Recursive: true},
		{Action: "archive", Paths: []string{"new%20name"}, Name: "a.tar.gz"},
		{Action: "extract", Paths: []string{"a.tar.gz"}, To: "w"},
	} {
		equal(t, r.Action, operate(t, portal, r).State, "done")
	}
	equal(t, "the mode", *get[api.FileEntry](t, portal, "/files/stat?path=w/new%20name/run9").Mode, "0700")
	deleted := operate(t, portal, api.FileRequest{Action: "delete", Paths: []string{"w"}, Undoable: true})
	isProblem(t, portal.API("GET", "/files?path=w", ""), 404, "no_such_file")
	undone := expect[api.FileOperation](t, 200, portal.API("POST", "/files/operations/"+deleted.ID+"/undo", ""))
	equal(t, "undone", undone.State+" "+undone.Results[0], "undone "+alice.Path("w"))
	equal(t, "dismissed", portal.API("DELETE", "/files/operations/"+deleted.ID, "").Status, 204)
	equal(t, "operations", get[api.Page[api.FileOperation]](t, portal, "/files/operations").Total, 5)

	zipped := portal.API("GET", "/files/zip?path=w/run9&path=w/new%20name", "")
	has(t, zipped.Header.Get("Content-Disposition")+zipped.Body, "files.zip", "new name/deep/", "PK\x05\x06")

	equal(t, "added", portal.API("PUT", "/files/places?path=new%20name&name=Mine", "").Status, 204)
	equal(t, "places", strings.ReplaceAll(encode(get[api.Page[api.Place]](t, portal, "/files/places").Items[1:]), alice.Home, ""),
		`[{"name":"Work","path":"/w","own":false},{"name":"Mine","path":"/new%20name","own":true}]`)
	equal(t, "removed", portal.API("DELETE", "/files/places?path=new%20name", "").Status, 204)
	has(t, *get[api.GlobusLink](t, portal, "/files/globus?path=w/new%20name").URL, "origin_id=abc&origin_path=/top/new%20name")

	equal(t, "a folder deleted", portal.API("DELETE", "/files?path=w", "").Status, 204)
	equal(t, "for good", strings.Contains(filesIn(t, alice.Home), "deleted"), false)
}

func TestALongFileOperationIsCancelled(t *testing.T) {
	t.Parallel()
	alice := onLaptop(t)
	alice.Exec("/bin/sh", "-c", "mkdir d; truncate -s 500G d/huge")
	portal := alice.Serve()
	started := portal.API("POST", "/files/operations", `{"action": "archive", "paths": ["d/huge"], "name": "a.zip"}`)
	route := strings.TrimPrefix(started.Header.Get("Location"), api.Prefix)
	running := until(t, func() api.FileOperation { return get[api.FileOperation](t, portal, route) }, func(op api.FileOperation) bool { return op.Done.Bytes > 0 })
	equal(t, "the total", running.Total.Bytes, 500<<30)
	equal(t, "the answer", portal.API("DELETE", route, "").Status, 204)
	equal(t, "the state", get[api.FileOperation](t, portal, route+"?wait=60").State, "cancelled")
	equal(t, "left", filesIn(t, alice.Path("d")), "huge")
}

func TestBadFileRequests(t *testing.T) {
	t.Parallel()
	alice := onLaptop(t)
	alice.Exec("/bin/sh", "-c", "mkfifo pipe; touch f")
	portal := alice.Serve()
	for _, c := range []struct {
		route, body string
		status      int
		code        string
	}{
		{"GET /files?path=100%", "", 400, "bad_query"},
		{"GET /files?path=a%00", "", 400, "bad_path"},
		{"GET /files?path=pipe", "", 422, "not_a_folder"},
		{"GET /files?cursor=x", "", 400, "bad_cursor"},
		{"GET /files?sort=colour", "", 400, "bad_sort"},
		{"GET /files/content?path=pipe", "", 422, "not_a_file"},
		{"GET /files/content?path=gone", "", 404, "no_such_file"},
		{"GET /files/zip?path=gone", "", 404, "no_such_file"},
		{"GET /files/operations/none", "", 404, "no_such_operation"},
		{"DELETE /files", "", 422, "bad_request"},
		{"DELETE /files?path=~", "", 422, "top_folder"},
		{"POST /files/folders?path=f", "", 409, "file_exists"},
		{"POST /files/rename?path=f", `{"name": "a%2Fb"}`, 400, "bad_name"},
		{"POST /files/operations", `{"action": "burn", "paths": ["f"]}`, 400, "bad_action"},
		{"POST /files/operations", `{"action": "copy", "paths": ["f"]}`, 400, "no_destination"},
		{"POST /files/operations", `{"action": "delete", "paths": ["f", "%"]}`, 400, "bad_path"},
		{"POST /files/operations", `{"action": "delete", "paths": []}`, 400, "nothing_chosen"},
		{"POST /files/content?path=f", "", 405, "method_not_allowed"},
		{"GET /uploads", "", 405, "method_not_allowed"},
	} {
		t.Run(c.route+" "+c.body, func(t *testing.T) {
			method, path, _ := strings.Cut(c.route, " ")
			isProblem(t, portal.API(method, path, c.body), c.status, c.code)
		})
	}
	equal(t, "allowed", portal.API("PUT", "/files", "").Header.Get("Allow"), "GET, HEAD, DELETE")
	has(t, portal.API("GET", "/openapi.json", "").Body, `"/uploads"`, `"save-file"`, "If-Match")

	readOnly := []string{"Authorization", "Bearer " + alice.Run("token", "create", "--read-only", "look")}
	equal(t, "a listing", portal.API("GET", "/files", "", readOnly...).Status, http.StatusOK)
	for _, route := range []string{"GET /files/content?path=f", "GET /files/zip?path=f", "GET /uploads/x", "POST /uploads", "DELETE /files?path=f"} {
		method, path, _ := strings.Cut(route, " ")
		isProblem(t, portal.API(method, path, "", readOnly...), 403, "read_only_token")
	}
}
