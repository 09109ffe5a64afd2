package terminal

import (
	"bytes"
	"strings"
)

const (
	enq, bel, can, sub, esc, del = 0x05, 0x07, 0x18, 0x1a, 0x1b, 0x7f

	// In UTF-8 this byte starts U+0080 to U+00BF, of which the first 32 are the C1 controls.
	c1Lead = 0xc2

	maxSequence = 128 << 10
)

type scanState int

const (
	inText scanState = iota
	inEscape
	inCSI
	inString    // OSC, DCS and their kin
	inStringEnd // after an ESC in one
)

// A scanner splits output into text and whole control sequences, however it
// arrives. It drops sequences that are broken off or too long, so a stream that
// is cut or thinned between its tokens never forms a new sequence.
type scanner struct {
	state    scanState
	sequence []byte
	lead     bool // a c1Lead waits for its second byte
}

// scan calls emit with tokens that are valid during the call. BEL and ENQ count as
// sequences, and a C1 control is given in its ESC form.
func (s *scanner) scan(output []byte, emit func(token []byte, sequence bool)) {
	for len(output) > 0 {
		if s.lead {
			switch b := output[0]; {
			case b < 0x80 || b > 0xbf: // kept, the lead could join a later byte once the stream is thinned
				s.split([]byte("\ufffd"), emit)
			case b < 0xa0:
				s.split([]byte{esc, b - 0x40}, emit)
				output = output[1:]
			default:
				s.split([]byte{c1Lead, b}, emit)
				output = output[1:]
			}
		}
		var before []byte
		before, output, s.lead = bytes.Cut(output, []byte{c1Lead})
		s.split(before, emit)
	}
}

// split is scan for output without C1 controls.
func (s *scanner) split(output []byte, emit func([]byte, bool)) {
	for len(output) > 0 {
		n := 0
		for s.state == inText && n < len(output) && output[n] != esc && output[n] != bel && output[n] != enq {
			n++
		}
		if n > 0 {
			emit(output[:n], false)
		} else {
			s.step(output[:1], emit)
		}
		output = output[max(n, 1):]
	}
}

func (s *scanner) step(one []byte, emit func([]byte, bool)) {
	b := one[0]
	add := func(more ...byte) {
		if len(s.sequence) <= maxSequence {
			s.sequence = append(s.sequence, more...)
		}
	}
	finish := func(last ...byte) {
		if add(last...); len(s.sequence) <= maxSequence {
			emit(s.sequence, true)
		}
		s.state = inText
	}
	switch {
	case s.state == inStringEnd:
		// Any ESC ends a string. One that is not its terminator also starts a sequence.
		if finish(esc, '\\'); b != '\\' {
			s.step([]byte{esc}, emit)
			s.step(one, emit)
		}
	case b == can || b == sub:
		s.state = inText
	case s.state == inString && b == esc:
		s.state = inStringEnd
	case s.state == inString && b == bel && s.sequence[1] == ']':
		finish(b)
	case s.state == inString:
		add(b)
	case b == esc:
		s.state, s.sequence = inEscape, append(s.sequence[:0], esc)
	case b < ' ': // acts at once, also inside a sequence
		emit(one, b == bel || b == enq)
	case b == del:
	case b > del:
		s.state = inText
		emit(one, false)
	case s.state == inEscape && len(s.sequence) == 1 && b == '[':
		s.state = inCSI
		add(b)
	case s.state == inEscape && len(s.sequence) == 1 && strings.IndexByte("]PX^_", b) >= 0:
		s.state = inString
		add(b)
	case s.state == inEscape && b >= '0' || b >= '@':
		finish(b)
	default:
		add(b)
	}
}

// splitCSI gives "?1049" and 'h' for ESC [ ? 1049 h, and 0 for what is no CSI sequence.
func splitCSI(sequence []byte) (body []byte, final byte) {
	if len(sequence) < 3 || sequence[1] != '[' {
		return nil, 0
	}
	return sequence[2 : len(sequence)-1], sequence[len(sequence)-1]
}

const reportFocus = "\x1b[?1004h"

// fleeting reports whether a sequence is for one screen, and for now: it makes a
// terminal type an answer, ring or set the clipboard. Shown again later, or on a
// second screen, its answer would be typed into whatever runs then.
func fleeting(sequence []byte) bool {
	starts := func(b []byte, prefixes ...string) bool {
		for _, prefix := range prefixes {
			if bytes.HasPrefix(b, []byte(prefix)) {
				return true
			}
		}
		return false
	}
	switch body, final := splitCSI(sequence); final {
	case 0:
		return len(sequence) == 1 || starts(sequence, "\x1bZ", "\x1bP$q", "\x1bP+q", "\x1b]52;", "\x1b_G") ||
			sequence[1] == ']' && !starts(sequence, "\x1b]0;", "\x1b]2;", "\x1b]8;") && bytes.Contains(sequence, []byte(";?"))
	case 'c', 'x': // attributes and parameters
		return !bytes.ContainsAny(body, "$*")
	case 'n': // status and the cursor's place
		return !starts(body, ">")
	case 'p': // a mode's state
		return bytes.HasSuffix(body, []byte("$"))
	case 'q': // the version
		return starts(body, ">")
	case 't': // the window, but for its stack of titles
		return !starts(body, "22", "23")
	case 'u', 'm', 'S': // the keyboard and graphics
		return starts(body, "?")
	case 'h': // these modes report as soon as they are set
		return string(sequence) == reportFocus || string(body) == "?2048"
	}
	return false
}

// plainText is output without its control sequences and characters, but for tabs and newlines.
func plainText(output []byte) (plain []byte) {
	new(scanner).scan(output, func(token []byte, sequence bool) {
		for _, b := range token {
			if !sequence && (b >= ' ' && b != del || b == '\n' || b == '\t') {
				plain = append(plain, b)
			}
		}
	})
	return plain
}
