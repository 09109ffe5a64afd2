package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"portico/internal/api"
	"portico/internal/text"
	"portico/testbed"
)

func TestTerminalIsALoginShellThatOutlivesTheServer(t *testing.T) {
	t.Parallel()
	p := person{testbed.Local(t).WithTerminals(), t}
	p.Env = append(p.Env, "SERVER_SECRET=1")
	portal, dir := p.Serve(), p.Mkdir("a #b\n%\xff")
	made := newTerminal(t, portal, encode(api.NewTerminal{Dir: text.Encode(dir)}))
	equal(t, "dir", made.Dir, text.Encode(dir))
	typeIn := func(keys string) {
		t.Helper()
		equal(t, "status", portal.API("POST", "/terminals/"+made.Name+"/input", encode(api.TerminalInput{Text: keys})).Status, http.StatusNoContent)
	}
	shows := func(words string) {
		t.Helper()
		until(t, func() string { return portal.API("GET", "/terminals/"+made.ID+"/output", "").Body }, func(s string) bool { return strings.Contains(s, words) })
	}
	typeIn("kept=7; printf '\\033[1m%s\\033[m\\n' \"[$FROM_PROFILE,$SERVER_SECRET,$GOMAXPROCS,$TERM]\"; pwd\r")
	shows("[yes,,,xterm-256color]\n" + dir + "\nready$ ")
	equal(t, "last line", portal.API("GET", "/terminals/"+made.ID+"/output?tail=1", "").Body, "ready$ ")
	has(t, portal.API("GET", "/terminals/"+made.ID+"/output?raw=true", "").Body, "\x1b[1m[yes")

	portal.Kill()
	portal = p.Serve()
	s := watchTerminal(t, portal, made.ID)
	s.see("[yes,,,xterm-256color]")
	typeIn("echo $((kept*6)); exit 3\r")
	s.see("42\r\n")
	s.see(`{"ending":{"status":3,"closed":false}}`)
	until(t, func() int { return get[api.Page[api.Terminal]](t, portal, "/terminals").Total }, func(n int) bool { return n == 0 })
}

func TestFolderOpensATerminalThere(t *testing.T) {
	p, portal := withTerminals(t)
	dir, client := text.Encode(p.Mkdir("a+b &\xff")), portal.SignIn()
	page := testbed.Fetch(t, client, "POST", portal.URL+"/terminals?dir="+dir, "")
	made := get[api.Terminal](t, portal, "/terminals/shell")
	equal(t, "dir", made.Dir, dir)
	has(t, page.Body, `data-socket="/terminals/`+made.ID+`/socket"`)
	has(t, testbed.Fetch(t, client, "POST", portal.URL+"/terminals?dir="+dir+"/gone", "").Body, "it does not exist")
}

func TestTerminalsAreNamedRenamedAndClosed(t *testing.T) {
	p, portal := withTerminals(t)
	equal(t, "first name", newTerminal(t, portal, "").Name, "shell")
	equal(t, "second name", p.Run("terminal", "new"), "shell-2")
	equal(t, "a folder's name", p.Run("terminal", "new", "--dir", p.Mkdir("results")), "results")
	equal(t, "renamed", expect[api.Terminal](t, http.StatusOK, portal.API("PATCH", "/terminals/shell", `{"name":"café run"}`)).Name, "café run")
	has(t, p.Run("terminal", "list"), "café run", p.Path("results"))
	has(t, p.Run("__complete", "terminal", "attach", ""), "shell-2")

	isProblem(t, portal.API("POST", "/terminals", `{"name":"results"}`), http.StatusConflict, "terminal_exists")
	isProblem(t, portal.API("PATCH", "/terminals/results", `{"name":"../<b>"}`), http.StatusBadRequest, "bad_terminal_name")
	isProblem(t, portal.API("POST", "/terminals", `{"dir":"relative"}`), http.StatusBadRequest, "bad_path")
	isProblem(t, portal.API("POST", "/terminals", `{"dir":"~/.profile"}`), http.StatusNotFound, "no_such_file")
	isProblem(t, portal.API("POST", "/terminals", `{"tmux":"none"}`), http.StatusNotFound, "no_such_tmux_session")
	isProblem(t, portal.API("POST", "/terminals/results/input", encode(api.TerminalInput{Text: strings.Repeat("x", 1<<20+1)})), http.StatusUnprocessableEntity, "too_much_input")
	p.fails("ssh -t", "terminal", "attach", "results")
	p.fails("no terminal", "terminal", "close", "shell")

	s := watchTerminal(t, portal, "results")
	s.press("trap '' HUP; echo $$ >pid; echo st''ubborn; exec sleep 600\r")
	s.see("stubborn")
	equal(t, "status", portal.API("DELETE", "/terminals/results", "").Status, http.StatusNoContent)
	s.see(`"closed":true`)
	if _, err := os.Stat("/proc/" + strings.TrimSpace(read(t, p.Path("results/pid")))); err == nil {
		t.Error("the shell is still there")
	}
	isProblem(t, portal.API("GET", "/terminals/results", ""), http.StatusNotFound, "no_such_terminal")
}

func TestTerminalSocketsNeedTheOwnerAndEndWithTheirCredential(t *testing.T) {
	p, portal := withTerminals(t)
	id := newTerminal(t, portal, "").ID
	client, page := portal.SignIn(), portal.URL+"/terminals/"+id+"/socket"
	reader := p.Run("token", "create", "reader", "--read-only")
	for _, c := range []struct {
		address string
		options websocket.DialOptions
		status  int
	}{
		{page, websocket.DialOptions{}, http.StatusUnauthorized},
		{page, websocket.DialOptions{HTTPClient: client, HTTPHeader: http.Header{"Origin": {"http://127.0.0.1:1"}}}, http.StatusForbidden},
		{socketURL(portal, id), websocket.DialOptions{HTTPClient: client}, http.StatusUnauthorized},
		{socketURL(portal, id), withBearer(reader), http.StatusForbidden},
		{socketURL(portal, "other"), withBearer(portal.Token()), http.StatusNotFound},
	} {
		_, status := dialSocket(t, c.address, c.options)
		equal(t, c.address, status, c.status)
	}
	for _, path := range []string{"/terminals", "/terminals/" + id + "/output", "/tmux-sessions"} {
		isProblem(t, portal.API("GET", path, "", "Authorization", "Bearer "+reader), http.StatusForbidden, "read_only_token")
	}

	tab := watchSocket(t, page, websocket.DialOptions{HTTPClient: client})
	script := watchSocket(t, socketURL(portal, id), withBearer(p.Run("token", "create", "script")))
	tab.see("ready$")
	script.see("ready$")
	testbed.Fetch(t, client, "POST", portal.URL+"/signout", "")
	equal(t, "after signing out", websocket.CloseStatus(<-tab.ended), 4001)
	p.Run("token", "revoke", "script")
	equal(t, "after revoking", websocket.CloseStatus(<-script.ended), 4001)
}

func TestStalledViewerCostsAnotherNoOutputAndCtrlCStopsYes(t *testing.T) {
	_, portal := withTerminals(t)
	id := newTerminal(t, portal, "").ID
	dialSocket(t, socketURL(portal, id)+"?paced=true", withBearer(portal.Token())) // never read
	s := watchTerminal(t, portal, id)
	var want strings.Builder
	for i := range 500_000 {
		fmt.Fprintf(&want, "%d\r\n", i+1)
	}
	s.press("seq 500000; yes\r")
	s.see("500000\r\ny\r\n")
	s.press("\x03")
	s.press("echo st''opped\r")
	s.see("stopped")
	if !strings.Contains(strings.ReplaceAll(s.text(), "{}\n", ""), want.String()) {
		t.Error("some output was lost")
	}
}

func TestLargePasteLosesNothingAndCtrlCPassesOneThatIsNotRead(t *testing.T) {
	p, portal := withTerminals(t)
	s := watchTerminal(t, portal, newTerminal(t, portal, "").ID)
	paste := strings.Repeat("a line of the paste, with an é\n", 100_000)
	s.press("echo re''ading; cat >pasted; echo sl''eeping; sleep 600\r")
	s.see("reading")
	s.press(paste + "\x04")
	s.see("sleeping")
	if got := read(t, p.Path("pasted")); got != paste {
		t.Errorf("got %d bytes, want %d", len(got), len(paste))
	}
	s.press(strings.Repeat("# not read\n", 100_000))
	s.press("\x03")
	s.press("\recho aw''ake\r")
	s.see("awake")
}

func TestTerminalDropsAPastePastItsLimitAndStillHearsCtrlC(t *testing.T) {
	p, portal := withTerminals(t)
	p.Write("proj/file", "")
	p.Run("terminal", "new", "full", "--dir=~/proj")
	s := watchTerminal(t, portal, "full")
	s.press("stty -echo; echo sl''eeping in $PWD; sleep 600\r")
	s.see("sleeping in " + p.Path("proj"))
	for range 12 {
		s.press(strings.Repeat("# not read\n", 90_000))
	}
	s.see("input was dropped")
	s.press("\x03")
	s.press("\recho aw''ake\r")
	s.see("awake")
}

func TestAttachSharesATerminalAndLeavesTheScreenAsItWas(t *testing.T) {
	p, portal := withTerminals(t)
	p.Run("terminal", "new", "work")
	other := watchTerminal(t, portal, "work")
	other.press(testbed.Binary(t) + " terminal attach work\r")
	other.see("already in the terminal")

	ssh, resize := p.onPty("terminal", "attach", "work")
	ssh.see("already in the terminal")
	ssh.press("stty size\r")
	other.see("30 100")
	resize(91, 17)
	other.see(`{"size":{"cols":91,"rows":17}}`)
	ssh.press("stty size; printf '\\033[?1049h\\033[?1000h'; sleep 600\r")
	ssh.see("17 91\r\n\x1b[?1049h\x1b[?1000h")
	ssh.press("\x1d")
	testbed.Must(t, <-ssh.ended)
	has(t, ssh.text(), "\x1b[?1049l\x1b[?1000l", "Detached.")

	ssh, _ = p.onPty("terminal", "attach", "work", "--detach-key", "q")
	ssh.see("17 91")
	p.Run("terminal", "close", "work")
	testbed.Must(t, <-ssh.ended)
	has(t, ssh.text(), "Ctrl+Q detaches", "work was closed")
}

func TestFullScreenProgramIsAskedToRedrawForANewViewer(t *testing.T) {
	p, portal := withTerminals(t)
	id := newTerminal(t, portal, "").ID
	first := watchTerminal(t, portal, id)
	first.press(p.Write("draw", "#!/bin/sh\ntrap 'echo drawn at $(stty size)' WINCH\necho started\nwhile :; do sleep 0.05; done\n") + "\r")
	first.see("started")
	watchTerminal(t, portal, id).see("drawn at 24 80")
}

func TestTmuxSessionIsListedAttachedAndOnlyDetached(t *testing.T) {
	testbed.NeedPrograms(t, "tmux")
	p, portal := withTerminals(t)
	equal(t, "sessions", get[api.Page[api.TmuxSession]](t, portal, "/tmux-sessions").Total, 0)
	const name = "-my <run> é"
	p.Exec("tmux", "new-session", "-d", "-s", name, "echo inside tmux; sleep 600")
	equal(t, "name", get[api.Page[api.TmuxSession]](t, portal, "/tmux-sessions").Items[0].Name, name)
	made := newTerminal(t, portal, encode(api.NewTerminal{Tmux: name}))
	watchTerminal(t, portal, made.ID).see("inside tmux")
	equal(t, "a second request", p.Run("terminal", "new", "--tmux", name), made.Name)
	p.Run("terminal", "close", made.Name)
	until(t, func() []api.TmuxSession { return decode[[]api.TmuxSession](t, p.Run("terminal", "tmux", "--json")) },
		func(all []api.TmuxSession) bool { return len(all) == 1 && !all[0].Attached })
}
