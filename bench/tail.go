package main

import (
	"net/http"
	"time"

	"portico/testbed"
)

// sameSpeed allows for noise between two measurements of the same work.
const sameSpeed = 1.25

// tail reads the end of a 5 GB log, and of a 1 MB log that ends the same way.
func tail(r *run) {
	user := testbed.Local(r)
	write := func(bytes string) string {
		return user.Run("submit", "--wait", "--", "bash", "-c", "yes 'epoch 12, step 3456: loss 0.789' | head -c "+bytes+"; echo the end")
	}
	small, large := write("1M"), write("5G")
	portal := user.Serve()
	client := portal.SignIn()
	for _, face := range []struct {
		name string
		read func(id string) string
	}{
		{"page", func(id string) string {
			return testbed.Fetch(r, client, http.MethodGet, portal.URL+"/jobs/local/"+id, "").Body
		}},
		{"API", func(id string) string { return portal.API(http.MethodGet, "/jobs/local/"+id+"/logs?tail=100", "").Body }},
		{"`job logs`", func(id string) string { return user.Run("job", "logs", "--tail", "100", id) }},
	} {
		of := func(id string) func() time.Duration {
			return timing(func() { r.expect(face.read(id), "0.789\nthe end") })
		}
		took := medians(101, of(small), of(large))
		r.ratio("Tail of a 5 GB log: "+face.name, took[1], "1 MB log", took[0], sameSpeed)
	}
}
