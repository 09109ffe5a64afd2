package files

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// An item is a name in a folder's index. It has no pointers, so that a million
// are cheap to keep and to collect.
type item struct {
	value           int64 // what is sorted before the name
	start           uint32
	length, keySize uint16
	kind            uint8 // from the directory entry
}

// An index holds a folder's names, each followed by its sort key if it has one.
type index struct {
	text  []byte
	items []item
}

func (x *index) name(it *item) []byte { return x.text[it.start : it.start+uint32(it.length)] }

func (x *index) key(it *item) []byte {
	start := it.start + uint32(it.length)
	return x.text[start : start+uint32(it.keySize)]
}

// readNames reads a folder in large batches, and makes no copies of the names.
func readNames(ctx context.Context, fd int, add func(name []byte, kind uint8) error) error {
	const lengthAt, kindAt, nameAt = 16, 18, 19 // in a linux_dirent64
	buffer := make([]byte, 256<<10)
	for ctx.Err() == nil {
		size, err := unix.Getdents(fd, buffer)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if size <= 0 {
			return err
		}
		for rest := buffer[:size]; len(rest) > 0; {
			length := binary.NativeEndian.Uint16(rest[lengthAt:])
			name, _, _ := bytes.Cut(rest[nameAt:length], []byte{0})
			if string(name) != "." && string(name) != ".." {
				if err := add(name, rest[kindAt]); err != nil {
					return err
				}
			}
			rest = rest[length:]
		}
	}
	return ctx.Err()
}

func (x *index) add(name []byte, kind uint8, natural bool) {
	it := item{start: uint32(len(x.text)), length: uint16(len(name)), kind: kind}
	if cap(x.text)-len(x.text) < 4096 { // append's own growth copies a large slice too often
		x.text = slices.Grow(x.text, len(x.text)+8192)
	}
	if len(x.items) == cap(x.items) {
		x.items = slices.Grow(x.items, len(x.items)+64)
	}
	if x.text = append(x.text, name...); natural {
		x.text = appendNaturalKey(x.text, name)
		it.keySize = uint16(len(x.text) - int(it.start) - len(name))
	}
	x.items = append(x.items, it)
}

// appendNaturalKey lowers ASCII letters, and puts its length before each number.
func appendNaturalKey(key, name []byte) []byte {
	digit := func(i int) bool { return i < len(name) && '0' <= name[i] && name[i] <= '9' }
	for i := 0; i < len(name); {
		if c := name[i]; !digit(i) {
			if 'A' <= c && c <= 'Z' {
				c += 'a' - 'A'
			}
			key, i = append(key, c), i+1
			continue
		}
		for name[i] == '0' && digit(i+1) {
			i++
		}
		start := i
		for digit(i) {
			i++
		}
		key = append(append(key, '0', byte(min(i-start, 255))), name[start:i]...)
	}
	return key
}

// lookers is how many files are looked at at once. On a network file system
// each look is a round trip.
const lookers = 8

// look fills in the values to sort by, and which links are folders.
func (x *index) look(ctx context.Context, fd int, by string, natural bool) {
	var group sync.WaitGroup
	for part := range slices.Chunk(x.items, len(x.items)/lookers+64) {
		group.Go(func() {
			var stat unix.Stat_t
			for i := 0; i < len(part) && (i%256 > 0 || ctx.Err() == nil); i++ {
				it := &part[i]
				if by != "name" && unix.Fstatat(fd, string(x.name(it)), &stat, unix.AT_SYMLINK_NOFOLLOW) == nil {
					if it.value = stat.Size; by == "modified" {
						it.value = stat.Mtim.Nano()
					}
				}
				if natural && (it.kind == unix.DT_LNK || it.kind == unix.DT_UNKNOWN) &&
					unix.Fstatat(fd, string(x.name(it)), &stat, 0) == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR {
					it.kind = unix.DT_DIR
				}
				if natural && by == "size" && it.kind == unix.DT_DIR {
					it.value = 0 // a folder's own size says nothing
				}
			}
		})
	}
	group.Wait()
}

func (x *index) order(natural, reverse bool) func(a, b item) int {
	return func(a, b item) int {
		if folder := a.kind == unix.DT_DIR; natural && folder != (b.kind == unix.DT_DIR) {
			if folder {
				return -1
			}
			return 1
		}
		if reverse {
			a, b = b, a
		}
		if a.value != b.value {
			return cmp.Compare(a.value, b.value)
		}
		if c := bytes.Compare(x.key(&a), x.key(&b)); c != 0 {
			return c
		}
		return bytes.Compare(x.name(&a), x.name(&b))
	}
}

// cursor holds all that an item is sorted by, so it outlasts the file.
func (x *index) cursor(it *item) string {
	return base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, cursorFormat, it.value, it.kind, x.name(it)))
}

const cursorFormat = "%d %d %q"

// dropThrough removes the items up to a cursor's, and reports whether it was a cursor.
func (x *index) dropThrough(cursor string, natural bool, order func(a, b item) int) bool {
	raw, _ := base64.RawURLEncoding.DecodeString(cursor)
	var value int64
	var kind uint8
	var name string
	if _, err := fmt.Sscanf(string(raw), cursorFormat, &value, &kind, &name); err != nil || len(name) > unix.PathMax {
		return false
	}
	x.add([]byte(name), kind, natural)
	x.items[len(x.items)-1].value = value
	last := x.items[len(x.items)-1]
	x.items = slices.DeleteFunc(x.items, func(it item) bool { return order(it, last) <= 0 })
	return true
}

// sortRange makes items[from:to] what it would be if all the items were sorted,
// in time that grows with their number alone. No two may compare as equal.
func sortRange[T any](items []T, from, to int, compare func(a, b T) int) {
	if from >= to {
		return
	}
	if to-from == len(items) || len(items) < 32 {
		slices.SortFunc(items, compare)
		return
	}
	last, low := len(items)-1, 0
	pivot := rand.IntN(len(items)) //nolint:gosec // it guards no secret
	items[pivot], items[last] = items[last], items[pivot]
	for i := range last {
		if compare(items[i], items[last]) < 0 {
			items[i], items[low] = items[low], items[i]
			low++
		}
	}
	items[low], items[last] = items[last], items[low]
	sortRange(items[:low], from, min(to, low), compare)
	sortRange(items[low+1:], max(from-low-1, 0), to-low-1, compare)
}
