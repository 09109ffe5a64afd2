package e2e

import (
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"portico/internal/api"
	"portico/testbed"
)

func TestTokens(t *testing.T) {
	t.Parallel()
	alice := onLaptop(t)
	portal := alice.Serve()
	id := alice.Run("submit", "--wait", "--", "echo", "private")
	call := func(token, method, path string) testbed.Answer {
		return portal.API(method, path, `{"command": ["true"]}`, "Authorization", "Bearer "+token)
	}
	reader := alice.Run("token", "create", "reader", "--read-only")
	for _, token := range []string{"", "nonsense", reader + "x", "../../x"} {
		isProblem(t, call(token, "GET", "/jobs"), 401, "bad_token")
	}
	isProblem(t, testbed.Fetch(t, portal.SignIn(), "GET", portal.URL+"/api/v1/jobs", ""), 401, "bad_token")
	equal(t, "a read-only list", call(reader, "GET", "/jobs").Status, 200)
	for _, route := range []string{"POST /jobs", "POST /jobs/preview", "DELETE /jobs/local/" + id, "GET /jobs/local/" + id + "/logs", "GET /jobs/local/" + id + "/script"} {
		method, path, _ := strings.Cut(route, " ")
		isProblem(t, call(reader, method, path), 403, "read_only_token")
	}
	secret := reader[strings.LastIndex(reader, "_")+1:]
	testbed.Must(t, filepath.WalkDir(alice.Path(".local/state/portico/tokens"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.Contains(path+read(t, path), secret) {
			t.Errorf("%s holds the token", path)
		}
		return err
	}))
	alice.Run("token", "revoke", "reader")
	isProblem(t, call(reader, "GET", "/jobs"), 401, "bad_token")
}

func TestSigningInAndOut(t *testing.T) {
	t.Parallel()
	alice := onLaptop(t)
	alice.fails("No Portico of yours is running", "open")
	portal := alice.Serve()
	status := func(client *http.Client, method, address string) int {
		return testbed.Fetch(t, client, method, address, "").Status
	}
	for _, path := range []string{"/", "/jobs", "/live", "/signin", "/signin?ticket=guess"} {
		equal(t, path+" for a stranger", status(http.DefaultClient, "GET", portal.URL+path), 401)
	}
	first := portal.SignIn()
	equal(t, "the link a second time", status(http.DefaultClient, "GET", portal.Link), 401)
	portal.Link = alice.Run("open")
	second := portal.SignIn()
	has(t, alice.Run("serve", "--no-browser"), portal.URL+"/signin")

	request, _ := http.NewRequest("GET", portal.URL, nil)
	cookie := first.Jar.Cookies(request.URL)[0].String()
	status(first, "POST", portal.URL+"/signout")
	equal(t, "the old cookie", testbed.Fetch(t, http.DefaultClient, "GET", portal.URL, "", "Cookie", cookie).Status, 401)
	equal(t, "the other browser", status(second, "GET", portal.URL), 200)
	portal.Kill()
	alice.fails("No Portico of yours is running", "open")
}

func TestOtherSitesAreRefused(t *testing.T) {
	t.Parallel()
	alice := onLaptop(t)
	portal := alice.Serve()
	browser := portal.SignIn()
	for _, host := range []string{"example.test", "127.0.0.1.example.test:80", "localhost.example.test", "localhost:x"} {
		isProblem(t, portal.API("GET", "/jobs", "", "Host", host), 403, "bad_host")
	}
	equal(t, "through a tunnel", portal.API("GET", "/jobs", "", "Host", "localhost:9").Status, 200)
	for _, header := range [][]string{{"Origin", "http://example.test"}, {"Origin", "http://127.0.0.1:1"}, {"Sec-Fetch-Site", "same-site"}} {
		isProblem(t, testbed.Fetch(t, browser, "POST", portal.URL+"/jobs/first", "", header...), 403, "cross_origin")
	}
	equal(t, "the number of jobs", get[api.JobList](t, portal, "/jobs").Total, 0)

	for origin, want := range map[string]int{portal.URL: 101, "http://example.test": 403, "http://127.0.0.1:1": 403, strings.Replace(portal.URL, "127.0.0.1", "localhost", 1): 403} {
		options := &websocket.DialOptions{HTTPClient: &http.Client{Jar: browser.Jar}, HTTPHeader: http.Header{"Origin": {origin}}}
		conn, response, err := websocket.Dial(t.Context(), portal.URL+"/live", options) //nolint:bodyclose // Dial closes it
		if response == nil {
			t.Fatal(err)
		}
		if equal(t, "a WebSocket from "+origin, response.StatusCode, want); conn != nil {
			_ = conn.CloseNow()
		}
	}
	alice.fails("Another program listens", "serve", "--listen", strings.TrimPrefix(portal.URL, "http://"))
}
