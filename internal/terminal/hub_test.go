package terminal

import (
	"bytes"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line still wins
	m.Run()
}

// notes is a device that remembers what it was asked.
type notes []string

func (n *notes) resize(s Size)       { *n = append(*n, fmt.Sprint(s)) }
func (n *notes) redraw(bool)         { *n = append(*n, "redraw") }
func (n *notes) answer(input string) { *n = append(*n, input) }

// drain shows a viewer all that it has not seen.
func drain(h *hub, s *seat) string {
	var screen []byte
	for output := h.take(s); len(output) > 0; output = h.take(s) {
		screen = append(screen, output...)
		h.shown(s, s.sent)
	}
	return string(screen)
}

func flood(h *hub, line string, size int) {
	chunk := bytes.Repeat([]byte(line), 4096/len(line))
	for range size / len(chunk) {
		h.publish(chunk)
	}
}

func modesOf(screen string) modes {
	var s Screen
	s.Follow([]byte(screen))
	return s.modes
}

var questions = []string{
	"\x1b[c", "\x1b[>0c", "\x1b[6n", "\x1b[?6n", "\x1b[?2026$p", "\x1b[>q", "\x1b[18t", "\x1b[?u", "\x1bZ", "\x05", "\a", reportFocus,
	"\x1b]11;?\a", "\x1b]4;1;?\x1b\\", "\x1b]52;c;aGk=\a", "\x1bP$qm\x1b\\", "\x1bP+q544e\x1b\\",
}

func TestQuestionsReachOnlyTheLeadingViewerAndAreNeverReplayed(t *testing.T) {
	for _, question := range questions {
		h := newHub(&notes{}, firstSize)
		typist, other := h.join(View{}), h.join(View{})
		h.typed(typist, false)
		for _, b := range []byte("a\x1b[1m" + question + "b") {
			h.publish([]byte{b})
		}
		h.publish([]byte("\x1b[?1004l"))
		const without = "a\x1b[1mb\x1b[?1004l"
		got := []string{drain(h, typist), drain(h, other), drain(h, h.join(View{}))}
		if want := []string{"a\x1b[1m" + question + "b\x1b[?1004l", without, without}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestC1ControlsCountAsTheirEscapeForms(t *testing.T) {
	for output, want := range map[string]string{
		"A\u009b6nB": "AB", "A\u009d11;?\u009cB": "AB", "£\u009b1m©": "£\x1b[1m©", "\xc2\x1b[6n\x9b6n": "\ufffd\x9b6n",
	} {
		h := newHub(&notes{}, firstSize)
		for _, b := range []byte(output) {
			h.publish([]byte{b})
		}
		if got := drain(h, h.join(View{})); got != want {
			t.Errorf("%q is replayed as %q, want %q", output, got, want)
		}
	}
	if got := string(plainText([]byte("A\u009b6nB£\n"))); got != "AB£\n" {
		t.Errorf("got %q", got)
	}
}

func TestHolderSaysWhatItIsWhenNobodyWatches(t *testing.T) {
	var device notes
	newHub(&device, firstSize).publish([]byte("\x1b[6n\x1b[0c"))
	if want := (notes{"\x1b[?1;2c"}); !slices.Equal(device, want) {
		t.Errorf("got %q, want %q", device, want)
	}
}

func TestLongFullScreenSessionKeepsItsModesAndTheScrollbackBeforeIt(t *testing.T) {
	h := newHub(&notes{}, firstSize)
	h.publish([]byte("before the editor\r\n\x1b[?1049h"))
	flood(h, "\x1b[Hframe", 4*blockSize)
	h.publish([]byte("\x1b[?1h\x1b=\x1b[?25l\x1b[?1002;1006h\x1b[?2004h\x1b[2;20r\x1b[5 q" + reportFocus))
	flood(h, "\x1b[Hframe", 3*historySize)
	screen := drain(h, h.join(View{}))
	if !strings.HasPrefix(screen, "before the editor") || len(screen) > historySize+2*blockSize {
		t.Errorf("got %d bytes that start with %.40q", len(screen), screen)
	}
	if got := modesOf(screen); got != h.history.modes || !got.alternate() || !got.focus {
		t.Errorf("got the modes %+v, want %+v", got, h.history.modes)
	}
}

func TestViewerGoesOnWhereItLeftOffOrStartsAgain(t *testing.T) {
	h := newHub(&notes{}, firstSize)
	h.publish([]byte("one two"))
	if got := drain(h, h.join(View{Offset: 4})); got != "two" {
		t.Errorf("got %q", got)
	}
	flood(h, "y\r\n", 2*historySize)
	for _, offset := range []uint64{4, 1 << 60} {
		if got := drain(h, h.join(View{Offset: offset})); !strings.HasPrefix(got, "\x1bc") || strings.Count(got, gapNotice) != 1 {
			t.Errorf("from %d got %.80q", offset, got)
		}
	}
}

func TestStalledViewerHoldsNothingAndCtrlCSkipsItsBacklog(t *testing.T) {
	h := newHub(&notes{}, firstSize)
	s := h.join(View{})
	flood(h, "y\x1b[6n\r\n", 8*historySize)
	h.pace() // returns, though the viewer shows nothing
	if h.history.size > historySize+2*blockSize || len(s.fleeting) > maxFleeting {
		t.Errorf("%d bytes and %d questions are kept", h.history.size, len(s.fleeting))
	}
	h.typed(s, true)
	if got := drain(h, s); len(got) > window || !strings.Contains(got, gapNotice) {
		t.Errorf("got %d bytes after Ctrl+C", len(got))
	}
}

func TestSizeFollowsTheViewerThatIsUsed(t *testing.T) {
	var device notes
	h := newHub(&device, firstSize)
	wide, narrow := h.join(View{Size: Size{200, 50}}), h.join(View{Size: Size{40, 20}})
	h.resized(narrow, Size{-1, 1 << 30})
	h.typed(wide, false)
	h.leave(wide)
	if want := (notes{"{200 50}", "{40 20}", "{200 50}", "{40 20}"}); !slices.Equal(device, want) {
		t.Errorf("got %q, want %q", device, want)
	}
}

func TestAnyModesCanBeReachedFromAnyOthers(t *testing.T) {
	settings := []string{"\x1b=", "\x1b>", "\x1b[4h", "\x1b[4l", "\x1b[3;9r", "\x1b[r", "\x1b[2 q", "\x1b[>4;2m", "\x1b[!p", "\x1bc", "\x1b[?47h"}
	for _, s := range switches {
		settings = append(settings, "\x1b[?"+s.number+"h", "\x1b[?"+s.number+"l")
	}
	stream := rapid.Map(rapid.SliceOf(rapid.SampledFrom(settings)), func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) {
		from, want := stream.Draw(t, "from"), modesOf(stream.Draw(t, "to"))
		if got := modesOf(from + string(want.since(modesOf(from)))); got != want {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}

// What is kept does not depend on how output arrives, and holds no question.
func FuzzHistory(f *testing.F) {
	for i, question := range questions {
		f.Add([]byte("é\x1b["+question+"c\x1b]0;title"+question+"\x1b(B\x1b[3\n1m\x18"), i)
	}
	f.Fuzz(func(t *testing.T, output []byte, cut int) {
		cut = int(uint(cut) % uint(len(output)+1))
		whole, split := newHub(&notes{}, firstSize), newHub(&notes{}, firstSize)
		whole.publish(output)
		split.publish(output[:cut])
		split.publish(output[cut:])
		kept := slices.Concat(whole.history.parts()...)
		if other := slices.Concat(split.history.parts()...); !bytes.Equal(kept, other) {
			t.Errorf("got %q and %q", kept, other)
		}
		var again []byte
		new(scanner).scan(kept, func(token []byte, sequence bool) {
			if !sequence || !fleeting(token) {
				again = append(again, token...)
			}
		})
		if !bytes.Equal(kept, again) {
			t.Errorf("%q holds a question or a broken sequence", kept)
		}
	})
}

func FuzzFrames(f *testing.F) {
	f.Add([]byte("I\x00\x00\x00\x02hi"))
	f.Add([]byte("I\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if kind, body, err := readFrame(bytes.NewReader(data)); err == nil && (byte(kind) != data[0] || !bytes.HasPrefix(data[5:], body)) {
			t.Errorf("got %q and %q", kind, body)
		}
	})
}

func FuzzTmuxList(f *testing.F) {
	f.Add("$3 2 0 1700000000 my  work\nnoise\n")
	f.Fuzz(func(t *testing.T, lines string) {
		for _, s := range parseTmux(lines) {
			if !strings.HasPrefix(s.id, "$") || !strings.Contains(lines, " "+s.Name) {
				t.Errorf("got %+v", s)
			}
		}
	})
}
