package schedulerplugin

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/usc-scheduler/usc/internal/resolve"
)

// Starting goroutines costs more than filtering this many nodes.
const maxSerialProbes = 16

// handle adds a method that the framework has, though fwk.Handle doesn't list it.
type handle interface {
	fwk.Handle
	RunPreFilterPlugins(context.Context, fwk.CycleState, *corev1.Pod) (*fwk.PreFilterResult, *fwk.Status, sets.Set[string])
}

// probe asks all of the profile's filters about a node, ahead of the framework. So a shortlist holds a
// node that really takes the pod, whatever its taints, ports, volumes, devices or affinities.
type probe struct {
	handle  handle
	pod     *corev1.Pod
	state   fwk.CycleState
	allowed *fwk.PreFilterResult
}

// newProbe returns nil if a plugin refuses the pod outright, which it will then tell the framework too.
func newProbe(ctx context.Context, h handle, state fwk.CycleState, pod *corev1.Pod, context *resolve.Resolved) *probe {
	trial := state.Clone()
	trial.Write(Name, &cycle{context: context, probing: true})
	allowed, status, _ := h.RunPreFilterPlugins(ctx, trial, pod)
	if !status.IsSuccess() {
		return nil
	}
	return &probe{handle: h, pod: pod, state: trial, allowed: allowed}
}

// feasible returns the candidates that take the pod, in their order.
func (p *probe) feasible(ctx context.Context, candidates []candidate) []candidate {
	passed := make([]candidate, len(candidates))
	try := func(i int) {
		n := candidates[i].node
		if (p.allowed.AllNodes() || p.allowed.NodeNames.Has(n.object.Name)) &&
			p.handle.RunFilterPluginsWithNominatedPods(ctx, p.state, p.pod, n.info).IsSuccess() {
			passed[i] = candidates[i]
		}
	}
	if len(candidates) > maxSerialProbes {
		p.handle.Parallelizer().Until(ctx, len(candidates), try, Name)
	} else {
		for i := range candidates {
			try(i)
		}
	}
	return slices.DeleteFunc(passed, func(c candidate) bool { return c.node == nil })
}

// firstFeasible probes ever larger batches, and returns the feasible candidates of the first that has any.
func (p *probe) firstFeasible(ctx context.Context, candidates []candidate) []candidate {
	for batch := 1; len(candidates) > 0; batch *= 4 {
		batch = min(batch, len(candidates))
		if passed := p.feasible(ctx, candidates[:batch]); len(passed) > 0 {
			return passed
		}
		candidates = candidates[batch:]
	}
	return nil
}
