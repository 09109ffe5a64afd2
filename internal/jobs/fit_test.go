package jobs

import (
	"strings"
	"testing"

	"portico/internal/resources"
	"portico/internal/sched"
)

// mixed has a default partition in which one node has the cores and another the memory.
func mixed() sched.Cluster {
	return sched.Cluster{
		Partitions: []sched.Partition{{Name: "batch", Default: true, Limits: sched.Limits{Time: resources.Day}}, {Name: "busy"}, {Name: "free"}, {Name: "shut", Closed: true}},
		Nodes: []sched.Node{
			{Partitions: []string{"batch"}, CPUs: 64, Memory: 64 * resources.GB},
			{Partitions: []string{"batch"}, CPUs: 8, Memory: 512 * resources.GB},
			{Partitions: []string{"busy"}, CPUs: 8, FreeCPUs: 8, Memory: resources.GB, GPUs: []sched.GPUStock{{Type: "a100", Total: 4}}},
			{Partitions: []string{"free"}, CPUs: 8, FreeCPUs: 8, Memory: resources.GB, GPUs: []sched.GPUStock{{Type: "v100", Total: 2, Free: 2}}},
			{Partitions: []string{"shut"}, CPUs: 8, FreeCPUs: 8, Memory: resources.GB, GPUs: []sched.GPUStock{{Type: "a100", Total: 8, Free: 8}}},
		},
	}
}

func TestPlace(t *testing.T) {
	for request, want := range map[string]string{
		"cpus=64":                  "",
		"memory=512G":              "",
		"cpus=64 memory=512G":      "has 0 nodes with all that the job needs",
		"cpus=64 nodes=2":          "has 1 node with all that the job needs",
		"cpus=65":                  "has 64 cores on a node",
		"cpus=72 spread=yes":       "",
		"cpus=73 spread=yes":       "has 72 cores",
		"time=2d":                  "choose partition busy or free",
		"time=2d qos=long":         "",
		"partition=hidden cpus=99": "",
		"gpus=1":                   "free",
		"gpus=3":                   "busy",
		"gpus=a100:1":              "busy",
		"gpus=8":                   "No partition fits",
		"gpus=1 partition=batch":   "has no GPUs",
	} {
		fields := map[string]string{}
		for field := range strings.FieldsSeq(request) {
			name, value, _ := strings.Cut(field, "=")
			fields[name] = value
		}
		r, err := resources.Parse(func(name string) string { return fields[name] })
		equal(t, err, nil)
		picked, err := describe(mixed()).place(demand{r, fields["spread"] != ""}, resources.Array{})
		if err == nil && picked != want || err != nil && (!strings.Contains(want, " ") || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %q, %v; want %q", request, picked, err, want)
		}
	}
}
