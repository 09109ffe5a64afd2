package e2e

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"portico/internal/api"
	"portico/testbed"
)

// hungry needs about 300 MB.
const hungry = "head -c 300M /dev/zero | (tail -n 1; sleep 3) | (sleep 3; wc -c)\nexit ${PIPESTATUS[1]}"

func TestFromTheCommandLine(t *testing.T) {
	t.Parallel()
	alice := onSlurm(t, "alice")
	alice.Settings("") // the clusters are found
	has(t, alice.Run("cluster", "list"), "genius (default)", "wice")
	has(t, alice.Run("cluster", "show", "wice"), "lp_vision", "16 hours, 1 node, 8 cores", "a100 GPUs")

	first := alice.submit("wice", held+"true")
	id := alice.submit("wice", "#SBATCH --dependency=afterok:"+first+"\necho on $SLURM_CLUSTER_NAME\n"+gate+"echo done")
	until(t, func() string { return alice.show("wice", id).Explanation }, func(s string) bool { return strings.Contains(s, "another job that it depends on") })
	alice.Run("job", "hold", "--cluster", "wice", id)
	equal(t, "the state", alice.show("wice", id).State, "held")
	alice.Run("job", "release", "--cluster", "wice", first, id)
	has(t, value(alice.await("wice", id, "running").NodeList), "wice-")
	alice.fails("cannot be held", "job", "hold", "--cluster", "wice", id)
	alice.Write("go", "")
	equal(t, "the output", alice.Run("job", "logs", "-f", "--cluster", "wice", id), "on wice\ndone")
	equal(t, "the exit code", encode(alice.show("wice", id).ExitCode), "0")
}

func TestMoreMemoryFromTheCommandLine(t *testing.T) {
	t.Parallel()
	alice := onSlurm(t, "alice")
	r := alice.Try("submit", "--cluster", "wice", "--memory", "100M", "--wait", alice.script(hungry))
	equal(t, "the exit status", r.Status, 1)
	has(t, r.Stderr, "Ran out of memory", "100 MB")
	_, offered, ok := strings.Cut(r.Stderr, "more memory (1 GB): portico ")
	if !ok {
		t.Fatalf("no remedy in %q", r.Stderr)
	}
	again := decode[api.JobDetail](t, alice.Run(append(strings.Fields(offered), "--wait", "--json")...))
	equal(t, "the new job", again.Cluster+" "+again.State, "wice succeeded")
	equal(t, "its memory", value(again.MemoryBytes), 1<<30)
}

func TestWithCurl(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("curl"); err != nil {
		testbed.Missing(t, "curl")
	}
	alice := onSlurm(t, "alice")
	portal := alice.Serve()
	curl := func(path string, args ...string) string {
		t.Helper()
		return alice.Exec("curl", append(args, "-sS", "--noproxy", "*", "--fail-with-body", "-H", "Authorization: Bearer "+portal.Token(), portal.URL+"/api/v1"+path)...)
	}
	await := func(path string, ok func(api.JobDetail) bool) api.JobDetail {
		t.Helper()
		return until(t, func() api.JobDetail { return decode[api.JobDetail](t, curl(path)) }, ok)
	}
	// A plain -d, as people type it, calls the body a form.
	job := decode[api.Job](t, curl("/jobs", "-d", encode(map[string]any{"cluster": "wice", "path": alice.script(held + "echo hello\n" + gate + hungry), "memory": "100M", "cpus": 1})))
	path := "/jobs/wice/" + job.ID
	equal(t, "the state", job.State, "held")
	curl(path+"/release", "-X", "POST")
	await(path, func(j api.JobDetail) bool { return j.State == "running" })
	until(t, func() string { return portal.API("GET", path+"/logs", "").Body }, func(s string) bool { return s == "hello\n" })
	equal(t, "a range of the output", curl(path+"/logs", "-r", "1-3"), "ell")
	alice.Write("go", "")
	ended := await(path, func(j api.JobDetail) bool { return len(j.Remedies) > 0 })
	has(t, ended.Explanation, "Ran out of memory")

	alice.script(hungry)
	again := decode[api.SubmittedJob](t, curl(path+"/rerun", "--json", encode(ended.Remedies[0].Resources)))
	has(t, encode(again.Notes), "has changed")
	await("/jobs/wice/"+again.ID, func(j api.JobDetail) bool {
		return j.State == "succeeded" && j.Usage != nil && j.Usage.PeakMemoryBytes > 200<<20
	})
}

func TestALocalJobOutlivesTheServer(t *testing.T) {
	t.Parallel()
	alice := onLaptop(t)
	portal := alice.Serve()
	job := expect[api.Job](t, 201, portal.API("POST", "/jobs", encode(map[string]string{"script": gate + "echo job $SLURM_JOB_ID"})))
	equal(t, "the cluster", job.Cluster, "local")
	alice.await("local", job.ID, "running")
	portal.Kill()
	alice.Write("go", "")
	alice.await("local", job.ID, "succeeded")
	equal(t, "the output", alice.Serve().API("GET", "/jobs/local/"+job.ID+"/logs", "").Body, "job "+job.ID+"\n")
}

// notFromTheLogin is variables of the connection, of its terminal, and of other schedulers' sshd settings.
var notFromTheLogin = regexp.MustCompile(`^(SSH_|XDG_|OLDPWD|MAIL|MOTD_SHOWN|LS_|CONDOR_|SGE_)`)

func TestAJobHasTheEnvironmentOfALogin(t *testing.T) {
	t.Parallel()
	alice := onSlurm(t, "alice")
	alice.Env = append(alice.Env, "SERVER_SECRET=1", "SLURM_MEM_PER_CPU=5", "SBATCH_PARTITION=bigmem")
	script := "#!/bin/bash -e\nmodule load Python\nsrun bash -c 'compgen -e'\necho PATH=$PATH\necho partition=$SLURM_JOB_PARTITION\n"
	portal := alice.Serve()
	job := expect[api.Job](t, 201, portal.API("POST", "/jobs", encode(map[string]string{"cluster": "wice", "script": script})))
	alice.await("wice", job.ID, "succeeded")
	ours := "\n" + portal.API("GET", "/jobs/wice/"+job.ID+"/logs", "").Body
	for _, name := range []string{"SERVER_SECRET", "PORTICO_CONFIG", "GORACE", "SBATCH_PARTITION"} {
		if strings.Contains(ours, name) {
			t.Errorf("the job has the server's %s", name)
		}
	}

	ssh := exec.Command("ssh", "-tt", "-F", filepath.Join(testbed.Dir(t), "ssh", "config"), "alice@testbed")
	ssh.Stdin = strings.NewReader("unset HISTFILE; cd " + alice.Home + "; sbatch -M wice --wait -o ssh.out " + alice.Write("ssh.sh", script) + "; exit\n")
	if out, err := ssh.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for line := range strings.Lines(read(t, alice.Path("ssh.out"))) {
		if !notFromTheLogin.MatchString(line) {
			has(t, ours, "\n"+line)
		}
	}
}
