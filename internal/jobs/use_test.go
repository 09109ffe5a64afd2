package jobs

import (
	"testing"
	"time"

	"portico/internal/resources"
	"portico/internal/sched"
)

func TestSuggestionsNeedEvidence(t *testing.T) {
	for _, c := range []struct {
		state sched.State
		ran   time.Duration
		busy  time.Duration // cores
		peak  resources.Size
		want  string
	}{
		{sched.Succeeded, 20 * time.Minute, 1, resources.GB, "1 core, 1.5 GB of memory and 30 minutes"},
		{sched.Succeeded, 3 * time.Hour, 8, 15 * resources.GB, ""},
		{sched.Succeeded, time.Minute, 1, resources.GB, ""},
		{sched.Succeeded, time.Hour, 1, 0, ""},
		{sched.Failed, time.Hour, 1, resources.GB, ""},
		{sched.OutOfMemory, time.Hour, 1, resources.GB, ""},
	} {
		j := job("1", "a", c.state)
		j.CPUs, j.Memory, j.TimeLimit, j.Started = 8, 16*resources.GB, 4*time.Hour, j.Ended.Add(-c.ran)
		j.Usage = &sched.Usage{CPUTime: c.busy * c.ran, PeakMemory: c.peak, Interval: 30 * time.Second}
		use := measure([]sched.Job{j}, false)
		equal(t, Describe(use.Suggested), c.want)
		equal(t, use.Gauges()[1].Share == 1, c.state == sched.OutOfMemory)
	}
}
