package web

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"portico/internal/jobs"
	"portico/internal/resources"
	"portico/internal/sched"
	"portico/internal/text"
	"portico/internal/ui"
)

const (
	// Up to tilesShown nodes each get a tile; more get a square each.
	tilesShown = 96
	// Up to squaresShown cores or GPUs each get a square; more get a bar.
	squaresShown = 64
)

type clusterView struct {
	jobs.ClusterInfo
	names     []string
	partition string // the one whose nodes are shown, or ""
	nodes     []sched.Node
}

// cluster shows the cluster in the path, or the default one.
func (p *pages) cluster(w http.ResponseWriter, r *http.Request) error {
	info, err := p.Jobs.Cluster(r.Context(), r.PathValue("name"))
	if err != nil {
		return err
	}
	choices, err := p.Jobs.Choices(r.Context())
	if err != nil {
		return err
	}
	v := clusterView{ClusterInfo: info, names: choices.Names, partition: r.URL.Query().Get("partition")}
	for _, node := range info.Nodes {
		if v.partition == "" || slices.Contains(node.Partitions, v.partition) {
			v.nodes = append(v.nodes, node)
		}
	}
	return draw(w, r, http.StatusOK, clusterPage(v))
}

func share(part, whole int) float64 { return float64(part) / float64(max(whole, 1)) }

func nodeState(node sched.Node) (ui.Tone, string) {
	switch {
	case node.Down:
		return ui.Bad, "Down"
	case node.FreeCPUs == 0:
		return ui.Neutral, "Full"
	case node.FreeCPUs < node.CPUs:
		return ui.Busy, "Partly free"
	}
	return ui.Good, "Free"
}

func gpuWords(stock sched.GPUStock) string {
	return text.Number(stock.Free) + " of " + text.Line(jobs.DescribeGPUs(resources.GPUs{Type: stock.Type, Count: stock.Total}))
}

func nodeTitle(node sched.Node) string {
	if node.Down {
		return text.Line(node.Name + ": down, " + node.Reason)
	}
	words := []string{fmt.Sprintf("%d of %d cores", node.FreeCPUs, node.CPUs)}
	for _, stock := range node.GPUs {
		words = append(words, gpuWords(stock))
	}
	return text.Line(node.Name) + ": " + strings.Join(words, ", ") + " free"
}

// nodeGroup is nodes with the same hardware.
type nodeGroup struct {
	hardware string
	nodes    []sched.Node
	states   map[string]int
}

func byHardware(nodes []sched.Node) (groups []nodeGroup) {
	for _, node := range nodes {
		words := []string{text.Count(node.CPUs, "core"), node.Memory.String()}
		for _, stock := range node.GPUs {
			words = append(words, text.Line(jobs.DescribeGPUs(resources.GPUs{Type: stock.Type, Count: stock.Total})))
		}
		hardware := strings.Join(words, ", ")
		i := slices.IndexFunc(groups, func(g nodeGroup) bool { return g.hardware == hardware })
		if i < 0 {
			i, groups = len(groups), append(groups, nodeGroup{hardware: hardware, states: map[string]int{}})
		}
		_, state := nodeState(node)
		groups[i].nodes = append(groups[i].nodes, node)
		groups[i].states[state]++
	}
	return groups
}
