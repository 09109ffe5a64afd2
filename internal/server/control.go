package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"portico/internal/problem"
	"portico/internal/state"
)

// Links are two one-time sign-in links to a running portal.
type Links struct {
	Printed string `json:"printed"`
	// Browser works only from this user's own processes, as it is passed on a command line.
	Browser string `json:"browser"`
	Port    uint16 `json:"port"`
}

// listenControl opens the socket that gives Links to whoever connects. Only the
// owner can, as it lies in their private folder. Sockets sort by their age.
func listenControl(ctx context.Context, dir state.Dir) (net.Listener, error) {
	path := filepath.Join(string(dir), fmt.Sprintf("serve-%d.sock", time.Now().UnixNano()))
	l, err := new(net.ListenConfig).Listen(ctx, "unix", path)
	if err == nil {
		err = os.Chmod(path, 0o600)
	}
	if err != nil {
		return nil, problem.File("create", path, err)
	}
	return l, nil
}

func (s *Server) serveControl() {
	for {
		conn, err := s.control.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(time.Second)
			continue
		}
		_ = json.NewEncoder(conn).Encode(s.Links()) // the asker reports a short answer
		_ = conn.Close()
	}
}

// NotRunning is the code of the problem that RunningLinks gives when no portal runs.
const NotRunning = "not_running"

// RunningLinks asks the user's newest portal on this host for links.
func (a *App) RunningLinks(ctx context.Context) (links Links, err error) {
	dir, err := a.State.Runtime()
	if err != nil {
		return links, err
	}
	sockets, _ := filepath.Glob(filepath.Join(string(dir), "serve-*.sock"))
	for _, path := range slices.Backward(sockets) {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
		if errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(path) // its server was killed
		}
		if err != nil {
			continue
		}
		_ = conn.SetDeadline(time.Now().Add(3 * time.Second))
		err = json.NewDecoder(conn).Decode(&links)
		_ = conn.Close()
		if err == nil {
			return links, nil
		}
	}
	return links, problem.New(problem.Unavailable, NotRunning, "No Portico of yours is running on this machine.").Then("Start one with `portico serve`.")
}
