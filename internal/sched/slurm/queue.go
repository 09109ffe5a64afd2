package slurm

import (
	"context"
	"slices"
	"strings"

	"portico/internal/jobfile"
	"portico/internal/resources"
	"portico/internal/sched"
	"portico/internal/text"
)

// QueueFields are what squeue is asked for, in the order that parseQueue reads them.
var QueueFields = []string{
	"JobArrayID", "JobID", "Name", "UserName", "State", "Reason", "exit_code", "Partition", "Account", "NodeList",
	"tres-alloc", "tres-per-node", "tres-per-job", "TimeLimit", "SubmitTime", "StartTime", "EndTime",
	"WorkDir", "STDOUT", "STDERR", "Comment",
}

// Queue implements sched.Scheduler.
func (s *Scheduler) Queue(ctx context.Context, allUsers bool) ([]sched.Job, error) {
	if allUsers {
		return s.squeue(ctx)
	}
	return s.squeue(ctx, "--user="+s.User)
}

func (s *Scheduler) squeue(ctx context.Context, filter ...string) ([]sched.Job, error) {
	separator := newSeparator()
	out, err := s.run(ctx, "squeue", append(filter, "--noheader", "--all", "--states=all", "--noconvert", fieldFormat(QueueFields, separator))...)
	if err != nil {
		return nil, err
	}
	return parseQueue(out, separator)
}

func parseQueue(out, separator string) ([]sched.Job, error) {
	jobs := make([]sched.Job, 0, strings.Count(out, separator)/len(QueueFields))
	shape, limit := memo(parseTRES), memo(timeLimit)
	err := eachRow(out, separator, len(QueueFields), func(f []string) error {
		if emptied(f[0]) {
			return nil
		}
		job := sched.Job{
			Number: f[1], Name: text.Raw(f[2]), User: f[3], Partition: f[7], Account: known(f[8]), NodeList: known(f[9]),
			TimeLimit: limit(f[13]), Submitted: epoch(f[14]), Workdir: text.Raw(f[17]), Tag: tagIn(f[20]),
		}
		if !setID(&job, f[0]) {
			return garbled(f)
		}
		t := shape(f[10])
		if t.gpus.Count == 0 { // clusters whose accounting does not track GPUs
			t.gpus = parseGPURequest(f[12])
		}
		setShape(&job, t)
		if perNode := parseGPURequest(f[11]); job.GPUs.Count == 0 {
			job.GPUs = perNode
		}
		setOutcome(&job, f[4], f[5], f[6], epoch(f[15]), epoch(f[16]))
		setOutput(&job, known(f[18]), known(f[19]))
		jobs = append(jobs, job)
		return nil
	})
	return jobs, err
}

// setOutput expands the output paths, which squeue prints as patterns.
func setOutput(job *sched.Job, stdout, stderr string) {
	values := jobfile.ValuesOf(job)
	expand := func(pattern string) text.Raw {
		// For an array member with the default name, 22.05 prints a plain job's.
		if values.Array != "" && strings.HasSuffix(pattern, "/slurm-"+job.Number+".out") {
			pattern = ""
		}
		return text.Raw(jobfile.OutputPath(pattern, string(job.Workdir), values))
	}
	job.Stdout = expand(stdout)
	if job.Stderr = job.Stdout; stderr != "" && stderr != stdout {
		job.Stderr = expand(stderr)
	}
}

// Jobs implements sched.Scheduler.
func (s *Scheduler) Jobs(ctx context.Context, ids []sched.ID) (all []sched.Job, err error) {
	for batch := range slices.Chunk(ids, maxIDs) {
		// Asked for a single id that it has forgotten, squeue fails.
		queued, err := s.squeue(ctx, "--jobs="+joinIDs(batch))
		if err != nil && !saysInvalidID(err) {
			return nil, err
		}
		recorded, err := s.accounted(ctx, batch)
		if err != nil && !unsupported(err) && !allPresent(batch, queued) {
			return nil, err
		}
		// Only the controller knows what is active. Accounting goes on listing
		// a cancelled array member, or a job lost in a crash, as if it were.
		inQueue := map[sched.ID]bool{}
		for i := range queued {
			inQueue[queued[i].ID] = true
		}
		recorded = slices.DeleteFunc(recorded, func(j sched.Job) bool { return j.State.Active() && !inQueue[j.ID] })
		s.addLiveUsage(ctx, queued)
		all = append(all, sched.Merge(queued, recorded)...)
	}
	return all, nil
}

func allPresent(ids []sched.ID, jobs []sched.Job) bool {
	present := map[sched.ID]bool{}
	for i := range jobs {
		present[jobs[i].Group()] = jobs[i].Members.IsZero() // an array's first members may have left the queue
	}
	return !slices.ContainsFunc(ids, func(id sched.ID) bool { return !present[id] })
}

// addLiveUsage asks sstat about running jobs. It knows the home cluster only,
// and a job is worth showing without its usage, so failures are passed over.
func (s *Scheduler) addLiveUsage(ctx context.Context, jobs []sched.Job) {
	running := map[string]*sched.Job{}
	var numbers []string
	for i := range jobs {
		if job := &jobs[i]; job.State == sched.Running && job.User == s.User && len(numbers) < 20 {
			running[job.Number], running[string(job.ID)] = job, job
			numbers = append(numbers, job.Number)
		}
	}
	if len(numbers) == 0 || s.Remote != "" {
		return
	}
	out, _ := s.run(ctx, "sstat", "-nP", "--allsteps", "--noconvert", "--jobs="+strings.Join(numbers, ","), "--format=JobID,TRESUsageInTot,MaxRSS")
	for _, row := range pipeRows(out, 3) {
		id, _, _ := strings.Cut(row[0], ".")
		cpu, _ := jobfile.SlurmTime(tresValue(row[1], "cpu"))
		// A step that has not been sampled yet reports an absurd time.
		if job := running[id]; job != nil && cpu < 3650*resources.Day {
			s.addStep(ctx, job, cpu, row[1], row[2], job.Nodes)
		}
	}
}

func tresValue(list, name string) string {
	for entry := range strings.SplitSeq(list, ",") {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}
