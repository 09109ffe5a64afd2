package files

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"iter"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"portico/internal/problem"
)

// Encoding is how a file's characters are stored. Its value is its name for people.
type Encoding string

// The encodings. Both kinds of UTF-16 start with a byte order mark. SingleBytes
// has a character for every byte, so a file in any other encoding survives it.
const (
	UTF8        Encoding = "UTF-8"
	UTF8Marked  Encoding = "UTF-8 with BOM"
	UTF16LE     Encoding = "UTF-16 LE"
	UTF16BE     Encoding = "UTF-16 BE"
	SingleBytes Encoding = "Windows-1252"
)

// LineEnds is how a file's lines end. Its value is its name for people.
type LineEnds string

// The kinds of line end.
const (
	LF    LineEnds = "LF"
	CRLF  LineEnds = "CRLF"
	CR    LineEnds = "CR"
	Mixed LineEnds = "Mixed"
)

// TextFormat is all that a file's bytes hold beyond its text.
type TextFormat struct {
	Encoding Encoding `json:"encoding"`
	Ends     LineEnds `json:"ends"`
}

// Unencodable is the code of the problem for a character that an encoding lacks.
const Unencodable = "unencodable"

var (
	marks   = map[Encoding]string{UTF8: "", SingleBytes: "", UTF8Marked: "\xef\xbb\xbf", UTF16LE: "\xff\xfe", UTF16BE: "\xfe\xff"}
	endings = map[LineEnds]string{LF: "\n", CRLF: "\r\n", CR: "\r", Mixed: ""}
	toLF    = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

// marked is the encoding that data claims to have.
func marked(data []byte) Encoding {
	for e, mark := range marks {
		if mark != "" && bytes.HasPrefix(data, []byte(mark)) {
			return e
		}
	}
	return UTF8
}

func (e Encoding) wide() bool { return e == UTF16LE || e == UTF16BE }

func (e Encoding) unit(pair []byte) uint16 {
	if e == UTF16BE {
		return binary.BigEndian.Uint16(pair)
	}
	return binary.LittleEndian.Uint16(pair)
}

// decode takes data without its mark. It loses whatever is not valid.
func (e Encoding) decode(data []byte) string {
	switch {
	case e.wide():
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = e.unit(data[2*i:])
		}
		return string(utf16.Decode(units))
	case e == SingleBytes:
		var s strings.Builder
		for _, b := range data {
			s.WriteRune(singleByte(b))
		}
		return s.String()
	}
	return string(data)
}

// singleByte gives the five bytes that Windows-1252 leaves out their Latin-1 meaning.
func singleByte(b byte) rune {
	if r := charmap.Windows1252.DecodeByte(b); r != utf8.RuneError {
		return r
	}
	return rune(b)
}

func (e Encoding) encode(s string) ([]byte, error) {
	data := []byte(marks[e])
	switch {
	case e.wide():
		var order binary.AppendByteOrder = binary.LittleEndian
		if e == UTF16BE {
			order = binary.BigEndian
		}
		for _, unit := range utf16.Encode([]rune(s)) {
			data = order.AppendUint16(data, unit)
		}
	case e == SingleBytes:
		for at, r := range s {
			b, ok := charmap.Windows1252.EncodeRune(r)
			if !ok {
				b = byte(r)
			}
			if singleByte(b) != r {
				return nil, problem.New(problem.Refused, Unencodable, "Line %d has %q, which this file's encoding, %s, lacks.", 1+strings.Count(toLF.Replace(s[:at]), "\n"), r, e).
					Then("Remove it, or save the file as UTF-8.")
			}
			data = append(data, b)
		}
	default:
		data = append(data, s...)
	}
	return data, nil
}

// decodeText picks an encoding that gives data back exactly. It reports false
// for what is not text: that has a NUL, or mostly control characters.
func decodeText(data []byte) (s string, e Encoding, ok bool) {
	e = marked(data)
	s = e.decode(data[len(marks[e]):])
	if back, _ := e.encode(s); !utf8.ValidString(s) || !bytes.Equal(back, data) {
		s, e = SingleBytes.decode(data), SingleBytes
	}
	controls := 0
	for _, r := range s {
		if r < ' ' && !strings.ContainsRune("\a\b\t\n\v\f\r\x1b", r) {
			controls++
		}
	}
	return s, e, !strings.ContainsRune(s, 0) && (e != SingleBytes || controls <= 1+len(data)/20)
}

// lines yields each line and its end. The last has no end, and may be empty.
func lines(s string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for at := strings.IndexAny(s, "\r\n"); at >= 0; at = strings.IndexAny(s, "\r\n") {
			next := at + 1
			if strings.HasPrefix(s[at:], "\r\n") {
				next++
			}
			if !yield(s[:at], s[at:next]) {
				return
			}
			s = s[next:]
		}
		yield(s, "")
	}
}

func lineEndsOf(s string) LineEnds {
	both := strings.Count(s, "\r\n")
	switch lf, cr := strings.Count(s, "\n"), strings.Count(s, "\r"); {
	case cr == 0:
		return LF
	case lf == 0:
		return CR
	case lf == both && cr == both:
		return CRLF
	}
	return Mixed
}

// encode turns edited text into a file's bytes. Mixed line ends come from old,
// the file's text before the edit.
func (f TextFormat) encode(edited, old string) ([]byte, error) {
	_, knownEncoding := marks[f.Encoding]
	end, knownEnds := endings[f.Ends]
	if !knownEncoding || !knownEnds || !utf8.ValidString(edited) {
		return nil, problem.New(problem.Malformed, "bad_format", "The text cannot be saved as %.40q with %.40q line ends.", f.Encoding, f.Ends).Then("Copy your text, and open the file again.")
	}
	if edited = toLF.Replace(edited); f.Ends == Mixed {
		return f.Encoding.encode(withEndsOf(old, edited))
	}
	return f.Encoding.encode(strings.ReplaceAll(edited, "\n", end))
}

// withEndsOf gives each line of edited the end that it had in old. A new or
// changed line takes the end of the one that stood in its place.
func withEndsOf(old, edited string) string {
	var before, ends []string
	for line, end := range lines(old) {
		before, ends = append(before, line), append(ends, end)
	}
	after := strings.Split(edited, "\n")
	head, tail, most := 0, 0, min(len(before), len(after))
	for head < most && before[head] == after[head] {
		head++
	}
	for head+tail < most && before[len(before)-1-tail] == after[len(after)-1-tail] {
		tail++
	}
	places := map[string][]int{}
	for i := head; i < len(before)-tail; i++ {
		places[before[i]] = append(places[before[i]], i)
	}

	var out strings.Builder
	next, last := 0, "\n"
	for i, line := range after[:len(after)-1] {
		from := next
		if found := places[line]; i >= len(after)-tail {
			from = i + len(before) - len(after)
		} else if i >= head && len(found) > 0 {
			nearest, _ := slices.BinarySearch(found, next)
			from = found[min(nearest, len(found)-1)]
		}
		end := cmp.Or(ends[min(from, len(ends)-1)], last)
		if last == "\r" && line == "" && end == "\n" {
			end = "\r" // or the two would read as one CRLF
		}
		out.WriteString(line + end)
		next, last = from+1, end
	}
	return out.String() + after[len(after)-1]
}
