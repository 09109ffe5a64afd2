package local

import (
	"fmt"
	"slices"
	"strings"

	"portico/internal/resources"
	"portico/internal/sched"
)

// A selection is the members of a submission that an id names.
type selection struct {
	all     bool
	members resources.Array
}

func selected(id sched.ID) selection {
	if id == id.Group() {
		return selection{all: true}
	}
	// Nothing here is heterogeneous, so "7+0" names no member.
	_, list, _ := strings.Cut(string(id), "_")
	members, _ := resources.ParseArray(list)
	return selection{members: members}
}

func (s selection) has(index int) bool { return s.all || s.members.Has(index) }

// split parts a into the members that are selected and the rest.
func (s selection) split(a resources.Array) (in, out resources.Array) {
	if s.all {
		return a, out
	}
	var chosen, rest []int
	for i := range a.All() {
		if s.has(i) {
			chosen = append(chosen, i)
		} else {
			rest = append(rest, i)
		}
	}
	return fold(chosen), fold(rest)
}

func (s selection) touches(a resources.Array) bool {
	in, _ := s.split(a)
	return !in.IsZero()
}

func union(a, b resources.Array) resources.Array {
	return fold(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(a.All()), b.All()))))
}

// fold is resources.ArrayOf for ascending indices, but it also finds steps, so
// that what is left of 0-9999:2 stays short.
func fold(indices []int) resources.Array {
	var spans []string
	for len(indices) > 0 {
		n, step := 1, 1
		if len(indices) > 2 && indices[1]-indices[0] == indices[2]-indices[1] {
			step = indices[1] - indices[0]
		}
		for n < len(indices) && indices[n]-indices[n-1] == step {
			n++
		}
		spans = append(spans, fmt.Sprintf("%d-%d:%d", indices[0], indices[n-1], step))
		indices = indices[n:]
	}
	a, _ := resources.ParseArray(strings.Join(spans, ",")) // the indices came from an Array
	return a
}
