package terminal

import (
	"bytes"
	"slices"
	"sync"
	"time"
)

const (
	// window is how much output may be on its way to a screen. It is what is
	// still drawn after Ctrl+C.
	window = 64 << 10
	// A viewer that shows nothing for this long no longer holds the program back.
	stallAfter = time.Second
	// A question that a screen has not got by then has been given up on.
	fleetingLife = 3 * time.Second
	maxFleeting  = 512 // for one viewer, and at most maxSequence bytes
	maxViewers   = 32

	gapNotice  = "\r\n\x1b[2m[some output was skipped]\x1b[m\r\n"
	dropNotice = "\r\n\x1b[2m[input was dropped: the program has 8 MB that it has not read; Ctrl+C drops that too]\x1b[m\r\n"
)

// A device is the pty, as the hub needs it. No method waits.
type device interface {
	resize(Size)
	// redraw makes a full-screen program draw everything again.
	redraw(alternate bool)
	answer(input string)
}

// A hub passes one program's output to its viewers. They share one history and
// each has only a place in it, so a slow one costs no memory and delays no other.
// The program runs at the pace of the fastest.
type hub struct {
	device device

	mu      sync.Mutex
	changed *sync.Cond
	scanner scanner
	history history
	seats   []*seat // the last one leads: it sets the size and answers questions
	size    Size
	unpaced bool // the program has ended, and its last output is being read
	ending  *Ending
	used    bool // somebody has looked or typed
}

// A seat is one viewer's place.
type seat struct {
	sent, shown uint64
	skipTo      uint64    // output before this is passed over
	heard       time.Time // when it last showed something, or began to owe that
	modes       modes     // of its screen, at sent
	room, told  Size
	fleeting    []moment
	reset       bool // its screen holds output that cannot be continued
	redraw      bool // it has not seen all that the program drew
	left        bool
}

// A moment is a fleeting sequence, and where in the output it came.
type moment struct {
	offset   uint64
	sequence []byte
	at       time.Time
}

func newHub(d device, size Size) *hub {
	h := &hub{device: d, size: size}
	h.changed = sync.NewCond(&h.mu)
	return h
}

// change runs f under the lock, and wakes all who wait.
func (h *hub) change(f func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f()
	h.changed.Broadcast()
}

// publish takes the program's output.
func (h *hub) publish(output []byte) {
	h.change(func() {
		for _, s := range h.seats {
			if s.shown == h.history.end {
				s.heard = time.Now()
			}
		}
		h.scanner.scan(output, func(token []byte, sequence bool) {
			if !sequence || !fleeting(token) {
				h.history.add(token, sequence)
				return
			}
			h.history.modes.follow(token)
			if len(h.seats) > 0 {
				h.seats[len(h.seats)-1].pass(h.history.end, token)
			} else if body, final := splitCSI(token); final == 'c' && len(bytes.Trim(body, "0")) == 0 {
				h.device.answer("\x1b[?1;2c") // some shells wait for this before their first prompt
			}
		})
	})
}

func (s *seat) pass(offset uint64, sequence []byte) {
	size := len(sequence)
	for _, m := range s.fleeting {
		size += len(m.sequence)
	}
	if len(s.fleeting) < maxFleeting && size <= maxSequence {
		s.fleeting = append(s.fleeting, moment{offset, bytes.Clone(sequence), time.Now()})
	}
}

// tell shows a notice to one viewer, and keeps it out of the history.
func (h *hub) tell(s *seat, notice string) {
	h.change(func() { s.pass(h.history.end, []byte(notice)) })
}

// pace waits while every viewer that makes progress is a window behind.
func (h *hub) pace() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for !h.unpaced {
		var patience time.Duration
		for _, s := range h.seats {
			left := stallAfter - time.Since(s.heard)
			if left > 0 && h.history.end-s.shown < window {
				return
			}
			patience = max(patience, left)
		}
		if patience <= 0 {
			return
		}
		timer := time.AfterFunc(patience, func() { h.change(func() {}) })
		h.changed.Wait()
		timer.Stop()
	}
}

func (h *hub) wasUsed() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.used
}

// join returns nil if there are too many viewers.
func (h *hub) join(view View) (s *seat) {
	h.change(func() {
		if len(h.seats) >= maxViewers {
			return
		}
		s = &seat{heard: time.Now(), redraw: true}
		if view.Offset > 0 && h.history.holds(view.Offset) {
			s.sent, s.shown, s.modes, s.redraw = view.Offset, view.Offset, h.history.modes, false
		} else {
			s.reset = view.Offset > 0
		}
		if h.history.modes.focus {
			s.pass(h.history.end, []byte(reportFocus))
		}
		h.seats, h.used = append(h.seats, s), true
		h.lead(s, view.Size)
	})
	return s
}

// lead makes s the viewer that the user is at.
func (h *hub) lead(s *seat, room Size) {
	if room.usable() {
		s.room = room
	}
	if i := slices.Index(h.seats, s); i >= 0 {
		h.seats = append(slices.Delete(h.seats, i, i+1), s)
	}
	if s.room.usable() && s.room != h.size {
		h.size = s.room
		h.device.resize(h.size)
	}
}

func (h *hub) leave(s *seat) {
	h.change(func() {
		s.left = true
		if h.seats = slices.DeleteFunc(h.seats, func(other *seat) bool { return other == s }); len(h.seats) > 0 {
			h.lead(h.seats[len(h.seats)-1], Size{})
		}
	})
}

func (h *hub) resized(s *seat, room Size) { h.change(func() { s.told = Size{}; h.lead(s, room) }) }

// typed notes input. After Ctrl+C, a viewer that is far behind skips to the end.
func (h *hub) typed(s *seat, interrupt bool) {
	h.change(func() {
		h.lead(s, Size{})
		if interrupt && h.history.end-s.sent > 4*window {
			s.skipTo = h.history.after(h.history.end - blockSize).offset
		}
	})
}

func (h *hub) shown(s *seat, offset uint64) {
	h.change(func() {
		if offset > s.shown && offset <= s.sent {
			s.shown, s.heard = offset, time.Now()
		}
	})
}

// next waits for what s is to be sent. It returns false once s has left.
func (h *hub) next(s *seat) (Event, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for ; !s.left; h.changed.Wait() {
		if s.told != h.size {
			s.told = h.size
			return Event{Size: new(h.size)}, true
		}
		// At the end nothing is held back, as nothing can follow.
		if s.sent-s.shown < window || h.ending != nil {
			if output := h.take(s); len(output) > 0 {
				return Event{Output: output, Offset: s.sent}, true
			}
		}
		if h.ending != nil {
			return Event{Ending: h.ending}, true
		}
		if s.redraw && s.sent == h.history.end {
			if s.redraw = false; s.sent > 0 {
				h.device.redraw(h.history.modes.alternate())
			}
		}
	}
	return Event{}, false
}

// take moves s to the end of its next block, and returns what its screen needs to get there.
func (h *hub) take(s *seat) (output []byte) {
	if s.reset {
		output, s.reset = []byte("\x1bc"), false
	}
	var data []byte
	if b := h.history.after(max(s.sent, s.skipTo)); b != nil {
		if b.offset > s.sent {
			if output = append(output, b.before.since(s.modes)...); !b.before.alternate() {
				output = append(output, gapNotice...)
			}
			s.sent, s.redraw = b.offset, true
		}
		data, s.modes = b.data[s.sent-b.offset:], b.after
	}
	for len(s.fleeting) > 0 && s.fleeting[0].offset <= s.sent+uint64(len(data)) {
		m := s.fleeting[0]
		if s.fleeting = s.fleeting[1:]; m.offset >= s.sent && (time.Since(m.at) < fleetingLife || string(m.sequence) == reportFocus && h.history.modes.focus) {
			n := m.offset - s.sent
			output, data, s.sent = append(append(output, data[:n]...), m.sequence...), data[n:], m.offset
		}
	}
	s.sent += uint64(len(data))
	if output == nil {
		return data
	}
	return append(output, data...)
}
