package slurm

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"
	"time"

	"portico/internal/jobfile"
	"portico/internal/problem"
	"portico/internal/resources"
	"portico/internal/sched"
)

// Recall implements sched.Recaller. The script comes from the controller while
// it has the job, and else from its file. The options and arguments come from
// the command line in accounting, which has lost its quotes. Without that line,
// the request is what the job was given.
func (s *Scheduler) Recall(ctx context.Context, job sched.Job) (spec sched.Spec, path string, err error) {
	line, err := s.submitLine(ctx, job)
	if err != nil && !unsupported(err) {
		return spec, "", err
	}
	directives, wrap, rest := jobfile.SplitCommandLine(line)
	spec = sched.Spec{Workdir: string(job.Workdir), Name: string(job.Name)}
	if line == nil && !strings.Contains(string(job.ID), "+") {
		spec.Resources = requestOf(job)
	}
	if len(rest) > 0 && rest[0] != "/dev/stdin" {
		if path = rest[0]; !filepath.IsAbs(path) {
			path = filepath.Join(spec.Workdir, path)
		}
	}
	if len(rest) > 0 {
		spec.Args = rest[1:]
	}

	script, _ := s.run(ctx, "scontrol", "write", "batch_script", string(job.Group()), "-")
	switch {
	case strings.HasPrefix(script, "#!"):
		spec.Script = []byte(script)
	case wrap != "":
		spec.Script = []byte("#!/bin/sh\n" + wrap + "\n")
	case path != "":
		if spec.Script, _, err = jobfile.Load(path); err != nil {
			return spec, "", err
		}
	default:
		return spec, "", problem.New(problem.NotFound, "script_gone", "Slurm no longer has the script of job %s.", job.ID).
			Then("Submit the script anew. Portico keeps those that it submits.")
	}
	spec.Script = jobfile.WithDirectives(spec.Script, directives)
	return spec, path, nil
}

// requestOf leaves cores and nodes to the script, as only it tells how they are
// shared between tasks.
func requestOf(job sched.Job) resources.Request {
	r := resources.Request{Partition: job.Partition, Account: job.Account, Memory: job.Memory, Time: job.TimeLimit}
	if job.GPUs.Count > 0 {
		r.GPUs = &job.GPUs
	}
	return r
}

// accountingLag is how long a new job's command line may take to reach accounting.
const accountingLag = 15 * time.Second

// submitLine is the arguments that sbatch was given, or nil if they are not kept.
func (s *Scheduler) submitLine(ctx context.Context, job sched.Job) ([]string, error) {
	for {
		separator, line := newSeparator(), ""
		out, err := s.run(ctx, "sacct", "--jobs="+string(job.Group()), "--allocations", "--noheader", "--parsable", "--delimiter="+separator, "--format=JobID,SubmitLine")
		if err == nil {
			err = eachRow(out, separator, 2, func(f []string) error {
				line = cmp.Or(f[1], line)
				return nil
			})
		}
		if words := strings.Split(line, " "); filepath.Base(words[0]) == "sbatch" {
			return words[1:], err
		}
		if err != nil || line != "" || time.Since(job.Submitted).Abs() > accountingLag {
			return nil, err
		}
		time.Sleep(time.Second)
	}
}
