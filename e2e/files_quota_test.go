package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"portico/internal/api"
	"portico/testbed"
)

// noise does not compress.
func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return string(data)
}

func TestAFullQuotaIsNamedAndLeavesNoPart(t *testing.T) {
	t.Parallel()
	alice := onLaptop(t)
	big := noise(12 << 20)
	alice.Write("big", big)
	alice.Write("q/old", "old")
	linked := noise(2 << 20)
	alice.Write("q/linked", linked)
	alice.Exec("/bin/sh", "-c", "tar cf big.tar big; ln q/linked q/twin")
	dir := alice.Quota("q", "8M")
	portal := alice.Serve()
	intact := func(what string) {
		t.Helper()
		equal(t, "after "+what, fmt.Sprintf("%s %.20s %t", filesIn(t, dir), read(t, dir+"/old"), read(t, dir+"/twin") == linked), "linked old twin old true")
		alice.Exec("/bin/sync", "-f", dir) // btrfs frees room only then
	}

	// A file with hard links is written in place. These fit beside the old content once, but not twice.
	for _, kb := range []int{3500, 5000} {
		linked = noise(kb << 10)
		equal(t, "a save in place", portal.API("PUT", "/files/content?path=q/linked", linked).Status, 200)
		intact("a save in place")
		linked = "short"
		equal(t, "a shorter one", portal.API("PUT", "/files/content?path=q/linked", linked).Status, 200)
		intact("a shorter one")
	}
	for _, name := range []string{"new", "old", "linked"} {
		answer := portal.API("PUT", "/files/content?path=q/"+name, big)
		isProblem(t, answer, 507, "quota_full")
		has(t, answer.Body, "quota", "q/"+name)
		intact("saving " + name)
	}
	isProblem(t, tusSend(portal, tusRoute(t, tusStart(portal, len(big), "path", "q", "filename", "old", "conflict", "replace")), 0, big), 507, "quota_full")
	intact("an upload")
	for _, r := range []api.FileRequest{
		{Action: "copy", Paths: []string{"big"}, Name: "old", Conflict: "replace"}, {Action: "move", Paths: []string{"big"}},
		{Action: "archive", Paths: []string{"big"}, Name: "a.zip"}, {Action: "extract", Paths: []string{"big.tar"}},
	} {
		r.To = "q"
		equal(t, r.Action, value(operate(t, portal, r).Error).Code, "quota_full")
		intact(r.Action)
	}
	equal(t, "the source", read(t, alice.Path("big")) == big, true)
}

func TestWithAFullHomeThePortalStartsAndDeletes(t *testing.T) {
	t.Parallel()
	alice := onLaptop(t)
	alice.Write("results/a", noise(1<<20))
	alice.Write("note", "x")
	token := []string{"Authorization", "Bearer " + alice.Run("token", "create", "early")}
	alice.Quota(".", "8M")
	scratch := alice.Quota("scratch", "100M")
	alice.Fill("filler")

	portal := alice.Serve()
	portal.SignIn()
	call := func(method, route, body string, headers ...string) testbed.Answer {
		return testbed.Fetch(t, http.DefaultClient, method, portal.URL+api.Prefix+route, body, append(headers, token...)...)
	}
	equal(t, "listed", fileNames(expect[api.FileList](t, 200, call("GET", "/files?hidden=false", "")).Items), "filler note results scratch")
	isProblem(t, call("PUT", "/files/content?path=more", noise(1<<20)), 507, "quota_full")

	big := noise(20 << 20)
	sent := call("POST", "/uploads", big, "Tus-Resumable", "1.0.0", "Upload-Length", strconv.Itoa(len(big)), "Content-Type", "application/offset+octet-stream",
		"Upload-Metadata", "filename Ymln,path "+base64.StdEncoding.EncodeToString([]byte(scratch)))
	equal(t, "an upload to elsewhere", sent.Status == 201 && read(t, scratch+"/big") == big, true)

	op := expect[api.FileOperation](t, 202, call("POST", "/files/operations?wait=60", `{"action": "delete", "paths": ["note", "results"], "undoable": true}`, "Content-Type", "application/json"))
	equal(t, "a deletion with undo", op.State, "done")
	equal(t, "a deletion", call("DELETE", "/files?path=filler", "").Status, 204)
	equal(t, "left", fileNames(expect[api.FileList](t, 200, call("GET", "/files?hidden=false", "")).Items), "scratch")
	until(t, func() int { return call("PUT", "/files/content?path=more", strings.Repeat("x", 1<<20)).Status }, func(status int) bool { return status == 201 })
}
