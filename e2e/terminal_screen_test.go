package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"
	"github.com/creack/pty"

	"portico/internal/api"
	"portico/testbed"
)

// A screen collects what a terminal shows, and types into it.
type screen struct {
	t        *testing.T
	keyboard func([]byte) error
	ended    chan error

	mu    sync.Mutex
	shown strings.Builder
}

func (s *screen) Write(output []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.shown.Write(output)
}

func (s *screen) text() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.shown.String()
}

func (s *screen) see(words string) {
	s.t.Helper()
	testbed.Eventually(s.t, func() error {
		if text := s.text(); !strings.Contains(text, words) {
			return fmt.Errorf("%.200q is not on a screen that ends with %q", words, text[max(len(text)-1000, 0):])
		}
		return nil
	})
}

func (s *screen) press(keys string) {
	s.t.Helper()
	testbed.Must(s.t, s.keyboard([]byte(keys)))
}

func withTerminals(t *testing.T) (person, *testbed.Portal) {
	t.Helper()
	t.Parallel()
	p := person{testbed.Local(t).WithTerminals(), t}
	return p, p.Serve()
}

func newTerminal(t *testing.T, portal *testbed.Portal, body string) api.Terminal {
	t.Helper()
	return expect[api.Terminal](t, http.StatusCreated, portal.API("POST", "/terminals", body))
}

// dialSocket returns nil and the status if the server refuses.
func dialSocket(t *testing.T, address string, options websocket.DialOptions) (*websocket.Conn, int) {
	t.Helper()
	conn, response, err := websocket.Dial(t.Context(), address, &options) //nolint:bodyclose // Dial owns it
	if response == nil {
		t.Fatal(err)
	}
	if conn != nil {
		conn.SetReadLimit(-1)
		t.Cleanup(func() { _ = conn.CloseNow() })
	}
	return conn, response.StatusCode
}

func withBearer(token string) websocket.DialOptions {
	return websocket.DialOptions{HTTPHeader: http.Header{"Authorization": {"Bearer " + token}}}
}

// watchSocket shows all of a WebSocket's messages, the JSON ones too.
func watchSocket(t *testing.T, address string, options websocket.DialOptions) *screen {
	t.Helper()
	conn, status := dialSocket(t, address, options)
	if conn == nil {
		t.Fatalf("%s gave %d", address, status)
	}
	s := &screen{t: t, ended: make(chan error, 1), keyboard: func(keys []byte) error { return conn.Write(t.Context(), websocket.MessageBinary, keys) }}
	go func() {
		for {
			_, data, err := conn.Read(context.Background())
			if _, _ = s.Write(data); err != nil {
				s.ended <- err
				return
			}
		}
	}()
	return s
}

func socketURL(portal *testbed.Portal, name string) string {
	return portal.URL + "/api/v1/terminals/" + name + "/socket"
}

func watchTerminal(t *testing.T, portal *testbed.Portal, name string) *screen {
	t.Helper()
	return watchSocket(t, socketURL(portal, name), withBearer(portal.Token()))
}

// onPty runs portico as over SSH, and returns what resizes its window too.
func (p person) onPty(args ...string) (*screen, func(cols, rows uint16)) {
	p.t.Helper()
	cmd := p.Command(testbed.Binary(p.t), args...)
	master, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 100, Rows: 30})
	testbed.Must(p.t, err)
	s := &screen{t: p.t, ended: make(chan error, 1), keyboard: func(keys []byte) error {
		_, err := master.Write(keys)
		return err
	}}
	go func() {
		_, _ = io.Copy(s, master)
		s.ended <- cmd.Wait()
	}()
	p.t.Cleanup(func() { _, _ = cmd.Process.Kill(), master.Close() })
	return s, func(cols, rows uint16) { testbed.Must(p.t, pty.Setsize(master, &pty.Winsize{Cols: cols, Rows: rows})) }
}
