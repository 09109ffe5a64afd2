package terminal

import (
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"portico/internal/problem"
	"portico/internal/state"
)

// HolderCommand is the hidden command that runs Hold.
const HolderCommand = "__hold"

const (
	hangUpPatience = 2 * time.Second // for the shell to end, before it is killed
	drainPatience  = time.Second     // for the last output to be read, and again for it to be sent
	// A shell that ends this soon, unseen, is kept this long: it may have said why.
	lingerFor = 30 * time.Second
	// How often a holder checks that its socket is still there.
	tendEvery = 5 * time.Second
)

type holder struct {
	plan
	console  *console
	hub      *hub
	listener net.Listener
	records  store
	serving  atomic.Int32 // connections
}

// Hold keeps one terminal until its shell ends, or until SIGTERM.
func Hold(args []string) error {
	h := &holder{}
	if len(args) != 1 || gob.NewDecoder(os.Stdin).Decode(&h.plan) != nil {
		return problem.New(problem.Malformed, "internal_command", "Only Portico runs `%s`.", HolderCommand).Then("Use `portico terminal new` to start a terminal.")
	}
	dropInheritedFiles()
	// A signal that is caught here has its usual effect in the shell, even if the server ignored it.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGPIPE, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()

	var refusal problem.Error
	err := h.start(ctx)
	if err != nil {
		refusal = *problem.From(err)
		refusal.What, refusal.Err = strings.TrimSpace(refusal.What+" "+refusal.Details()), nil
	}
	_ = json.NewEncoder(os.Stdout).Encode(refusal) // the terminal goes on if its maker has gone
	records := h.records
	if err == nil {
		h.run(ctx)
	}
	if records != (store{}) {
		_ = records.remove(h.Terminal.ID) // or else the next list does
	}
	return err
}

// dropInheritedFiles closes what the caller's shell left open, such as a pipe
// whose reader waits for its end. Go's own files are all close-on-exec.
func dropInheritedFiles() {
	paths, _ := filepath.Glob("/proc/self/fd/*")
	for _, path := range paths {
		if fd, _ := strconv.Atoi(filepath.Base(path)); fd > syscall.Stderr {
			if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags == 0 {
				_ = syscall.Close(fd)
			}
		}
	}
}

func (h *holder) start(ctx context.Context) (err error) {
	if h.console, err = openConsole(h.plan); err != nil {
		return err
	}
	h.hub, h.Env, h.Terminal.Holder = newHub(h.console, firstSize), nil, os.Getpid()
	if err := h.listen(ctx); err != nil {
		return err
	}
	return h.records.write(h.Terminal)
}

func (h *holder) listen(ctx context.Context) error {
	records, err := openStore(h.State)
	if err != nil {
		return err
	}
	path := records.socket(h.Terminal.ID)
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", path)
	if err == nil {
		err = os.Chmod(path, 0o600) // until now, its folder has kept others out
	}
	if err != nil {
		return problem.File("create", path, err)
	}
	if old, ok := h.listener.(*net.UnixListener); ok {
		old.SetUnlinkOnClose(false)
		_ = old.Close()
	}
	h.listener, h.records = listener, records
	go func() {
		for {
			if conn, err := listener.Accept(); err == nil {
				go h.serve(newWire(conn))
			} else if errors.Is(err, net.ErrClosed) {
				return
			} else {
				time.Sleep(100 * time.Millisecond) // out of files, for now
			}
		}
	}()
	return nil
}

func (h *holder) run(ctx context.Context) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	go h.tend(ctx, hangUp)
	drained, exited := make(chan struct{}), make(chan int, 1)
	go func() {
		defer close(drained)
		for buffer := make([]byte, blockSize); ; h.hub.pace() {
			n, err := h.console.master.Read(buffer)
			if h.hub.publish(buffer[:n]); err != nil {
				return
			}
		}
	}()
	go func() { exited <- h.console.wait() }()

	var ending Ending
	select {
	case ending.Status = <-exited:
		h.hub.change(func() { h.hub.unpaced = true })
		_ = h.console.slave.Close()
		select {
		case <-drained:
		case <-time.After(drainPatience): // a program in the background still has the pty
		}
		_ = h.console.master.Close()
	case <-ctx.Done():
		_ = h.console.master.Close() // the kernel sends SIGHUP
		kill := time.AfterFunc(hangUpPatience, func() { _ = h.console.program.Process.Kill() })
		ending = Ending{Status: <-exited, Closed: true}
		kill.Stop()
	}
	h.hub.change(func() { h.hub.ending = &ending })
	await(ctx, lingerFor-time.Since(h.Terminal.CreatedAt), h.hub.wasUsed)
	await(context.WithoutCancel(ctx), drainPatience, func() bool { return h.serving.Load() == 0 })
}

// tend keeps the holder's binary from being pruned, and makes its socket again
// if /tmp is cleaned. If the record has gone too, nobody can find it any more.
func (h *holder) tend(ctx context.Context, hangUp func()) {
	renewed := time.Now()
	for range time.Tick(tendEvery) {
		if absent(h.records.socket(h.Terminal.ID)) {
			if h.records.lacks(h.Terminal.ID) {
				hangUp()
				return
			}
			_ = h.listen(ctx) // or at the next tick
		}
		if time.Since(renewed) > state.ExecutableLease/24 {
			_, _ = h.State.Executable()
			renewed = time.Now()
		}
	}
}
