package schedulerplugin

import (
	"github.com/prometheus/client_golang/prometheus"
	fwk "k8s.io/kube-scheduler/framework"
)

const (
	reasonNotResolved = "ContextNotResolved"
	reasonEmptyPool   = "NoNodeInPool"
)

// Refusals is for the scheduler's metrics registry.
var Refusals = prometheus.NewCounterVec(prometheus.CounterOpts{
	Name: "usc_scheduler_refusals_total", Help: "The attempts that found no node for a context's pod, by USC's reason or the plugin that was in the way.",
}, []string{"reason"})

func init() {
	// increase() misses a series that begins at 1.
	for _, reason := range []string{reasonNotResolved, reasonEmptyPool, "NodeResourcesFit"} {
		Refusals.WithLabelValues(reason)
	}
}

// obstacle names the plugin that refused most nodes of the pool, which the context and the pod's own
// affinity set. A node that only lacks room came closer than one that could never do, and so outweighs any number of those.
func (p *Plugin) obstacle(c *cycle, statuses fwk.NodeToStatusReader) string {
	if c == nil {
		return reasonNotResolved
	}
	nodes, _ := p.handle.SnapshotSharedLister().NodeInfos().List() // A snapshot doesn't fail.
	weights, heaviest := map[string]int{}, reasonEmptyPool
	for _, info := range nodes {
		status := statuses.Get(info.Node().Name)
		if status == nil || status.Plugin() == "" || status.Plugin() == Name || status.Plugin() == "NodeAffinity" {
			continue
		}
		plugin := status.Plugin()
		if weights[plugin]++; status.Code() == fwk.Unschedulable {
			weights[plugin] += len(nodes)
		}
		if weights[plugin] > weights[heaviest] {
			heaviest = plugin
		}
	}
	return heaviest
}
