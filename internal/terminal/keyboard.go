package terminal

import (
	"io"
	"sync"
)

const (
	maxWaitingInput = 8 << 20
	keyboardChunk   = 1 << 10
)

// A keyboard holds input until the program reads it. So a viewer that pastes
// can go on saying what it has shown, on which the program may be waiting.
type keyboard struct {
	mu      sync.Mutex
	changed *sync.Cond
	waiting []byte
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

// put waits for room.
func (k *keyboard) put(input []byte) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for len(k.waiting) >= maxWaitingInput {
		k.changed.Wait()
	}
	k.waiting = append(k.waiting, input...)
	k.changed.Broadcast()
}

// offer is put, but gives up if there is no room.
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
