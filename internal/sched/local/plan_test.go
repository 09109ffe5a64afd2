package local

import (
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"portico/internal/resources"
	"portico/internal/sched"
)

// A model is a machine on which time passes in steps, and every job runs for at most 5.
type model struct {
	t      *rapid.T
	q      queue
	now    time.Time
	length map[*entry]time.Duration
}

func (m *model) submit() *entry {
	e := &entry{Capacity: capacity{4, 4, []string{"0", "1"}}, Pending: resources.ArrayOf(0), Job: sched.Job{
		CPUs:   rapid.IntRange(1, 4).Draw(m.t, "cpus"),
		Memory: resources.Size(rapid.IntRange(0, 4).Draw(m.t, "memory")),
		GPUs:   resources.GPUs{Count: rapid.IntRange(0, 2).Draw(m.t, "gpus")},
	}}
	m.length[e] = time.Duration(rapid.IntRange(1, 5).Draw(m.t, "length"))
	if rapid.Bool().Draw(m.t, "limited") {
		e.Job.TimeLimit = m.length[e]
	}
	m.q.Entries = append(m.q.Entries, e)
	return e
}

func (m *model) step() {
	m.now = m.now.Add(1)
	m.q.Entries = slices.DeleteFunc(m.q.Entries, func(e *entry) bool { return len(e.Runs) > 0 && m.now.Sub(e.Runs[0].Started) >= m.length[e] })
	for _, st := range plan(&m.q, m.now) {
		st.entry.Pending, st.entry.Runs = resources.Array{}, []run{{Started: m.now, GPUs: st.gpus}}
	}
	var cpus, gpus int
	var memory resources.Size
	taken := map[string]bool{}
	for _, s := range m.q.shares() {
		cpus, memory, gpus = cpus+s.cpus, memory+s.memory, gpus+len(s.gpus)
		for _, id := range s.gpus {
			taken[id] = true
		}
	}
	if cpus > 4 || memory > 4 || gpus != len(taken) {
		m.t.Fatalf("%d cores, %d of memory and %d GPUs out of %v are in use", cpus, memory, gpus, taken)
	}
}

func TestNoJobStarvesAndNothingIsGivenTwice(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		m := &model{t: t, now: time.Unix(0, 0), length: map[*entry]time.Duration{}}
		var oldest *entry
		var waited int
		for range 100 {
			m.submit()
			m.step()
			i := slices.IndexFunc(m.q.Entries, (*entry).waits)
			if i < 0 {
				continue
			}
			if waited++; m.q.Entries[i] != oldest {
				oldest, waited = m.q.Entries[i], 0
			}
			// It waits for the runs that it found, and then for those that filled in beside them.
			if waited > 10 || oldest.Wait.Reason != "Resources" {
				t.Fatalf("the oldest job has waited for %d steps: %+v", waited, oldest.Wait)
			}
		}
	})
}

func TestFoldKeepsTheIndices(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		want := slices.Sorted(maps.Keys(rapid.MapOf(rapid.IntRange(0, 30), rapid.Bool()).Draw(t, "indices")))
		var stored resources.Array
		if err := stored.UnmarshalText([]byte(fold(want).String())); err != nil || !slices.Equal(slices.Collect(stored.All()), want) {
			t.Fatalf("got %s and %v, want %v", stored, err, want)
		}
	})
}
