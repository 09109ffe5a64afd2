package terminal

import (
	"bytes"
	"fmt"
	"slices"
)

// switches are the private modes that are followed, with their state on a fresh screen.
var switches = [...]struct {
	number string
	fresh  bool
}{
	{"1049", false},                                                 // the alternate screen; first, as others apply to it
	{"1", false},                                                    // cursor keys
	{"7", true},                                                     // wrapping
	{"25", true},                                                    // a visible cursor
	{"9", false}, {"1000", false}, {"1002", false}, {"1003", false}, // what the mouse reports
	{"1005", false}, {"1006", false}, {"1015", false}, // and how
	{"2004", false}, // bracketed paste
}

// modes is what a program has set that outlasts its output. Zero is a fresh screen.
type modes struct {
	flipped               [len(switches)]bool
	keypad, insert, focus bool
	region, cursor, keys  string // the bodies of the sequences that set them
}

func (m *modes) alternate() bool { return m.flipped[0] }

func (m *modes) follow(sequence []byte) {
	body, final := splitCSI(sequence)
	switch {
	case string(sequence) == "\x1bc":
		*m = modes{}
	case string(sequence) == "\x1b=" || string(sequence) == "\x1b>":
		m.keypad = sequence[1] == '='
	case len(body) > 64:
	case final == 'p' && string(body) == "!": // a soft reset
		m.keypad, m.insert, m.region = false, false, ""
		clear(m.flipped[1:4])
	case (final == 'h' || final == 'l') && string(body) == "4":
		m.insert = final == 'h'
	case (final == 'h' || final == 'l') && bytes.HasPrefix(body, []byte("?")):
		for number := range bytes.SplitSeq(body[1:], []byte(";")) {
			m.set(string(number), final == 'h')
		}
	case final == 'r' && len(bytes.Trim(body, "0123456789;")) == 0:
		m.region = string(body)
	case final == 'q' && bytes.HasSuffix(body, []byte(" ")):
		m.cursor = string(body[:len(body)-1])
	case final == 'm' && bytes.HasPrefix(body, []byte(">4")): // how keys with modifiers are sent
		m.keys = string(body[2:])
	}
}

func (m *modes) set(number string, on bool) {
	switch number {
	case "47", "1047":
		number = "1049"
	case "1004":
		m.focus = on
	case "9", "1000", "1002", "1003": // these replace each other
		clear(m.flipped[4:8])
	}
	for i, s := range switches {
		if s.number == number {
			m.flipped[i] = on != s.fresh
		}
	}
}

// since gives the sequences that take a screen from old to m, with plain colours
// and letters. It never turns focus reports on, as that is fleeting.
func (m *modes) since(old modes) []byte {
	out := []byte("\x1b[m\x1b(B")
	change := func(differs bool, format string, args ...any) {
		if differs {
			out = fmt.Appendf(out, format, args...)
		}
	}
	letter := map[bool]string{true: "h", false: "l"}
	// Off comes first, since turning one mouse mode off ends them all.
	for _, on := range []bool{false, true} {
		for i, s := range switches {
			change(m.flipped[i] != old.flipped[i] && on == (m.flipped[i] != s.fresh), "\x1b[?%s%s", s.number, letter[on])
		}
	}
	change(m.keypad != old.keypad, "\x1b%s", map[bool]string{true: "=", false: ">"}[m.keypad])
	change(m.insert != old.insert, "\x1b[4%s", letter[m.insert])
	change(old.focus && !m.focus, "\x1b[?1004l")
	change(m.region != old.region, "\x1b7\x1b[%sr\x1b8", m.region) // setting it moves the cursor
	change(m.cursor != old.cursor, "\x1b[%s q", m.cursor)
	change(m.keys != old.keys, "\x1b[>4%sm", m.keys)
	return slices.Clip(out)
}

// A Screen follows what is written to a real terminal, in order to undo it.
type Screen struct {
	scanner scanner
	modes   modes
}

// Follow takes output that was written.
func (s *Screen) Follow(output []byte) {
	s.scanner.scan(output, func(token []byte, sequence bool) {
		if sequence {
			s.modes.follow(token)
		}
	})
}

// Undo gives the sequences that make the screen fit for a shell again.
func (s *Screen) Undo() []byte { return new(modes).since(s.modes) }
