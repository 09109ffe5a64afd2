package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/coder/websocket"
	"github.com/creack/pty"

	"portico/testbed"
)

// echo types at a shell's prompt, through the server's WebSocket and on a bare pty.
func echo(r *run) {
	const keys, limit = 3000, 5 * time.Millisecond
	user := testbed.Local(r).WithTerminals()
	portal := user.Serve()
	address := portal.URL + "/api/v1/terminals/" + user.Run("terminal", "new") + "/socket"
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	//nolint:bodyclose // Dial owns it
	conn, _, err := websocket.Dial(ctx, address, &websocket.DialOptions{HTTPHeader: http.Header{"Authorization": {"Bearer " + portal.Token()}}})
	testbed.Must(r, err)
	r.Cleanup(func() { _ = conn.CloseNow() })

	shell := user.Command("bash", "--login")
	bare, err := pty.StartWithSize(shell, &pty.Winsize{Cols: 80, Rows: 24})
	testbed.Must(r, err)
	r.Cleanup(func() { _, _, _ = shell.Process.Kill(), shell.Wait(), bare.Close() })

	terminals := []io.ReadWriter{outputOnly{ctx, conn}, bare}
	samples := make([][]time.Duration, len(terminals))
	for _, terminal := range terminals {
		awaitEcho(r, terminal, "", "ready$ ")
	}
	for i := range keys {
		// A key and Backspace take turns, so that the line stays short.
		key, want := "x", "x"
		if i%2 == 1 {
			key, want = "\x7f", "\b"
		}
		for j, terminal := range terminals {
			time.Sleep(time.Millisecond) // every process goes to sleep, as between real keys
			samples[j] = append(samples[j], timed(func() { awaitEcho(r, terminal, key, want) }))
		}
	}
	describe := func(took []time.Duration) string {
		slices.Sort(took)
		return fmt.Sprintf("%.2f ms (median %.2f)", took[keys*99/100].Seconds()*1000, took[keys/2].Seconds()*1000)
	}
	through, baseline := describe(samples[0]), describe(samples[1])
	r.report("Key to echo, 99th percentile", through, "bare pty "+baseline, ms(limit), samples[0][keys*99/100] < limit)
}

func awaitEcho(r *run, terminal io.ReadWriter, key, want string) {
	_, err := io.WriteString(terminal, key)
	testbed.Must(r, err)
	var seen []byte
	for buffer := make([]byte, 4096); !bytes.Contains(seen, []byte(want)); {
		n, err := terminal.Read(buffer)
		testbed.Must(r, err)
		seen = append(seen, buffer[:n]...)
	}
}

// outputOnly is a terminal's WebSocket without its JSON messages.
type outputOnly struct {
	ctx  context.Context
	conn *websocket.Conn
}

func (o outputOnly) Write(keys []byte) (int, error) {
	return len(keys), o.conn.Write(o.ctx, websocket.MessageBinary, keys)
}

func (o outputOnly) Read(buffer []byte) (int, error) {
	kind, data, err := o.conn.Read(o.ctx)
	if kind != websocket.MessageBinary {
		return 0, err
	}
	return copy(buffer, data), err
}
