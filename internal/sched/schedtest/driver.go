// Package schedtest is the conformance suite that every scheduler back end
// passes. It runs real jobs, each of one core and little memory, and uses only
// behaviour that all back ends share. The jobs must run on this machine, or on
// one that shares its temporary folder and process ids.
package schedtest

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"portico/internal/resources"
	"portico/internal/sched"
)

// patience bounds every wait. Only a failing case uses it up.
const patience = 2 * time.Minute

// Forever is a line of script that runs until the job is stopped.
const Forever = "sleep 600\n"

// A Driver submits jobs for one test, and cancels them when the test ends.
// Its methods fail the test on any error.
type Driver struct {
	T         *testing.T
	Scheduler sched.Scheduler
	Dir       string // the jobs' working directory, unless a spec names another
}

// NewDriver makes a working directory that lasts as long as the test.
func NewDriver(t *testing.T, s sched.Scheduler) *Driver {
	t.Helper()
	d := &Driver{T: t, Scheduler: s}
	// The parent of t.TempDir would shut out a back end that runs as another user.
	dir, err := os.MkdirTemp("", "schedtest-") //nolint:usetesting // see above
	d.Must(err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	d.Dir, err = filepath.EvalSymlinks(dir)
	d.Must(err)
	d.Folder("")
	return d
}

// Must fails the test if there is an error.
func (d *Driver) Must(err error) {
	d.T.Helper()
	if err != nil {
		d.T.Fatal(err)
	}
}

// Folder makes a folder in Dir that jobs can write in.
func (d *Driver) Folder(name string) string {
	d.T.Helper()
	dir := filepath.Join(d.Dir, name)
	d.Must(os.MkdirAll(dir, 0o700))
	if os.Geteuid() == 0 {
		d.Must(os.Chmod(dir, 0o777|os.ModeSticky))
	}
	return dir
}

// Script is a spec that runs body in bash.
func Script(body string) sched.Spec {
	return sched.Spec{Script: []byte("#!/bin/bash\n" + body + "\n"), Env: []string{"PATH=/usr/local/bin:/usr/bin:/bin"}}
}

// Submit returns the id of the submission.
func (d *Driver) Submit(spec sched.Spec) sched.ID {
	d.T.Helper()
	spec.Workdir = cmp.Or(spec.Workdir, d.Dir)
	id, err := d.Scheduler.Submit(d.T.Context(), spec)
	d.Must(err)
	d.T.Cleanup(func() {
		if err := d.Scheduler.Cancel(context.WithoutCancel(d.T.Context()), []sched.ID{id}); err != nil {
			d.T.Errorf("cancel job %s: %v", id, err)
		}
	})
	if !id.Valid() || id != id.Group() {
		d.T.Fatalf("Submit returned the id %q", id)
	}
	return id
}

// Cancel cancels jobs.
func (d *Driver) Cancel(ids ...sched.ID) {
	d.T.Helper()
	d.Must(d.Scheduler.Cancel(d.T.Context(), ids))
}

// Eventually waits until check returns nil.
func (d *Driver) Eventually(check func() error) {
	d.T.Helper()
	deadline := time.Now().Add(patience)
	for pause := 10 * time.Millisecond; ; pause = min(pause*5/4, 500*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			d.T.Fatalf("after %s: %v", patience, err)
		}
		time.Sleep(pause)
	}
}

// Jobs returns the entries of some submissions.
func (d *Driver) Jobs(ids ...sched.ID) []sched.Job {
	d.T.Helper()
	jobs, err := d.Scheduler.Jobs(d.T.Context(), ids)
	d.Must(err)
	return jobs
}

// Queue returns this user's queue.
func (d *Driver) Queue() []sched.Job {
	d.T.Helper()
	jobs, err := d.Scheduler.Queue(d.T.Context(), false)
	d.Must(err)
	return jobs
}

// Find returns the entry that stands for a job or a member.
func Find(jobs []sched.Job, id sched.ID) (sched.Job, bool) {
	_, suffix, _ := strings.Cut(string(id), "_")
	index, err := strconv.Atoi(suffix)
	for _, j := range jobs {
		if j.ID == id || err == nil && j.Group() == id.Group() && j.Members.Has(index) {
			return j, true
		}
	}
	return sched.Job{}, false
}

// Until waits until Jobs shows a job or a member that satisfies ok.
func (d *Driver) Until(id sched.ID, what string, ok func(sched.Job) bool) sched.Job {
	d.T.Helper()
	return d.untilIn(func() []sched.Job { return d.Jobs(id.Group()) }, id, what, ok)
}

func (d *Driver) untilIn(list func() []sched.Job, id sched.ID, what string, ok func(sched.Job) bool) (job sched.Job) {
	d.T.Helper()
	d.Eventually(func() error {
		d.T.Helper()
		var found bool
		if job, found = Find(list(), id); !found {
			return fmt.Errorf("job %s is not listed", id)
		}
		if !ok(job) {
			return fmt.Errorf("job %s is not %s: %+v", id, what, job)
		}
		return nil
	})
	return job
}

// Await waits until a job or a member is in a state, and fails if it ends in another.
func (d *Driver) Await(id sched.ID, want sched.State) sched.Job {
	d.T.Helper()
	job := d.Until(id, string(want), func(j sched.Job) bool { return j.State == want || !j.State.Active() })
	if job.State != want {
		output, _ := os.ReadFile(string(job.Stderr))
		d.T.Fatalf("job %s is %s, want %s: %+v\n%s", id, job.State, want, job, output)
	}
	return job
}

// Output runs a job to success and returns its standard output.
func (d *Driver) Output(spec sched.Spec) string {
	d.T.Helper()
	return d.Read(string(d.Await(d.Submit(spec), sched.Succeeded).Stdout))
}

// Read waits for a file that ends in a newline, and returns it. A relative path starts at Dir.
func (d *Driver) Read(path string) (content string) {
	d.T.Helper()
	if !filepath.IsAbs(path) {
		path = filepath.Join(d.Dir, path)
	}
	d.Eventually(func() error {
		data, err := os.ReadFile(path)
		if content = string(data); err == nil && !strings.HasSuffix(content, "\n") {
			return fmt.Errorf("%q holds only %q", path, content)
		}
		return err
	})
	return content
}

// Family is lines of script that start a child, a child in a session of its own
// and an orphan with no environment. AwaitFamily returns their process ids.
const Family = `sleep 600 & echo $! >child
setsid bash -c 'echo $$ >leader; exec sleep 600' &
(env -i bash -c 'echo $$ >orphan; exec /bin/sleep 600' &)
until [ -s leader ] && [ -s orphan ]; do sleep 0.05; done
`

// AwaitFamily waits for the processes that Family starts.
func (d *Driver) AwaitFamily() (pids []string) {
	d.T.Helper()
	for _, name := range []string{"child", "leader", "orphan"} {
		pids = append(pids, strings.TrimSpace(d.Read(name)))
	}
	return pids
}

// Alive returns those of the processes that still run.
func Alive(pids []string) []string {
	return slices.DeleteFunc(slices.Clone(pids), func(pid string) bool {
		stat, err := os.ReadFile("/proc/" + pid + "/stat")
		return err != nil || strings.Contains(string(stat), ") Z ")
	})
}

// AwaitGone waits until none of the processes runs.
func (d *Driver) AwaitGone(pids []string) {
	d.T.Helper()
	d.Eventually(func() error {
		if left := Alive(pids); len(left) > 0 {
			return fmt.Errorf("processes %v still run", left)
		}
		return nil
	})
}

// Equal reports a difference between got and want.
func Equal[T comparable](d *Driver, what string, got, want T) {
	d.T.Helper()
	if got != want {
		d.T.Errorf("%s is %#v, want %#v", what, got, want)
	}
}

// small is Script with a request that lets many cases run at once on any cluster.
func small(body string) sched.Spec {
	spec := Script(body)
	spec.Resources = resources.Request{CPUs: 1, Memory: 100 * resources.MB, Time: 5 * time.Minute}
	return spec
}
