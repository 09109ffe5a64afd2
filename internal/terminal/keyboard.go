package terminal

import (
	"io"
	"sync"
	"time"
)

const (
	maxWaitingInput = 8 << 20
	keyboardChunk   = 1 << 10
	roomPatience    = 2 * time.Second
)

// A keyboard holds input until the program reads it. So a viewer that pastes
// can go on saying what it has shown, on which the program may be waiting.
type keyboard struct {
	mu      sync.Mutex
	changed *sync.Cond
	waiting []byte
	jammed  bool // the last put found no room
}

func newKeyboard(program io.Writer) *keyboard {
	k := &keyboard{}
	k.changed = sync.NewCond(&k.mu)
	go func() {
		for {
			_, _ = program.Write(k.next()) // it fails only when the terminal has ended
		}
	}()
	return k
}

func (k *keyboard) next() (chunk []byte) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for len(k.waiting) == 0 {
		k.changed.Wait()
	}
	n := min(len(k.waiting), keyboardChunk)
	if chunk, k.waiting = k.waiting[:n], k.waiting[n:]; len(k.waiting) == 0 {
		k.waiting = nil
	}
	k.changed.Broadcast()
	return chunk
}

// put waits a while for room, and reports whether it took the input. Once it
// has waited in vain it waits no more, until there has been room again.
func (k *keyboard) put(input []byte) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.waiting) >= maxWaitingInput && !k.jammed {
		late := false
		timer := time.AfterFunc(roomPatience, func() {
			k.mu.Lock()
			defer k.mu.Unlock()
			late = true
			k.changed.Broadcast()
		})
		defer timer.Stop()
		for len(k.waiting) >= maxWaitingInput && !late {
			k.changed.Wait()
		}
	}
	if k.jammed = len(k.waiting) >= maxWaitingInput; k.jammed {
		return false
	}
	k.waiting = append(k.waiting, input...)
	k.changed.Broadcast()
	return true
}

// offer is put, but gives up at once if there is no room.
func (k *keyboard) offer(input []byte) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.waiting) >= maxWaitingInput {
		return false
	}
	k.waiting = append(k.waiting, input...)
	k.changed.Broadcast()
	return true
}

// discard drops what waits, and reports whether anything did.
func (k *keyboard) discard() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	waited := len(k.waiting) > 0
	k.waiting = nil
	k.changed.Broadcast()
	return waited
}
