package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"portico/internal/command"
	"portico/internal/jobfile"
	"portico/internal/resources"
	"portico/internal/sched"
	"portico/internal/text"
)

// accountingFields are in the order that readAccounting reads them.
var accountingFields = []string{
	"JobID", "JobIDRaw", "JobName", "User", "State", "Reason", "ExitCode", "Partition", "Account", "NodeList",
	"AllocTRES", "ReqTRES", "Timelimit", "Submit", "Start", "End", "WorkDir", "Comment",
	"TotalCPU", "TRESUsageInTot", "MaxRSS",
}

func unsupported(err error) bool { return errors.Is(err, errors.ErrUnsupported) }

// History implements sched.Historian.
func (s *Scheduler) History(ctx context.Context, since time.Time, allUsers bool) ([]sched.Job, error) {
	who := "--user=" + s.User
	if allUsers {
		who = "--allusers"
	}
	// A relative start does not depend on the two sides agreeing on a time zone.
	start := fmt.Sprintf("--starttime=now-%dminutes", int(time.Since(since).Minutes())+1)
	jobs, err := s.sacct(ctx, who, "--allocations", start, "--endtime=now+1minutes", "--state=BF,CA,CD,DL,F,NF,OOM,PR,TO")
	return slices.DeleteFunc(jobs, func(j sched.Job) bool { return j.State.Active() || j.Ended.Before(since.Truncate(time.Second)) }), err
}

// accounted returns these jobs with their usage, which is on the rows of their steps.
func (s *Scheduler) accounted(ctx context.Context, ids []sched.ID) ([]sched.Job, error) {
	return s.sacct(ctx, "--jobs="+joinIDs(ids))
}

func (s *Scheduler) sacct(ctx context.Context, filter ...string) ([]sched.Job, error) {
	separator := newSeparator()
	out, err := s.run(ctx, "sacct", append(filter, "--noheader", "--parsable", "--noconvert", "--delimiter="+separator, "--format="+strings.Join(accountingFields, ","))...)
	if err != nil {
		return nil, err
	}
	return s.readAccounting(ctx, out, separator)
}

func (s *Scheduler) readAccounting(ctx context.Context, out, separator string) (jobs []sched.Job, err error) {
	shape, limit := memo(parseTRES), memo(timeLimit)
	err = eachRow(out, separator, len(accountingFields), func(f []string) error {
		if _, _, isStep := strings.Cut(f[0], "."); isStep {
			if n := len(jobs); n > 0 && epoch(f[15]) != (time.Time{}) {
				cpu, _ := jobfile.SlurmTime(f[18])
				s.addStep(ctx, &jobs[n-1], cpu, f[19], f[20], shape(f[10]).nodes)
			}
			return nil
		}
		if emptied(f[0]) {
			return nil
		}
		job := sched.Job{
			Number: f[1], Name: text.Raw(f[2]), User: f[3], Partition: f[7], Account: f[8], NodeList: known(f[9]),
			TimeLimit: limit(f[12]), Submitted: epoch(f[13]), Workdir: text.Raw(f[16]), Tag: tagIn(f[17]),
		}
		if !setID(&job, f[0]) {
			return garbled(f)
		}
		setShape(&job, shape(cmp.Or(f[10], f[11])))
		state, by, _ := strings.Cut(f[4], " by ")
		reason := f[5]
		if state == "FAILED" && job.NodeList != "" {
			reason = "" // accounting keeps why the job waited, not why it failed
		}
		setOutcome(&job, state, reason, f[6], epoch(f[14]), epoch(f[15]))
		if uid, err := strconv.Atoi(by); err == nil {
			job.CancelledBy = s.userName(ctx, uid)
		}
		jobs = append(jobs, job)
		return nil
	})
	return jobs, err
}

// addStep adds one step's usage to its job. Steps may overlap or follow each
// other, so the largest one's memory is a lower bound on the job's peak.
func (s *Scheduler) addStep(ctx context.Context, job *sched.Job, cpu time.Duration, total, largestTask string, nodes int) {
	if job.Usage == nil {
		job.Usage = &sched.Usage{Interval: s.sampleInterval(ctx)}
	}
	sum, _ := jobfile.SlurmSize(tresValue(total, "mem"), 1)
	task, _ := jobfile.SlurmSize(largestTask, 1)
	job.Usage.CPUTime += cpu
	job.Usage.PeakMemory = max(job.Usage.PeakMemory, task, sum/resources.Size(max(nodes, 1)))
}

// sampleInterval is the time between the cluster's samples of a job's memory.
func (s *Scheduler) sampleInterval(ctx context.Context) time.Duration {
	s.intervalOnce.Do(func() {
		config, _ := s.config(ctx)
		frequency := config["JobAcctGatherFrequency"]
		s.interval = time.Duration(cmp.Or(number(frequency), number(tresValue(frequency, "task")), 30)) * time.Second
	})
	return s.interval
}

func (s *Scheduler) userName(ctx context.Context, uid int) string {
	if name, ok := s.names.Load(uid); ok {
		return fmt.Sprint(name)
	}
	name := command.LookupAccount(ctx, uid).Name
	s.names.Store(uid, name)
	return name
}
