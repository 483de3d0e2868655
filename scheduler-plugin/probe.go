package schedulerplugin

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/usc-scheduler/usc/internal/resolve"
)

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

// newProbe fails if a plugin refuses the pod outright, which it will then tell the framework too.
func newProbe(ctx context.Context, h handle, state fwk.CycleState, pod *corev1.Pod, context *resolve.Resolved) (*probe, *fwk.Status) {
	trial := state.Clone()
	trial.Write(Name, &cycle{context: context, probing: true})
	allowed, status, _ := h.RunPreFilterPlugins(ctx, trial, pod)
	return &probe{handle: h, pod: pod, state: trial, allowed: allowed}, status
}

// first returns the first candidate that takes the pod, or nil. It tries ever larger batches.
func (p *probe) first(ctx context.Context, candidates []candidate) *node {
	for size := 1; len(candidates) > 0; size *= 4 {
		batch := candidates[:min(size, len(candidates))]
		candidates = candidates[len(batch):]
		passed := make([]bool, len(batch))
		try := func(i int) { passed[i] = p.passes(ctx, batch[i].node) }
		if len(batch) == 1 {
			try(0)
		} else {
			p.handle.Parallelizer().Until(ctx, len(batch), try, Name)
		}
		if i := slices.Index(passed, true); i >= 0 {
			return batch[i].node
		}
	}
	return nil
}

func (p *probe) passes(ctx context.Context, n *node) bool {
	return (p.allowed.AllNodes() || p.allowed.NodeNames.Has(n.object.Name)) &&
		p.handle.RunFilterPluginsWithNominatedPods(ctx, p.state, p.pod, n.info).IsSuccess()
}
