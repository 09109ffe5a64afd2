package jobfile_test

import (
	"bytes"
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"portico/internal/jobfile"
	"portico/internal/resources"
	"portico/testbed"
)

// sbatch returns the id of a job that is cancelled when the test ends, or else Slurm's complaint.
func sbatch(t *testing.T, u *testbed.User, script []byte, env []string, flags ...string) (id, complaint string) {
	t.Helper()
	cmd := u.Command("sbatch", append([]string{"--parsable"}, flags...)...)
	cmd.Stdin, cmd.Env = bytes.NewReader(script), slices.Concat(u.Env, env)
	result := u.Finish(cmd)
	if id, _, _ = strings.Cut(strings.TrimSpace(result.Stdout), ";"); id != "" {
		t.Cleanup(func() { u.Finish(u.Command("scancel", id)) })
	}
	return id, result.Stderr
}

func TestSlurmAgreesWithTheRequest(t *testing.T) {
	u := testbed.OnSlurm(t, "alice")
	for _, f := range forms {
		t.Run(f.directives, func(t *testing.T) {
			job := f.read(t)
			id, complaint := sbatch(t, u, job.Script, job.Env, append(job.Flags, "--hold")...)
			if id == "" {
				t.Fatalf("%q with %q: %s", job.Script, job.Flags, complaint)
			}
			shown, r := pairs(u.Exec("scontrol", "show", "job", id)), job.Request
			nodes := max(r.Nodes, 1)
			shown["NumNodes"], _, _ = strings.Cut(shown["NumNodes"], "-")
			limit, _ := jobfile.SlurmTime(shown["TimeLimit"])
			memory, _ := jobfile.SlurmSize(shown["MinMemoryNode"], resources.MB)
			perCore, _ := jobfile.SlurmSize(shown["MinMemoryCPU"], resources.MB)
			gpus := pairs(strings.ReplaceAll(strings.ReplaceAll(shown["TRES"], ",", " "), ":a100", ""))["gres/gpu"]
			if r.Memory == 0 {
				r.MemoryPerCPU = cmp.Or(r.MemoryPerCPU, resources.GB) // the testbed's default
			}
			for what, c := range map[string][2]any{
				"nodes": {shown["NumNodes"], strconv.Itoa(nodes)}, "tasks": {shown["NumTasks"], strconv.Itoa(cmp.Or(job.Tasks, nodes))},
				"cores": {shown["NumCPUs"], strconv.Itoa(r.Cores() * nodes)}, "GPUs": {cmp.Or(gpus, "0"), strconv.Itoa(r.GPUCount() * nodes)},
				"memory": {memory, r.Memory}, "memory per core": {perCore, r.MemoryPerCPU}, "time": {limit, cmp.Or(r.Time, time.Hour)},
				"partition": {shown["Partition"], cmp.Or(r.Partition, "batch")},
				"array":     {strings.ReplaceAll(shown["ArrayTaskId"], "1-7:2", "1,3,5,7"), job.Array.String()},
			} {
				if c[0] != c[1] {
					t.Errorf("%s: Slurm has %v, and the request %v", what, c[0], c[1])
				}
			}
		})
	}
}

func TestSlurmRefusesTheSame(t *testing.T) {
	u := testbed.OnSlurm(t, "alice")
	for directives := range refused {
		if id, _ := sbatch(t, u, script(directives), nil, "--hold"); id != "" {
			t.Errorf("sbatch accepts %q", directives)
		}
	}
}

func TestSlurmWritesToTheOutputPath(t *testing.T) {
	u := testbed.OnSlurm(t, "alice")
	var paths []string
	for _, c := range [][2]string{{"", ""}, {"", "3"}, {"%x-%u-%J-%s-%2t-%n-%A-%a", ""}, {"%A_%3a-%20j", "3"}, {"%%j-%z-%5z-%", ""}, {`\%j\\%j`, ""}} {
		flags := []string{"--mem=50", "--job-name=a b"}
		if c[0] != "" {
			flags = append(flags, "--output="+c[0])
		}
		id, complaint := sbatch(t, u, script("--array="+c[1]), nil, flags...)
		if id == "" {
			t.Fatal(complaint)
		}
		values := jobfile.PathValues{Number: id, Name: "a b", User: u.Name}
		if c[1] != "" {
			values.Array, values.Index = id, 3
		}
		paths = append(paths, jobfile.OutputPath(c[0], u.Home, values))
	}
	for _, path := range paths {
		testbed.Eventually(t, func() error {
			_, err := os.Stat(path)
			return err
		})
	}
}
