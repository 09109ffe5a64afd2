package local

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"portico/internal/problem"
	"portico/internal/sched"
	"portico/internal/text"
)

// A dependency is the part of a --dependency option that has not been met yet.
type dependency struct {
	Conditions []condition `json:"conditions"`
	Any        bool        `json:"any,omitempty"` // one condition is enough
	Never      bool        `json:"never,omitempty"`
}

type condition struct {
	Kind string   `json:"kind"`
	ID   sched.ID `json:"id,omitempty"`
	Host string   `json:"host"`
}

const singleton = "singleton"

// awaited has, for each kind of condition on a job, what that job must do.
var awaited = map[string]string{"after": "start", "afterany": "end", "afterok": "succeed", "afternotok": "fail"}

func (c condition) String() string {
	if c.Kind == singleton {
		return "earlier jobs of the same name to end"
	}
	return fmt.Sprintf("job %s to %s", c.ID, awaited[c.Kind])
}

// remote reports whether d may be met by something that happens on another host.
func (d *dependency) remote(host string) bool {
	return !d.Never && slices.ContainsFunc(d.Conditions, func(c condition) bool { return c.Host != host })
}

func (s store) parseDependency(value string) (*dependency, error) {
	bad := problem.New(problem.Refused, "bad_dependency", "The local scheduler cannot follow the dependency %q.", value).
		Then("Write after, afterok, afternotok or afterany with job ids, as in --dependency=afterok:7:8, or singleton.")
	d := &dependency{Any: strings.Contains(value, "?")}
	if d.Any && strings.Contains(value, ",") {
		return nil, bad
	}
	for part := range strings.SplitSeq(strings.ReplaceAll(strings.ToLower(value), "?", ","), ",") {
		if part == singleton {
			d.Conditions = append(d.Conditions, condition{Kind: singleton, Host: s.host})
			continue
		}
		kind, ids, ok := strings.Cut(part, ":")
		if !ok {
			kind, ids = "afterany", part
		}
		for word := range strings.SplitSeq(ids, ":") {
			id := sched.ID(strings.TrimSuffix(word, "_*"))
			if awaited[kind] == "" || !id.Valid() || strings.Contains(word, "+") {
				return nil, bad
			}
			c, err := s.lookUp(id)
			if problem.Is(err, noSuchJobCode) {
				return nil, problem.New(problem.Refused, "bad_dependency", "The job depends on job %s, which is not a local job.", id).
					Then("Give --dependency an id from `portico job list`.")
			} else if err != nil {
				return nil, err
			}
			d.Conditions = append(d.Conditions, condition{kind, id, c.Host})
		}
	}
	return d, nil
}

type verdict int

const (
	undecided verdict = iota
	met
	broken
)

// resolve drops e's dependency if it is met, and otherwise says what e waits for.
func (s store) resolve(q *queue, e *entry) {
	d := e.Dependency
	if d.Never {
		return
	}
	sorted := map[verdict][]condition{}
	for _, c := range d.Conditions {
		v := s.judge(q, e, c)
		sorted[v] = append(sorted[v], c)
	}
	list := func(v verdict) string {
		var phrases []string
		for _, c := range sorted[v] {
			phrases = append(phrases, c.String())
		}
		if d.Any {
			return text.List(phrases, "or")
		}
		return text.List(phrases, "and")
	}
	switch {
	case len(sorted[met]) == len(d.Conditions) || d.Any && len(sorted[met]) > 0:
		e.Dependency = nil
	case len(sorted[broken]) == len(d.Conditions) || !d.Any && len(sorted[broken]) > 0:
		d.Never = true
		e.Wait = wait{Reason: "DependencyNeverSatisfied", Why: fmt.Sprintf("It waits for %s, which can no longer happen. Cancel it.", list(broken))}
	default:
		d.Conditions = sorted[undecided]
		e.Wait = wait{Reason: "Dependency", Why: fmt.Sprintf("It waits for %s.", list(undecided))}
	}
}

// judge leaves a condition undecided when its records cannot be read.
func (s store) judge(q *queue, e *entry, c condition) verdict {
	if c.Kind == singleton {
		earlier := q.Entries[:slices.Index(q.Entries, e)]
		if slices.ContainsFunc(earlier, func(o *entry) bool { return o.active() && o.Job.Name == e.Job.Name }) {
			return undecided
		}
		return met
	}
	if c.Host != q.Host {
		var err error
		if q, err = s.readQueue(c.Host); err != nil {
			return undecided
		}
	}
	named, target := selected(c.ID), q.find(c.ID)
	if target != nil && (target.waitsIn(named) || c.Kind != "after" && target.runsIn(named)) {
		return undecided
	}
	if c.Kind == "after" || c.Kind == "afterany" {
		return met
	}
	ended, err := s.endings(c.ID, target, time.Time{})
	if err != nil {
		return undecided
	}
	ended = slices.DeleteFunc(ended, func(j sched.Job) bool { return !named.all && !named.touches(j.Members) })
	failed := slices.ContainsFunc(ended, func(j sched.Job) bool { return j.State != sched.Succeeded })
	if len(ended) > 0 && failed == (c.Kind == "afternotok") {
		return met
	}
	return broken
}
