package terminal

import (
	"slices"
	"sort"
	"unicode/utf8"
)

const (
	historySize = 2 << 20
	blockSize   = 16 << 10
	// The newest blocks are kept whatever they hold.
	recentBlocks = 32
)

// A block is a run of whole tokens. Its bytes never change, so they can be sent without a lock.
type block struct {
	offset        uint64
	data          []byte
	before, after modes
	shell         bool // some of it is on the normal screen, and so is scrollback
}

func (b *block) end() uint64 { return b.offset + uint64(len(b.data)) }

// A history is recent output. An offset counts the bytes since the terminal began.
type history struct {
	blocks []*block
	size   int
	end    uint64
	modes  modes
}

func (h *history) add(token []byte, sequence bool) {
	if len(h.blocks) == 0 || h.full(token) {
		h.trim()
		h.blocks = append(h.blocks, &block{offset: h.end, before: h.modes, shell: !h.modes.alternate(), data: make([]byte, 0, blockSize)})
	}
	last := h.blocks[len(h.blocks)-1]
	if sequence {
		h.modes.follow(token)
	}
	last.data, last.after, last.shell = append(last.data, token...), h.modes, last.shell || !h.modes.alternate()
	h.size, h.end = h.size+len(token), last.end()
}

// full reports whether token starts a block. That avoids the middle of a character.
func (h *history) full(token []byte) bool {
	size := len(h.blocks[len(h.blocks)-1].data)
	return size+len(token) > blockSize && utf8.RuneStart(token[0]) || size > 2*blockSize
}

// trim drops what full-screen programs drew before it drops scrollback, so that
// a day in an editor does not cost what came before it.
func (h *history) trim() {
	for h.size > historySize {
		old := h.blocks[:max(len(h.blocks)-recentBlocks, 0)]
		i := max(slices.IndexFunc(old, func(b *block) bool { return !b.shell }), 0)
		h.size -= len(h.blocks[i].data)
		h.blocks = slices.Delete(h.blocks, i, i+1)
	}
}

// after returns the first block that ends after offset, or nil. It starts after
// offset too, if what was there has been dropped.
func (h *history) after(offset uint64) *block {
	if i := sort.Search(len(h.blocks), func(i int) bool { return h.blocks[i].end() > offset }); i < len(h.blocks) {
		return h.blocks[i]
	}
	return nil
}

// holds reports whether a viewer can go on from offset and miss nothing at first.
func (h *history) holds(offset uint64) bool {
	b := h.after(offset)
	return offset == h.end || b != nil && b.offset <= offset
}

func (h *history) parts() (parts [][]byte) {
	for _, b := range h.blocks {
		parts = append(parts, b.data)
	}
	return parts
}
