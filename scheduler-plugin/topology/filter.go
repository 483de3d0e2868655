package topology

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/numa"
	schedulerplugin "github.com/usc-scheduler/usc/scheduler-plugin"
)

// cycle is a pod's claim, and what preemption supposes about other pods.
type cycle struct {
	claim     *numa.Claim
	preferred bool
	without   []types.UID
	ahead     []*numa.Claim
}

func (c *cycle) Clone() fwk.StateData {
	return &cycle{claim: c.claim, preferred: c.preferred, without: slices.Clone(c.without), ahead: slices.Clone(c.ahead)}
}

func cycleOf(state fwk.CycleState) *cycle {
	data, _ := state.Read(Name) // A pod that was skipped has none.
	c, _ := data.(*cycle)
	return c
}

// needsReport reports whether a node without a NodeResourceTopology won't do.
func needsReport(claim *numa.Claim) bool { return claim.Required || claim.Bandwidth > 0 }

// PreFilter skips the pods that have no context, and those that no node could refuse or align.
func (p *Plugin) PreFilter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, _ []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	resolved := schedulerplugin.ContextOf(state)
	if resolved == nil {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	if !p.nodes.waitForSync(ctx) {
		return nil, fwk.AsStatus(errors.New("stopped before the NUMA cache had synced"))
	}
	claim := numa.Claim{UID: pod.UID, Required: resolved.Profile.NUMA == v1alpha1.NUMARequired, GPU: p.gpu}
	if bandwidth := resolved.Profile.PCIeBandwidth; bandwidth != nil {
		claim.Bandwidth = bandwidth.Value()
	}
	if needsReport(&claim) || !p.nodes.empty() {
		claim.Demand = numa.DemandOf(pod)
	}
	if !needsReport(&claim) && len(claim.Demand) == 0 {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	state.Write(Name, &cycle{claim: &claim, preferred: resolved.Profile.NUMA == v1alpha1.NUMAPreferred})
	return nil, nil
}

// PreFilterExtensions implements fwk.PreFilterPlugin.
func (p *Plugin) PreFilterExtensions() fwk.PreFilterExtensions { return p }

// AddPod supposes that a victim is spared, or that a nominated pod comes first.
func (p *Plugin) AddPod(_ context.Context, state fwk.CycleState, _ *corev1.Pod, info fwk.PodInfo, _ fwk.NodeInfo) *fwk.Status {
	c, other := cycleOf(state), info.GetPod()
	if i := slices.Index(c.without, other.UID); i >= 0 {
		c.without = slices.Delete(c.without, i, i+1)
	} else {
		c.ahead = append(c.ahead, p.nodes.claimOf(other))
	}
	return nil
}

// RemovePod supposes that a pod is preempted.
func (p *Plugin) RemovePod(_ context.Context, state fwk.CycleState, _ *corev1.Pod, info fwk.PodInfo, _ fwk.NodeInfo) *fwk.Status {
	c := cycleOf(state)
	c.without = append(c.without, info.GetPod().UID)
	return nil
}

// Filter refuses a node that can't be relied on to take the pod.
func (p *Plugin) Filter(_ context.Context, state fwk.CycleState, pod *corev1.Pod, info fwk.NodeInfo) *fwk.Status {
	switch verdict := p.nodes.forecast(pod, cycleOf(state), info.Node()); {
	case verdict.Refusal == "":
		return nil
	case verdict.Final:
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, verdict.Refusal)
	default:
		return fwk.NewStatus(fwk.Unschedulable, verdict.Refusal)
	}
}

// PreScore skips all pods but those that prefer alignment.
func (p *Plugin) PreScore(_ context.Context, state fwk.CycleState, _ *corev1.Pod, _ []fwk.NodeInfo) *fwk.Status {
	if c := cycleOf(state); c == nil || !c.preferred {
		return fwk.NewStatus(fwk.Skip)
	}
	return nil
}

// Score favours the nodes that will align the pod.
func (p *Plugin) Score(_ context.Context, state fwk.CycleState, pod *corev1.Pod, info fwk.NodeInfo) (int64, *fwk.Status) {
	if c := cycleOf(state); c != nil && c.preferred && p.nodes.forecast(pod, c, info.Node()).Aligned {
		return fwk.MaxScore, nil
	}
	return 0, nil
}

// ScoreExtensions is nil, as the scores are already in range.
func (p *Plugin) ScoreExtensions() fwk.ScoreExtensions { return nil }
