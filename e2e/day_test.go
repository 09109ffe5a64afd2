package e2e

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"portico/internal/api"
	"portico/testbed"
)

func TestADaysWorkThroughTheAPI(t *testing.T) {
	t.Parallel()
	testbed.NeedPrograms(t, "top")
	alice := testbed.OnSlurm(t, "alice").WithTerminals()
	t.Cleanup(func() { alice.Try("draft", "stop", "1") })
	portal := alice.Serve()
	type made struct{ ID, Path, Script string }

	for name, content := range map[string]string{"count/job.sh": "#!/bin/bash\n#SBATCH --mem=100M\n", "count/data/birds.csv": "adelie\ngentoo\n"} {
		route := tusRoute(t, tusStart(portal, len(content), "relativePath", name))
		equal(t, "uploading "+name, tusSend(portal, route, 0, content).Status, 204)
	}
	template := expect[made](t, 201, portal.API("POST", "/templates", `{"name": "count", "from": "count"}`))
	draft := expect[made](t, 201, portal.API("POST", "/drafts", encode(map[string]string{"template": template.ID})))

	script := "/files/content?path=" + draft.Path + "/" + draft.Script
	old := portal.API("GET", script, "")
	const added = "mkdir -p results; echo $SLURM_JOB_ID counts $(wc -l <data/birds.csv) | tee results/$SLURM_JOB_ID.txt\n"
	equal(t, "saving", portal.API("PUT", script, old.Body+added, "If-Match", old.Header.Get("ETag")).Status, 200)

	var ids []string
	for range 2 {
		id := expect[api.Job](t, 201, portal.API("POST", "/drafts/1/submit", "")).ID
		until(t, func() string { return get[api.Job](t, portal, "/jobs/genius/"+id).State }, func(state string) bool { return state == "succeeded" })
		equal(t, "the output", portal.API("GET", "/jobs/genius/"+id+"/logs", "").Body, id+" counts 2\n")
		ids = append(ids, id)
	}
	zipped := portal.API("GET", "/files/zip?path="+draft.Path+"/results", "").Body
	results, err := zip.NewReader(strings.NewReader(zipped), int64(len(zipped)))
	testbed.Must(t, err)
	equal(t, "entries in the zip", len(results.File), 3)
	for _, id := range ids {
		content, err := fs.ReadFile(results, fmt.Sprintf("results/%s.txt", id))
		testbed.Must(t, err)
		equal(t, "the result", string(content), id+" counts 2\n")
	}

	typeAndSee := func(keys, words string) {
		equal(t, "typing", portal.API("POST", "/terminals/watch/input", encode(map[string]string{"text": keys})).Status, 204)
		until(t, func() string { return portal.API("GET", "/terminals/watch/output", "").Body }, func(shown string) bool { return strings.Contains(shown, words) })
	}
	expect[made](t, 201, portal.API("POST", "/terminals", `{"name": "watch"}`))
	typeAndSee("top -d 0.5\r", "load average")
	portal.Kill()
	portal = alice.Serve()
	typeAndSee("h", "Help for Interactive Commands")
}
