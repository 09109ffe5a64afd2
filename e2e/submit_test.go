package e2e

import (
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"

	"portico/internal/api"
	"portico/testbed"
)

func TestLimitsAreCheckedBeforeSending(t *testing.T) {
	t.Parallel()
	alice := onSlurm(t, "alice")
	calls := alice.counted("sbatch")
	alice.fails("allows 8 cores; this job asks for 9", "submit", "--partition", "interactive", "--cpus", "9", "--", "true")
	alice.fails("allows 16 hours; this job asks for 17 hours", "submit", "--partition", "interactive", alice.script("#SBATCH -t 17:00:00\ntrue"))
	alice.fails("a100", "submit", "--gpus", "h100:1", "--", "true")
	isProblem(t, alice.Serve().API("POST", "/jobs", `{"command": ["true"], "partition": "interactive", "cpus": 9}`), 422, "cpu_limit")
	equal(t, "calls of sbatch", calls(), 0)
	alice.submit("genius", held, "--partition", "interactive", "--cpus", "8", "--time", "16h")
	alice.fails("you can use lp_shared or lp_vision", "submit", "--account", "nobody", "--", "true")
}

func TestFieldsAndChoicesComeWithNotes(t *testing.T) {
	t.Parallel()
	alice := onSlurm(t, "alice")
	job := decode[api.SubmittedJob](t, alice.Run("submit", "--json", "--memory", "300M", "--gpus", "1", alice.script(held+"#SBATCH --mem-per-cpu=2G\ntrue")))
	equal(t, "the job", fmt.Sprint(value(job.Partition), " ", job.GPUs, " ", value(job.MemoryBytes)>>20), "gpu 1 300")
	has(t, encode(job.Notes), "mem-per-cpu", "No partition was named")

	total := alice.show("genius", alice.submit("genius", held+"#SBATCH --gpus=2\ntrue"))
	equal(t, "a job with --gpus=2", fmt.Sprint(value(total.Partition), " ", total.GPUs), "gpu 2")
	equal(t, "the script's cluster", decode[api.Job](t, alice.Run("submit", "--json", alice.script(held+"#SBATCH -M wice\ntrue"))).Cluster, "wice")
}

func TestAScriptFromWindowsIsMended(t *testing.T) {
	t.Parallel()
	alice := onSlurm(t, "alice")
	const saved = "\xef\xbb\xbf#!/bin/bash\r\n#SBATCH -J windows\r\necho fine\r\n"
	path := alice.Write("job.sh", saved)
	job := decode[api.JobDetail](t, alice.Run("submit", "--wait", "--json", path))
	has(t, encode(job.Notes), "Windows")
	equal(t, "the name", job.Name, "windows")
	equal(t, "the output", alice.Run("job", "logs", "--cluster", "genius", job.ID), "fine")
	equal(t, "the file", read(t, path), saved)
}

func TestOddNamesListIntact(t *testing.T) {
	t.Parallel()
	alice := onSlurm(t, "alice")
	names := map[string]string{}
	for _, name := range []string{"two  words|x+y", `it's "so" 100%`, "line\nbreak\x1b[31m", "<img src=x>&amp;", "caf\xe9"} {
		names[alice.submit("genius", held, "--name", name, "--workdir", alice.Mkdir(name))] = name
	}
	check := func(state string) {
		t.Helper()
		jobs := alice.list("genius")
		for id, name := range names {
			job := find(jobs, id)
			dir, _ := url.PathUnescape(value(job.Workdir))
			equal(t, "the job", job.State+" "+job.Name+" "+dir, state+" "+strings.ToValidUTF8(name, "\ufffd")+" "+alice.Path(name))
		}
		has(t, alice.Run("job", "list", "--cluster", "genius"), `line\nbreak\x1b[31m`, `caf\xe9`)
	}
	check("held")
	portal := alice.Serve()
	browser := portal.SignIn()
	page := until(t, func() string {
		return testbed.Fetch(t, browser, "GET", portal.URL+"/jobs?cluster=genius&state=held", "").Body
	},
		func(s string) bool { return strings.Contains(s, "&lt;img src=x&gt;&amp;amp;") })
	equal(t, "a name taken for HTML", strings.Contains(page, "<img src=x>"), false)
	portal.Stop()

	cancel := []string{"job", "cancel", "--cluster", "genius"}
	for id := range names {
		cancel = append(cancel, id)
	}
	alice.Run(cancel...)
	check("cancelled")
	alice.forget()
	check("cancelled")
}

func TestChatterAndFormatsChangeNothing(t *testing.T) {
	t.Parallel()
	alice := onSlurm(t, "alice")
	plain := alice.Env
	defer func() { alice.Env = plain }() // for the clean-up
	alice.Env = append(alice.Env, "SQUEUE_FORMAT=%u", "SQUEUE_FORMAT2=UserName", "SQUEUE_STATES=R", "SQUEUE_PARTITION=gpu", "SACCT_FORMAT=User",
		"SINFO_PARTITION=gpu", "SCANCEL_STATE=RUNNING", "SLURM_TIME_FORMAT=relative", "SLURM_CLUSTERS=wice", "SBATCH_WAIT=1")
	for _, program := range []string{"sbatch", "squeue", "sacct", "sinfo", "scontrol", "sacctmgr", "scancel"} {
		alice.Wrap(program, `echo '| Welcome: 500 credits |'; echo 2026; echo 'lua: job 99 timed out' >&2; trap 'echo Bye' EXIT; "$real" "$@"; exit`)
	}
	id := alice.submit("genius", held)
	job := find(alice.list("genius"), id)
	equal(t, "the job", job.State+" "+value(job.Workdir), "held "+alice.Home)
	equal(t, "a missing time", job.SubmittedAt == nil, false)
	equal(t, "the nodes", decode[api.Cluster](t, alice.Run("cluster", "show", "--json")).NodeCount, 4)
	alice.fails("No node has the features", "submit", "--constraint", "nothing", "--", "true")
	alice.Run("job", "cancel", "--cluster", "genius", id)
	equal(t, "the state", alice.show("genius", id).State, "cancelled")
}

func TestALostAnswerGivesOneJob(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]string{
		"sbatch hangs":     `"$real" "$@" >/dev/null; sleep 600`,
		"sbatch times out": `"$real" "$@" >/dev/null; echo 'sbatch: error: Batch job submission failed: Socket timed out on send/recv operation' >&2; exit 1`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			alice := onSlurm(t, "alice", "timeout: 5s")
			alice.Wrap("sbatch", fault)
			id := alice.submit("genius", held)
			equal(t, "the queue", fmt.Sprint(alice.queued("genius")), "["+id+"]")

			portal := alice.Serve()
			body, key := `{"cluster": "wice", "path": "job.sh"}`, alice.Home
			answers := make([]testbed.Answer, 4)
			var group sync.WaitGroup
			for i := range answers {
				group.Go(func() { answers[i] = portal.API("POST", "/jobs", body, "Idempotency-Key", key) })
			}
			group.Wait()
			portal.Stop()
			portal = alice.Serve()
			for _, answer := range append(answers, portal.API("POST", "/jobs", body, "Idempotency-Key", key)) {
				equal(t, "the queue", fmt.Sprint(alice.queued("wice")), "["+expect[api.Job](t, 201, answer).ID+"]")
			}
			isProblem(t, portal.API("POST", "/jobs", `{"command": ["true"]}`, "Idempotency-Key", key), 422, "key_reused")
		})
	}
}

func TestAnUnconfirmedJobIsFoundWhenSlurmReturns(t *testing.T) {
	t.Parallel()
	alice := onSlurm(t, "alice")
	alice.Wrap("sbatch", `"$real" "$@" >/dev/null; echo 'sbatch: error: Socket timed out on send/recv operation' >&2; exit 1`)
	alice.Wrap("squeue", controllerDown)
	portal := alice.Serve()
	post := func() testbed.Answer {
		return portal.API("POST", "/jobs", encode(map[string]string{"script": held + "echo kept"}), "Idempotency-Key", alice.Home)
	}
	isProblem(t, post(), 503, "submission_uncertain")
	isProblem(t, post(), 503, "submission_uncertain")
	alice.Wrap("squeue", "")
	id := expect[api.Job](t, 201, post()).ID
	equal(t, "the queue", fmt.Sprint(alice.queued("genius")), "["+id+"]")
	has(t, alice.Run("job", "show", "--script", "--cluster", "genius", id), "echo kept")
}
