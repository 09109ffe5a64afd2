package text_test

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"portico/internal/text"
)

func TestWording(t *testing.T) {
	for _, c := range [][2]string{
		{text.Encode("/a b/c+d%2F~_.-é\xff"), "/a%20b/c%2Bd%252F~_.-%C3%A9%FF"},
		{text.Line("a\nb\t\x1b[2J\xff\u202e\u2028é\"\ufffd"), `a\nb\t\x1b[2J\xff\u202e\u2028é"` + "\ufffd"},
		{text.Block("a\n\tb\r"), "a\n\tb\\r"},
		{text.Count(1, "core"), "1 core"},
		{text.Count(0, "core"), "0 cores"},
		{text.Count(1234567, "job"), "1,234,567 jobs"},
		{text.Number(-123), "-123"},
		{text.Number(-123456), "-123,456"},
		{text.List(nil, "and"), ""},
		{text.List([]string{"a"}, "and"), "a"},
		{text.List([]string{"a", "b", "c"}, "or"), "a, b or c"},
		{text.Nearest("MEMROY", []string{"cpus", "memory"}), "memory"},
		{text.Nearest("x", nil), ""},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func FuzzAnyBytes(f *testing.F) {
	random := rand.NewChaCha8([32]byte{})
	for n := range 64 {
		seed := make([]byte, n)
		_, _ = random.Read(seed)
		f.Add(string(seed))
	}
	f.Fuzz(func(t *testing.T, s string) {
		data, _ := json.Marshal(text.Raw(s))
		var back text.Raw
		if err := json.Unmarshal(data, &back); err != nil || string(back) != s {
			t.Errorf("%q came back as %q, %v", s, back, err)
		}
		if line := text.Line(s); !utf8.ValidString(line) || strings.ContainsFunc(line, unicode.IsControl) {
			t.Errorf("%q shows as %q", s, line)
		}
	})
}
