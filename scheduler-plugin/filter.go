package schedulerplugin

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/usc-scheduler/usc/internal/resolve"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// cycle is what PreFilter decided. It never changes once written.
type cycle struct {
	context *resolve.Resolved
	began   time.Time
	// probing is true in the copy of the state on which PreFilter tries the other plugins.
	probing bool
	// The shortlist is nil if no node can take the pod. Then the framework tries all nodes, which
	// gives each its reason and lets preemption work on the whole pool.
	choice
}

func (c *cycle) Clone() fwk.StateData { return c }

func cycleOf(state fwk.CycleState) *cycle {
	data, _ := state.Read(Name) // A pod without a context has none.
	c, _ := data.(*cycle)
	return c
}

// ContextOf returns the context of the pod that is being scheduled, or nil if it has none, to a
// plugin that comes after this one. That plugin's PreFilter and Filter must change nothing outside
// the state, since they also run on a trial copy of it.
func ContextOf(state fwk.CycleState) *resolve.Resolved {
	if c := cycleOf(state); c != nil {
		return c.context
	}
	return nil
}

// PreFilter narrows the cluster to the best few nodes that can take the pod.
func (p *Plugin) PreFilter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if c := cycleOf(state); c != nil && c.probing {
		return nil, nil
	}
	resolved, err := p.contexts.Of(pod)
	switch {
	case pod.Spec.NodeName != "" || resolved == nil && err == nil: // A pod with a node is only being resized.
		return nil, fwk.NewStatus(fwk.Skip)
	case err != nil:
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, err.Error())
	}

	c := &cycle{context: resolved, began: time.Now()}
	// A pod group is confined to nodes that PreFilter isn't told of.
	if !state.IsPodGroupSchedulingCycle() {
		p.cluster.sync(nodes)
		c.choice = p.choose(ctx, state, pod, resolved)
	}
	state.Write(Name, c)
	return &fwk.PreFilterResult{NodeNames: c.shortlist}, nil
}

func (p *Plugin) choose(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, resolved *resolve.Resolved) choice {
	s := search{cluster: p.cluster, pod: pod, context: resolved, request: p.cluster.request(pod), siblings: p.cluster.siblings(pod)}
	if dra := p.handle.SharedDRAManager(); dra != nil {
		s.draGPUs = dra.DeviceClassResolver().GetDeviceClass(p.cluster.gpuResource) != nil
	}
	p.cluster.observe(pod, s.request)
	var status *fwk.Status
	if s.probe, status = newProbe(ctx, p.handle, state, pod, resolved); !status.IsSuccess() {
		return choice{hopeless: status.Code() == fwk.UnschedulableAndUnresolvable}
	}
	return s.run(ctx)
}

// PreFilterExtensions is nil, as no other pod changes what Filter says.
func (p *Plugin) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

// Filter reads the node's own labels and not the index, since nominated and hinted nodes bypass PreFilter's result.
func (p *Plugin) Filter(_ context.Context, state fwk.CycleState, pod *corev1.Pod, info fwk.NodeInfo) *fwk.Status {
	c, node := cycleOf(state), info.Node()
	if c == nil {
		return nil
	}
	if why := c.context.Refusal(node.Labels); why != nil {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, why.String())
	}
	if c.shortlist != nil && !c.shortlist.Has(node.Name) && node.Name != pod.Status.NominatedNodeName {
		return fwk.NewStatus(fwk.Unschedulable, "node(s) were not among the best for the context")
	}
	return nil
}

// PostFilter adds the context and the trace-id to the message of a pod that can't be placed.
func (p *Plugin) PostFilter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, statuses fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	key := contextKey(pod)
	if key == "" || pod.Spec.NodeName != "" {
		return nil, fwk.NewStatus(fwk.Unschedulable)
	}
	Refusals.WithLabelValues(p.obstacle(cycleOf(state), statuses)).Inc()
	message := tracing.Of(pod).Cite("context: " + key)
	switch c := cycleOf(state); {
	case c == nil || c.hopeless:
		// The plugins whose PreFilter never ran would fail now, and their error would replace the message.
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, message)
	case c.shortlist != nil:
		// A volume or a device went since the probe. Other nodes may have room, so nobody is preempted yet.
		p.handle.Activate(klog.FromContext(ctx), map[string]*corev1.Pod{string(pod.UID): pod})
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, message, "trying other nodes")
	}
	return nil, fwk.NewStatus(fwk.Unschedulable, message)
}
