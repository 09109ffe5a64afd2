package e2e

import (
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"portico/internal/api"
	"portico/testbed"
)

func TestBuiltInTemplatesRunOnSlurm(t *testing.T) {
	t.Parallel()
	for template, c := range map[string]struct{ partition, output string }{
		"cpu": {"batch", "with 1 core"}, "gpu": {"gpu", "with GPU "}, "bigmem": {"bigmem", "with 262144 MB"},
	} {
		t.Run(template, func(t *testing.T) {
			t.Parallel()
			alice := onSlurm(t, "alice")
			number := alice.Run("draft", "create", "--template", template, "--cluster", "wice", "--name", "my "+template, "--account", "lp_vision")
			job := decode[api.JobDetail](t, alice.Run("draft", "submit", "--wait", "--json", number))
			equal(t, "the job", [4]string{job.Cluster, job.Name, value(job.Partition), value(job.Account)}, [4]string{"wice", "my " + template, c.partition, "lp_vision"})
			has(t, read(t, value(job.Stdout)), c.output)
		})
	}
}

func TestFormValuesReachTheJobAsVariables(t *testing.T) {
	t.Parallel()
	const hostile = `a,b "$(touch pasted)" ; é`
	for _, cluster := range []string{"local", "genius"} {
		for _, export := range []string{"", "#SBATCH --export=NONE\n"} {
			t.Run(cluster+export, func(t *testing.T) {
				t.Parallel()
				alice := onLaptop(t)
				if cluster != "local" {
					alice = onSlurm(t, "alice")
				}
				alice.Write("fit/run.sh", "#!/bin/bash\n#SBATCH -J own\n"+export+`echo "[$INPUT] [$STEPS]"`)
				alice.Write("fit/form.yml", "fields:\n- {name: INPUT, required: true}\n- {name: STEPS, type: integer, default: 3}\n")
				alice.Run("draft", "create", "--from", "fit")
				alice.fails("INPUT needs a value", "draft", "submit", "1")
				alice.Run("draft", "set", "1", "--set", "INPUT="+hostile)
				first := decode[api.JobDetail](t, alice.Run("draft", "submit", "--wait", "--json", "1"))
				equal(t, "the script's own name", first.Name, "own")
				alice.Run("draft", "set", "1", "--set", "STEPS=4")
				again := decode[api.JobDetail](t, alice.Run("job", "rerun", "--wait", "--json", "--cluster", cluster, first.ID))
				for _, job := range []api.JobDetail{first, again} {
					has(t, read(t, value(job.Stdout)), "["+hostile+"] [3]\n")
				}
				runs := decode[api.DraftDetail](t, alice.Run("draft", "show", "--json", "1")).Runs
				equal(t, "the runs", strings.Join(api.Map(runs, func(j api.Job) string { return j.ID }), " "), again.ID+" "+first.ID)
			})
		}
	}
}

func TestADraftsLifeThroughTheAPI(t *testing.T) {
	t.Parallel()
	alice := onLaptop(t)
	alice.Settings("data_dir: ~/data\ntemplate_dirs: [~/site]")
	alice.Write("site/a %\xff/run.sh", "#!/bin/bash\n"+held+"true")
	alice.Write("site/a %\xff/form.yml", "fields: [{name: RATE, type: number}, {name: FAST, type: checkbox}]")
	portal := alice.Serve()
	id := get[api.TemplateList](t, portal, "/templates").Items[0].ID
	equal(t, "the script", value(get[api.TemplateDetail](t, portal, "/templates/"+id).Script), "run.sh")
	has(t, portal.API("GET", "/templates/builtin/cpu/script", "").Body, "#SBATCH --mem=")
	equal(t, "items to copy", expect[api.CopyPreview](t, 200, portal.API("POST", "/templates/preview", `{"from": "`+id+`"}`)).Items, 2)
	own := expect[api.Template](t, 201, portal.API("POST", "/templates", `{"name": "Mine", "template": "`+id+`"}`))
	equal(t, "the notes", expect[api.Template](t, 200, portal.API("PATCH", "/templates/"+own.ID, `{"notes": "a\nb"}`)).Notes, "a\nb")
	d := expect[api.Draft](t, 201, portal.API("POST", "/drafts", `{"template": "my/mine", "values": {"RATE": 0.5, "FAST": true}}`))
	equal(t, "the draft", d.Path+encode(d.Values), alice.Path("data/drafts/1")+`{"FAST":"1","RATE":"0.5"}`)
	equal(t, "deleting the template", portal.API("DELETE", "/templates/my/mine", "").Status, 204)

	var clicks sync.WaitGroup
	for _, key := range []string{"one", "one", "one", "two"} {
		clicks.Go(func() {
			equal(t, "submitting", portal.API("POST", "/drafts/1/submit", "", "Idempotency-Key", key).Status, 201)
		})
	}
	clicks.Wait()
	equal(t, "runs", len(get[api.DraftDetail](t, portal, "/drafts/1").Runs), 2)
	isProblem(t, portal.API("DELETE", "/drafts/1?files=delete", ""), 409, "draft_active")

	testbed.Must(t, os.Rename(d.Path, alice.Path("data/drafts/final")))
	lost := get[api.DraftDetail](t, portal, "/drafts/1")
	equal(t, "missing", lost.Missing && get[api.DraftList](t, portal, "/drafts").Items[0].Missing, true)
	isProblem(t, portal.API("POST", "/drafts/1/submit", ""), 409, "folder_missing")
	equal(t, "stopped", len(expect[api.JobRefs](t, 200, portal.API("POST", "/drafts/1/stop", "")).Jobs), 2)
	found := expect[api.DraftDetail](t, 200, portal.API("PATCH", "/drafts/1", encode(map[string]string{"path": lost.Candidates[0]})))
	equal(t, "found again", !found.Missing && found.Problem == nil && len(found.Runs) == 2, true)
	until(t, func() []api.Job { return get[api.DraftDetail](t, portal, "/drafts/1").Runs }, func(runs []api.Job) bool {
		return runs[0].State == "cancelled" && runs[1].State == "cancelled"
	})
	equal(t, "removing", portal.API("DELETE", "/drafts/1?files=delete", "").Status, 204)
	_, err := os.Stat(found.Path)
	equal(t, "the folder has gone", os.IsNotExist(err), true)
	equal(t, "the next number", expect[api.Draft](t, 201, portal.API("POST", "/drafts", "")).Number, 2)

	isProblem(t, portal.API("GET", "/drafts/1", ""), 404, "no_such_draft")
	isProblem(t, portal.API("GET", "/drafts?cursor=x", ""), 400, "bad_cursor")
	isProblem(t, portal.API("POST", "/drafts", `{"draft": 2, "from": "site"}`), 400, "two_origins")
	isProblem(t, portal.API("POST", "/drafts", `{"cluster": "mars"}`), 404, "no_such_cluster")
	isProblem(t, portal.API("PATCH", "/drafts/2", `{"name": "a\nb"}`), 400, "bad_name")
	isProblem(t, portal.API("DELETE", "/templates/my/..%2Fdrafts", ""), 404, "no_such_template")
	isProblem(t, portal.API("DELETE", "/templates/"+id, ""), 403, "not_your_template")
	reader := "Bearer " + alice.Run("token", "create", "reader", "--read-only")
	isProblem(t, testbed.Fetch(t, http.DefaultClient, "GET", portal.URL+"/api/v1/templates/"+id+"/script", "", "Authorization", reader), 403, "read_only_token")
}

func TestAReadOnlyTokenSeesNoValuesOfDraftsOrTemplates(t *testing.T) {
	t.Parallel()
	alice := onLaptop(t)
	alice.Write("portico/templates/fit/run.sh", "#!/bin/bash\ntrue")
	alice.Write("portico/templates/fit/manifest.yml", "notes: private-note")
	alice.Write("portico/templates/fit/form.yml", "fields: [{name: WORD, default: private-default}]")
	alice.Run("draft", "create", "--template", "fit", "--set", "WORD=private-value")
	portal, reader := alice.Serve(), "Bearer "+alice.Run("token", "create", "reader", "--read-only")
	for _, path := range []string{"/templates", "/templates/my/fit", "/drafts", "/drafts/1"} {
		has(t, portal.API("GET", path, "").Body, "private-")
		got := testbed.Fetch(t, http.DefaultClient, "GET", portal.URL+"/api/v1"+path, "", "Authorization", reader)
		if got.Status != 200 || strings.Contains(got.Body, "private-") {
			t.Errorf("%s gave %d: %s", path, got.Status, got.Body)
		}
	}
}
