package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"portico/internal/api"
	"portico/internal/state"
	"portico/internal/terminal"
	"portico/testbed"
)

const terminalRecords = ".local/state/portico/terminals/"

func (p person) terminalSocket(id string) string {
	p.t.Helper()
	found, _ := filepath.Glob(fmt.Sprintf("/tmp/portico-*/%s/terminals/%s.sock", state.Dir(p.Path(".local/state/portico")).Key(), id))
	if len(found) != 1 {
		p.t.Fatalf("got the sockets %q", found)
	}
	return found[0]
}

func TestOnlyItsOwnHostDecidesThatATerminalHasEnded(t *testing.T) {
	p, portal := withTerminals(t)
	id := newTerminal(t, portal, "").ID
	p.Write(terminalRecords+"far.json", `{"version":1,"data":{"name":"far away","host":"login9","holder":1}}`)
	newer := p.Write(terminalRecords+"newer.json", `{"version":99,"data":{}}`)
	var record terminal.Terminal
	testbed.Must(t, state.Dir(p.Path(terminalRecords)).Read(id, 1, &record))
	testbed.Must(t, syscall.Kill(record.Holder, syscall.SIGKILL))

	list := until(t, func() api.Page[api.Terminal] { return get[api.Page[api.Terminal]](t, portal, "/terminals") }, func(l api.Page[api.Terminal]) bool { return l.Total == 1 })
	equal(t, "listed", list.Items[0], api.Terminal{ID: "far", Name: "far away", Host: "login9"})
	has(t, p.Try("terminal", "list").Stderr, "newer Portico")
	has(t, testbed.Fetch(t, portal.SignIn(), "GET", portal.URL+"/terminals/far", "").Body, "far away is on login9")
	p.fails("is on login9", "terminal", "attach", "far away")
	isProblem(t, portal.API("DELETE", "/terminals/far", ""), http.StatusConflict, "other_host")
	p.Run("terminal", "close", "--forget", "far away")
	left, _ := filepath.Glob(p.Path(terminalRecords + "*"))
	equal(t, "records", fmt.Sprint(left), fmt.Sprint([]string{newer}))
}

func TestHolderRefusesAnotherProtocolAndMakesItsSocketAgain(t *testing.T) {
	p, portal := withTerminals(t)
	id := newTerminal(t, portal, "").ID
	path := p.terminalSocket(id)
	info, err := os.Stat(path)
	testbed.Must(t, err)
	equal(t, "mode", info.Mode().Perm(), 0o600)
	conn, err := net.Dial("unix", path)
	testbed.Must(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, "H\x00\x00\x00\x0e"+`{"version":99}`)
	testbed.Must(t, err)
	answer, _ := io.ReadAll(conn)
	has(t, string(answer), "another version of Portico")

	testbed.Must(t, os.Remove(path))
	until(t, func() int { return portal.API("GET", "/terminals/"+id+"/output", "").Status }, func(status int) bool { return status == http.StatusOK })
}

func TestShellThatEndsAtOnceStillShowsWhy(t *testing.T) {
	p, portal := withTerminals(t)
	p.Write(".profile", "echo broken profile; exit 9\n")
	id := newTerminal(t, portal, "").ID
	until(t, func() string { return portal.API("GET", "/terminals/"+id+"/output?tail=1", "").Body }, func(s string) bool { return s != "" })
	s := watchTerminal(t, portal, id)
	s.see("broken profile")
	s.see(`"status":9`)
}

func TestCtrlCWorksWhenTheCallerIgnoredIt(t *testing.T) {
	p, portal := withTerminals(t)
	p.Exec("/bin/sh", "-c", `trap '' INT HUP; "$0" terminal new work 7>&1`, testbed.Binary(t)) // and returns, though it passed on a pipe
	s := watchTerminal(t, portal, "work")
	s.press("sh -c 'echo sl\"\"eeping; exec sleep 600'\r")
	s.see("sleeping")
	s.press("\x03")
	s.press("echo aw''ake\r")
	s.see("awake")
}

func TestTerminalStartsWithAFullHome(t *testing.T) {
	t.Parallel()
	p := person{testbed.Local(t), t}
	full := p.Mkdir(".local/state/portico")
	if err := syscall.Mount("tmpfs", full, "tmpfs", 0, "size=4k,mode=0777"); err != nil {
		testbed.Missing(t, "the right to mount a tmpfs")
	}
	t.Cleanup(func() { _ = syscall.Unmount(full, syscall.MNT_DETACH) })
	testbed.Must(t, os.WriteFile(full+"/filler", make([]byte, 4096), 0o644))
	p.WithTerminals()
	p.Run("terminal", "new", "rescue")
	p.Run("terminal", "rename", "rescue", "tidy")
	ssh, _ := p.onPty("terminal", "attach", "tidy")
	ssh.see("ready$")
	ssh.press("exit\r")
	ssh.see("tidy ended with status 0")
}
