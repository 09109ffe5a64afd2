package files

import (
	"bytes"
	"errors"
	"io"
	"unicode/utf8"
)

const (
	textPartSize = 64 << 10
	hexPartSize  = 4 << 10
	// A text part runs on for up to this many bytes, to end with a whole line.
	partSlack = 4 << 10
)

// Part is a piece of a file of any size. The parts of a file leave no gap and
// do not overlap.
type Part struct {
	Number, Count int64 // from 1
	Start         int64
	Data          []byte
	encoding      Encoding
}

// Text is the part's characters, with LF for CRLF. Bytes that are not UTF-8 stay as they are.
func (p Part) Text() string {
	data := p.Data
	if p.Start == 0 {
		data = bytes.TrimPrefix(data, []byte(marks[p.encoding]))
	}
	return toLF.Replace(p.encoding.decode(data))
}

// LooksLikeText judges by the start of the file.
func (c *Content) LooksLikeText() bool {
	data, _, _ := c.head(partSlack)
	e := marked(data)
	_, _, ok := decodeText(data[:e.wholeCharacters(data)])
	return ok
}

// wholeCharacters is the length of data without a last character that may be cut short.
func (e Encoding) wholeCharacters(data []byte) int {
	end := len(data)
	if e.wide() {
		if end -= end % 2; end >= 2 && e.unit(data[end-2:])&0xfc00 == 0xd800 {
			end -= 2
		}
		return end
	}
	for start := end - 1; start >= max(0, end-utf8.UTFMax); start-- {
		if utf8.RuneStart(data[start]) && !utf8.FullRune(data[start:]) {
			return start
		}
	}
	return end
}

// Part reads the part with the nearest number that there is. Parts for text are
// larger, and end with a line where they can, else with a character.
func (c *Content) Part(number int64, forText bool) (Part, error) {
	size, slack := int64(hexPartSize), int64(0)
	if forText {
		size, slack = textPartSize, partSlack
	}
	mark, _, err := c.head(3)
	if err != nil {
		return Part{}, err
	}
	p := Part{Count: max(1, (c.Info.Size()-slack+size-1)/size), encoding: marked(mark)}
	p.Number = min(max(number, 1), p.Count)
	p.Start = (p.Number - 1) * size
	data := make([]byte, size+slack)
	n, err := c.ReadAt(data, p.Start)
	if err != nil && !errors.Is(err, io.EOF) {
		return Part{}, explain("read", c.Path, err)
	}
	p.Data = data[:n]
	if forText && p.Number < p.Count && n == len(data) {
		p.Data = data[:int(size)+p.encoding.firstBreak(data[size:])]
	}
	if forText && p.Number > 1 {
		skip := p.encoding.firstBreak(data[:min(n, partSlack)])
		p.Start, p.Data = p.Start+int64(skip), p.Data[skip:]
	}
	return p, nil
}

// firstBreak is the best place in window for one part to end and the next to start.
func (e Encoding) firstBreak(window []byte) int {
	if e.wide() {
		for i := 0; i+2 <= len(window); i += 2 {
			if e.unit(window[i:]) == '\n' {
				return i + 2
			}
		}
	} else if i := bytes.IndexByte(window, '\n'); i >= 0 {
		return i + 1
	}
	return e.wholeCharacters(window)
}
