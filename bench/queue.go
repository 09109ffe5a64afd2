package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"portico/internal/sched/slurm"
	"portico/testbed"
)

const queueLength = 10_000

// queue lists 10,000 separate jobs of bob's. It uses the cluster with accounting.
func queue(r *run) {
	bob, alice := testbed.OnSlurm(r, "bob"), testbed.OnSlurm(r, "alice")
	if past := strings.Count(bob.Run("job", "list"), "\n"); past > 1000 {
		r.Fatalf("bob has %d jobs from an earlier run; take the testbed down, delete its folder and start it again", past)
	}
	script := bob.Write("held.sh", "#!/bin/sh\ntrue\n")
	r.Cleanup(func() {
		bob.Exec("/bin/sh", "-c", `squeue -h --me -o '%i %o' | awk -v script="$0" '$2 == script {print $1}' | xargs -r scancel`, script)
	})
	bob.Exec("/bin/sh", "-c", fmt.Sprintf(`seq %d | shuf | xargs -P4 -I{} sbatch --hold --job-name=sample-{} "$0" >/dev/null`, queueLength), script)
	time.Sleep(15 * time.Second) // accounting takes the submissions in

	squeue := timing(func() {
		r.expect(bob.Exec("/usr/bin/squeue", "-h", "-a", "-t", "all", "--me", "--noconvert", "-O", strings.Join(slurm.QueueFields, ":|,")+":|"), "sample-")
	})
	first := func(user *testbed.User, ask func(*testbed.Portal) func()) func() time.Duration {
		return func() time.Duration {
			portal := user.Serve()
			defer portal.Stop()
			return timed(ask(portal))
		}
	}
	api := func(query string) func(*testbed.Portal) func() {
		return func(portal *testbed.Portal) func() {
			portal.Token()
			return func() {
				var list struct {
					Total int
					Stale bool
				}
				answer := portal.API(http.MethodGet, "/jobs?"+query, "")
				if _ = json.Unmarshal([]byte(answer.Body), &list); list.Total < queueLength || list.Stale {
					r.Fatalf("the list is short or stale: %.500s", answer.Body)
				}
			}
		}
	}
	page := func(portal *testbed.Portal) func() {
		client := portal.SignInOnly()
		return func() {
			for tries := 0; !strings.Contains(testbed.Fetch(r, client, http.MethodGet, portal.URL+"/jobs", "").Body, "sample-"); tries++ {
				if tries > 10 {
					r.Fatalf("the page never showed the jobs")
				}
			}
		}
	}
	took := medians(7, squeue, first(bob, api("")), first(alice, api("all_users=true")), first(bob, page),
		timing(func() { r.expect(bob.Run("job", "list"), "sample-") }))
	for i, what := range []string{"API, own jobs", "API, everyone's", "page", "`job list`, all rows"} {
		r.ratio("10,000 jobs, first answer: "+what, took[i+1], "squeue", took[0], 2)
	}

	portal := bob.Serve()
	client := portal.SignIn()
	api("")(portal)()
	get := func(query string) func() time.Duration {
		return timing(func() {
			r.expect(testbed.Fetch(r, client, http.MethodGet, portal.URL+"/jobs?"+query, "").Body, "sample-")
		})
	}
	took = medians(15, squeue, get("page=57"), get("sort=name"), get("search=sample-77&state=held"), timing(api("sort=-name")(portal)))
	for i, what := range []string{"page 57", "sort by name", "filter", "API, sorted"} {
		r.ratio("10,000 jobs, later: "+what, took[i+1], "squeue", took[0], 0.1)
	}
}
