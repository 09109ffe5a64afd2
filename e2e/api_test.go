package e2e

import (
	"strings"
	"testing"

	"portico/internal/api"
)

func TestListsComeInPages(t *testing.T) {
	t.Parallel()
	portal := onLaptop(t).Serve()
	add := func() string {
		return expect[api.Job](t, 201, portal.API("POST", "/jobs", encode(map[string]string{"script": held + "true"}))).ID
	}
	list := func(query string) api.JobList { return get[api.JobList](t, portal, "/jobs?limit=2"+query) }
	ids := func(l api.JobList) string {
		return strings.Join(api.Map(l.Items, func(j api.Job) string { return j.ID }), " ")
	}
	has(t, portal.API("GET", "/jobs", "").Body, `"items":[]`, `"next":null`, `"as_of":`)
	a, b, c := add(), add(), add()
	first := until(t, func() api.JobList { return list("") }, func(l api.JobList) bool { return l.Total == 3 })
	equal(t, "the first page", ids(first), c+" "+b)
	add()
	second := until(t, func() api.JobList { return list("&cursor=" + value(first.Next)) }, func(l api.JobList) bool { return l.Total == 4 })
	equal(t, "the second page, after a new job", ids(second)+" "+encode(second.Next), a+" null")
	equal(t, "sorted by id", ids(list("&sort=id")), a+" "+b)
	equal(t, "the clusters", get[api.Page[api.Cluster]](t, portal, "/clusters").Items[0].Name, "local")
}

func TestPathsArePercentEncoded(t *testing.T) {
	t.Parallel()
	alice := onLaptop(t)
	alice.Write("a b+\xff%/run.sh", "#!/bin/sh\necho ran")
	portal := alice.Serve()
	answer := portal.API("POST", "/jobs", `{"path": "a%20b%2B%FF%25/run.sh"}`)
	job := expect[api.Job](t, 201, answer)
	equal(t, "the folder", value(job.Workdir), alice.Home+"/a%20b%2B%FF%25")
	equal(t, "the location", answer.Header.Get("Location"), "/api/v1/jobs/local/"+job.ID)

	job = expect[api.Job](t, 201, portal.API("POST", "/jobs", encode(api.Submission{Command: []string{"printf", `%s\n`}, Args: []string{"one", "$two"}, Workdir: *job.Workdir})))
	alice.await("local", job.ID, "succeeded")
	equal(t, "the last line", portal.API("GET", "/jobs/local/"+job.ID+"/logs?tail=1", "").Body, "$two\n")
}

func TestErrorsAreProblemDocuments(t *testing.T) {
	t.Parallel()
	portal := onLaptop(t).Serve()
	for _, c := range []struct {
		route, body string
		status      int
		code        string
	}{
		{"GET /nothing", "", 404, "no_such_operation"},
		{"GET /jobs?cluster=mars", "", 404, "no_such_cluster"},
		{"GET /jobs?cursor=x", "", 400, "bad_cursor"},
		{"GET /jobs?limit=0", "", 422, "bad_request"},
		{"GET /jobs?sort=colour", "", 400, "bad_sort"},
		{"GET /jobs?state=happy", "", 400, "bad_state"},
		{"GET /jobs/local/999", "", 404, "no_such_job"},
		{"DELETE /jobs/local/--all", "", 400, "bad_job_id"},
		{"GET /jobs/local/..%2F1", "", 400, "bad_job_id"},
		{"POST /jobs", "{", 400, "bad_request"},
		{"POST /jobs", `{}`, 400, "nothing_to_run"},
		{"POST /jobs", `{"path": "a", "script": "b"}`, 400, "nothing_to_run"},
		{"POST /jobs", `{"path": "100%"}`, 400, "bad_path"},
		{"POST /jobs", `{"path": "missing.sh"}`, 404, "no_such_file"},
		{"POST /jobs", `{"script": "true", "workdir": "missing"}`, 404, "no_such_file"},
		{"POST /jobs", `{"script": "true", "name": "a\u0000"}`, 400, "nul_byte"},
		{"POST /jobs", `{"script": "true", "memroy": "1G"}`, 422, "bad_request"},
		{"POST /jobs", `{"script": "true", "cpus": 60000}`, 422, "cpu_limit"},
	} {
		t.Run(c.route+" "+c.body, func(t *testing.T) {
			method, path, _ := strings.Cut(c.route, " ")
			isProblem(t, portal.API(method, path, c.body), c.status, c.code)
		})
	}
	paths := get[struct{ Paths map[string]map[string]any }](t, portal, "/openapi.json").Paths
	has(t, encode(paths["/jobs"]["post"]), "Idempotency-Key", "application/problem+json")
	equal(t, "operations on a job", len(paths["/jobs/{cluster}/{id}"]), 2)
}
