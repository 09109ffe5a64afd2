package sched

import (
	"cmp"
	"slices"
	"time"

	"portico/internal/resources"
)

// SameSubmissionWithin is how far two accounts of one job's time of submission
// may differ, as they come from the clocks of different hosts.
const SameSubmissionWithin = 10 * time.Minute

// Merge joins several accounts of the same jobs into one, in which every job
// and array member stands once. Earlier accounts are trusted more, and later ones
// fill in what they lack. The result may be one of the accounts itself.
func Merge(accounts ...[]Job) []Job {
	accounts = slices.DeleteFunc(accounts, func(jobs []Job) bool { return len(jobs) == 0 })
	if len(accounts) == 1 && !slices.ContainsFunc(accounts[0], func(j Job) bool { return j.ID != j.Group() }) {
		return accounts[0]
	}
	var merged, ranges []Job
	place := map[ID]int{}
	for _, jobs := range accounts {
		trusted := map[ID][]*Job{}
		for i := range ranges {
			trusted[ranges[i].Group()] = append(trusted[ranges[i].Group()], &ranges[i])
		}
		for _, job := range jobs {
			i, seen := place[job.ID]
			switch {
			case job.Count() > 1:
				ranges = append(ranges, job)
			case seen:
				merged[i].FillFrom(&job)
			case !slices.ContainsFunc(trusted[job.Group()], job.yieldsTo):
				place[job.ID], merged = len(merged), append(merged, job)
			}
		}
	}
	return withoutStandIns(append(merged, uncovered(ranges, merged)...))
}

// withoutStandIns drops a plain job whose id also has members or components.
// Accounting lists an array so for its first seconds, and the submitter of a
// heterogeneous job is told only that id.
func withoutStandIns(jobs []Job) []Job {
	submitted := map[ID]time.Time{}
	for i := range jobs {
		if group := jobs[i].Group(); group != jobs[i].ID {
			submitted[group] = jobs[i].Submitted
		}
	}
	return slices.DeleteFunc(jobs, func(j Job) bool {
		at, split := submitted[j.ID]
		return split && j.Submitted.Sub(at) < SameSubmissionWithin // a later job may have got the id
	})
}

// yieldsTo reports whether a more trusted range speaks for this one member. A
// range that has ended may list members that left it and ran, so it speaks only
// for those of which nothing else is known.
func (j *Job) yieldsTo(r *Job) bool {
	return !j.Members.IsZero() && r.Members.Has(j.Members.First()) && (r.State.Waiting() || j.State == Unknown)
}

// uncovered cuts from each range the members that stand alone or in an earlier
// range. Accounting goes on listing members in the range that they have left.
func uncovered(ranges, singles []Job) (left []Job) {
	byArray := map[ID][]*Job{}
	for i := range ranges {
		byArray[ranges[i].Group()] = nil
	}
	for i := range singles {
		if others, ok := byArray[singles[i].Group()]; ok {
			byArray[singles[i].Group()] = append(others, &singles[i])
		}
	}
	place := map[ID]int{}
	for i := range ranges {
		r, others := &ranges[i], byArray[ranges[i].Group()]
		if at, seen := place[r.ID]; seen {
			left[at].FillFrom(r)
			continue
		}
		byArray[r.Group()] = append(others, r)
		if rest, ok := r.Without(others); ok {
			place[rest.ID], left = len(left), append(left, rest)
		}
	}
	return left
}

// Without returns the entry less the members that others stand for, and false
// if that leaves none.
func (j *Job) Without(others []*Job) (Job, bool) {
	if len(others) == 0 {
		return *j, true
	}
	taken := map[int]bool{}
	for _, other := range others {
		for i := range other.Members.All() {
			taken[i] = true
		}
	}
	return j.Only(func(i int) bool { return !taken[i] })
}

// Only returns the entry for those of its members that keep accepts, and false
// if there are none.
func (j *Job) Only(keep func(index int) bool) (Job, bool) {
	var indices []int
	for i := range j.Members.All() {
		if keep(i) {
			indices = append(indices, i)
		}
	}
	part := *j
	if len(indices) < j.Members.Len() {
		part.Members = resources.ArrayOf(indices...)
		part.Members.Limit = j.Members.Limit
		part.ID = MemberID(j.Group(), part.Members)
	}
	return part, len(indices) > 0
}

// FillFrom completes j with what another account of the same job knows.
func (j *Job) FillFrom(other *Job) {
	j.Tag = cmp.Or(j.Tag, other.Tag)
	j.Stdout, j.Stderr = cmp.Or(j.Stdout, other.Stdout), cmp.Or(j.Stderr, other.Stderr)
	if j.State == other.State {
		j.CancelledBy, j.Usage = cmp.Or(j.CancelledBy, other.CancelledBy), cmp.Or(j.Usage, other.Usage)
	}
}
