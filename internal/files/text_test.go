package files

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"portico/internal/problem"
)

// textFile writes one file in the home of a new service, and returns its path.
func textFile(t *testing.T, name, content string) (*Service, string) {
	t.Helper()
	s := New(Options{Home: t.TempDir()})
	if err := os.WriteFile(s.Abs(name), []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return s, s.Abs(name)
}

func TestAnEditKeepsTheFormat(t *testing.T) {
	for _, c := range []struct {
		name, file, shown, edited, want string
		format                          TextFormat
	}{
		{"empty", "", "", "é\n", "é\n", TextFormat{UTF8, LF}},
		{"no last newline", "a\nb", "a\nb", "a\nc", "a\nc", TextFormat{UTF8, LF}},
		{"from a form", "a\n", "a\n", "a\r\nb\r\n", "a\nb\n", TextFormat{UTF8, LF}},
		{"Notepad", "\xef\xbb\xbfa\r\n", "a\n", "a\nb\n", "\xef\xbb\xbfa\r\nb\r\n", TextFormat{UTF8Marked, CRLF}},
		{"old Mac", "a\r", "a\n", "a\nb\n", "a\rb\r", TextFormat{UTF8, CR}},
		{"PowerShell", "\xff\xfea\x00\r\x00\n\x00", "a\n", "😀\n", "\xff\xfe\x3d\xd8\x00\xde\r\x00\n\x00", TextFormat{UTF16LE, CRLF}},
		{"big-endian", "\xfe\xff\x00a", "a", "é", "\xfe\xff\x00\xe9", TextFormat{UTF16BE, LF}},
		{"single bytes", "caf\xe9 \x81", "café \u0081", "€ café \u0081", "\x80 caf\xe9 \x81", TextFormat{SingleBytes, LF}},
		{"mixed, changed", "a\nb\r\nc\rd\n", "a\nb\nc\nd\n", "A\nB\nc\nD\n", "A\nB\r\nc\rD\n", TextFormat{UTF8, Mixed}},
		{"mixed, moved", "a\nb\r\nc\r", "a\nb\nc\n", "new\nc\nb\na\n", "new\nc\rb\r\na\n", TextFormat{UTF8, Mixed}},
		{"mixed, emptied", "a\rb\nc", "a\nb\nc", "a\n\nc", "a\r\rc", TextFormat{UTF8, Mixed}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, path := textFile(t, "f", c.file)
			read, err := s.ReadText(path)
			if err != nil || read.Body != c.shown || read.TextFormat != c.format {
				t.Fatalf("read %+v, %v; want %q as %v", read, err, c.shown, c.format)
			}
			read.Body = c.edited
			_, err = s.SaveText(read)
			if got, _ := os.ReadFile(path); err != nil || string(got) != c.want {
				t.Errorf("saved %q, %v; want %q", got, err, c.want)
			}
		})
	}
}

// checkTextRoundTrip saves data unchanged, and then with another text.
func checkTextRoundTrip(t *testing.T, data []byte, edited string) {
	old, encoding, _ := decodeText(data)
	format := TextFormat{encoding, lineEndsOf(old)}
	if back, err := format.encode(toLF.Replace(old), old); err != nil || string(back) != string(data) {
		t.Fatalf("%q came back as %q, %v", data, back, err)
	}
	saved, err := format.encode(edited, old)
	if err != nil {
		if encoding != SingleBytes && utf8.ValidString(edited) {
			t.Fatalf("%q cannot be saved as %v: %v", edited, format, err)
		}
	} else if got := encoding.decode(saved[len(marks[encoding]):]); toLF.Replace(got) != toLF.Replace(edited) {
		t.Fatalf("%q over %q was saved as %q", edited, data, got)
	}
}

func joinedFrom(pieces ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOf(rapid.SampledFrom(pieces)), func(s []string) string { return strings.Join(s, "") })
}

func TestSavingUnchangedTextGivesTheSameBytes(t *testing.T) {
	lines := joinedFrom("a", "b", "é", "😀", "\ufeff", "\r", "\n", "\r\n")
	files := rapid.OneOf(lines, joinedFrom("\xff\xfe", "\xfe\xff", "\xef\xbb\xbf", "\x00", "\xd8", "\xdc", "\x81", "a", "\r", "\n"))
	encodings := []Encoding{UTF8, UTF8Marked, UTF16LE, UTF16BE}
	for seed := range 2000 {
		content, edited := files.Example(seed), lines.Example(-seed)
		data, _ := encodings[seed%len(encodings)].encode(content)
		checkTextRoundTrip(t, data, edited)
		checkTextRoundTrip(t, []byte(content), edited)
		checkTextRoundTrip(t, rapid.SliceOf(rapid.Byte()).Example(seed), "a\n")
	}
}

func FuzzText(f *testing.F) {
	f.Add([]byte("a\r\nb\n\rc"), "b\n\na\n")
	f.Add([]byte("\xff\xfea\x00\x00\xd8"), "€")
	f.Fuzz(func(t *testing.T, data []byte, edited string) { checkTextRoundTrip(t, data, edited) })
}

func TestSaveTextOverwritesOnlyTheVersionItWasShown(t *testing.T) {
	s, path := textFile(t, "f", "caf\xe9")
	mine, _ := s.ReadText(path)
	refused := func(code, left string) string {
		t.Helper()
		version, err := s.SaveText(mine)
		if got, _ := os.ReadFile(path); !problem.Is(err, code) || string(got) != left {
			t.Fatalf("got %v and %q, want %s and %q", err, got, code, left)
		}
		return version
	}
	mine.Body = "a\nλ"
	refused(Unencodable, "caf\xe9")
	mine.Encoding = UTF8
	for _, theirs := range []string{"second", "third"} {
		_ = os.WriteFile(path, []byte(theirs), 0o644)
		mine.Version = refused(Changed, theirs)
	}
	_ = os.Remove(path)
	mine.Version = refused(Changed, "")
	_ = os.WriteFile(path, []byte("back"), 0o644)
	current := refused(Changed, "back")
	mine.Version = ""
	refused("no_version", "back")
	mine.Version = current
	if _, err := s.SaveText(mine); err != nil {
		t.Error(err)
	}
}

func TestReadTextRefusesWhatCannotBeEdited(t *testing.T) {
	full := strings.Repeat("x", int(MaxText))
	for content, code := range map[string]string{full + "x": TooLarge, "\x7fELF\x00": NotText, "\x89\x01\x02\x03": NotText, full: "", "\x1b[1mlog\b\n": ""} {
		s, path := textFile(t, "f", content)
		if _, err := s.ReadText(path); code == "" && err != nil || code != "" && !problem.Is(err, code) {
			t.Errorf("%.20q: got %v, want %q", content, err, code)
		}
	}
}

func TestPartsCoverAFileWithWholeCharacters(t *testing.T) {
	for _, line := range []string{"a😀é", "a😀é of a line\r\n"} {
		for _, e := range []Encoding{UTF8, UTF8Marked, UTF16LE, UTF16BE} {
			body := strings.Repeat(line, 4*textPartSize/len(line))
			data, _ := e.encode(body)
			s, path := textFile(t, "f", string(data))
			c, err := s.Open(path)
			if err != nil || !c.LooksLikeText() {
				t.Fatalf("%s is not text: %v", e, err)
			}
			defer c.Close()
			for _, forText := range []bool{true, false} {
				var all []byte
				var shown string
				last, _ := c.Part(1<<62, forText)
				for number := range last.Number {
					p, err := c.Part(number+1, forText)
					if err != nil || p.Start != int64(len(all)) || forText && !utf8.ValidString(p.Text()) {
						t.Fatalf("%s: part %d starts at %d after %d bytes, or splits a character: %v", e, p.Number, p.Start, len(all), err)
					}
					all, shown = append(all, p.Data...), shown+p.Text()
				}
				if string(all) != string(data) || forText && shown != toLF.Replace(body) {
					t.Errorf("%s: the parts of %q differ from the file", e, line)
				}
			}
		}
	}
}

func TestOpenBelowStaysInItsFolder(t *testing.T) {
	s, outside := textFile(t, "outside.png", "x")
	dir := s.Abs("report")
	_ = os.MkdirAll(filepath.Join(dir, "figures"), 0o755)
	_ = os.WriteFile(filepath.Join(dir, "figures", "a.png"), nil, 0o644)
	_ = os.Symlink(outside, filepath.Join(dir, "link.png"))
	_ = os.Symlink("..", filepath.Join(dir, "up"))
	for name, want := range map[string]bool{"figures/a.png": true, "../outside.png": false, outside: false, "link.png": false, "up/outside.png": false} {
		c, err := s.OpenBelow(dir, name)
		if (err == nil) != want {
			t.Errorf("%s: %v", name, err)
		}
		if err == nil {
			_ = c.Close()
		}
	}
}
