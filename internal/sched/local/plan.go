package local

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"portico/internal/resources"
	"portico/internal/text"
)

// capacity is the machine as a job's submitter saw it. Submitters may see
// different machines, so each job is measured against its own, and can always
// start on an idle one.
type capacity struct {
	CPUs   int            `json:"cpus"`
	Memory resources.Size `json:"memory_bytes"`
	GPUs   []string       `json:"gpus,omitempty"` // those that would do for the job
}

// A share is what one run holds.
type share struct {
	cpus       int
	memory     resources.Size
	gpus       []string
	start, end time.Time // end is `never` without a time limit
}

var never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

func (e *entry) share(start time.Time, gpus []string) share {
	s := share{e.Job.CPUs, e.Job.Memory, gpus, start, never}
	if e.Job.TimeLimit > 0 {
		s.end = start.Add(e.Job.TimeLimit)
	}
	return s
}

func (q *queue) shares() (shares []share) {
	for _, e := range q.Entries {
		for _, r := range e.Runs {
			shares = append(shares, e.share(r.Started, r.GPUs))
		}
	}
	return shares
}

func (c capacity) less(shares []share) capacity {
	c.GPUs = slices.Clone(c.GPUs)
	for _, s := range shares {
		c.CPUs, c.Memory = max(0, c.CPUs-s.cpus), max(0, c.Memory-s.memory)
		c.GPUs = slices.DeleteFunc(c.GPUs, func(id string) bool { return slices.Contains(s.gpus, id) })
	}
	return c
}

func (e *entry) fits(free capacity) bool {
	return e.Job.CPUs <= free.CPUs && e.Job.Memory <= free.Memory && e.Job.GPUs.Count <= len(free.GPUs)
}

// A reservation is the promise to the oldest job that does not fit: it starts
// when certain runs have ended, whatever starts in the meantime.
type reservation struct {
	entry  *entry
	at     time.Time // when those runs will have ended, at the latest
	beside []share   // the runs that it need not wait for
}

func reserve(e *entry, shares []share) *reservation {
	// Among runs with no time limit the oldest go first, so no later start joins those that it waits for.
	r := &reservation{entry: e, beside: slices.SortedStableFunc(slices.Values(shares), func(a, b share) int {
		return cmp.Or(a.end.Compare(b.end), a.start.Compare(b.start))
	})}
	for len(r.beside) > 0 && !e.fits(e.Capacity.less(r.beside)) {
		r.at, r.beside = r.beside[0].end, r.beside[1:]
	}
	return r
}

// admit reports whether s can run without breaking the promise, and counts it in if so.
func (r *reservation) admit(s share) bool {
	if s.end.Before(r.at) {
		return true
	}
	beside := append(slices.Clip(r.beside), s)
	if !r.entry.fits(r.entry.Capacity.less(beside)) {
		return false
	}
	r.beside = beside
	return true
}

// A start is the decision to run an entry's next pending member.
type start struct {
	entry *entry
	gpus  []string
}

// schedule brings every entry's dependency and wait up to date, and returns what can start now.
func (s store) schedule(q *queue) []start {
	for _, e := range q.Entries {
		if e.Dependency != nil {
			s.resolve(q, e)
		}
	}
	return plan(q, time.Now())
}

// plan is first come, first served, with backfill.
func plan(q *queue, now time.Time) (starts []start) {
	shares := q.shares()
	var first *reservation
	for _, e := range q.Entries {
		if e.Dependency != nil {
			continue
		}
		e.Wait = wait{}
		for n, pending := 0, e.Pending.Len(); n < pending; n++ {
			if limit := e.Array.Limit; limit > 0 && len(e.Runs)+n >= limit {
				e.Wait = wait{Reason: "JobArrayTaskLimit", Why: fmt.Sprintf("The array may run %s at a time.", text.Count(limit, "member"))}
				break
			}
			free := e.Capacity.less(shares)
			if !e.fits(free) {
				e.Wait = wait{Reason: "Resources", Why: e.shortage(free)}
				if first == nil {
					if first = reserve(e, shares); first.at.Before(never) {
						e.Wait.Until = first.at
					}
				}
				break
			}
			s := e.share(now, free.GPUs[:e.Job.GPUs.Count])
			if first != nil && !first.admit(s) {
				e.Wait = wait{Reason: "Priority", Why: fmt.Sprintf(
					"Job %s came first, and this one could delay it. A short time limit lets a job fill the gap.", first.entry.Job.ID)}
				break
			}
			shares, starts = append(shares, s), append(starts, start{e, s.gpus})
		}
	}
	return starts
}

func (e *entry) shortage(free capacity) string {
	var needs []string
	if e.Job.CPUs > free.CPUs {
		needs = append(needs, fmt.Sprintf("%s (%d free)", text.Count(e.Job.CPUs, "core"), free.CPUs))
	}
	if e.Job.Memory > free.Memory {
		needs = append(needs, fmt.Sprintf("%s of memory (%s free)", e.Job.Memory, free.Memory))
	}
	if e.Job.GPUs.Count > len(free.GPUs) {
		needs = append(needs, fmt.Sprintf("%s (%d free)", countGPUs(e.Job.GPUs), len(free.GPUs)))
	}
	return fmt.Sprintf("It needs %s. It starts when other jobs on this machine have ended.", text.List(needs, "and"))
}
