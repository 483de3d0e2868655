package schedulerplugin

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
)

// maxBindings bounds the bindings in flight. The plugin places pods faster than an API server binds
// them, and a flood would overflow the server's queues and the 100 streams of a connection, which
// the bindings share with their Events and the watches.
const maxBindings = 32

// slotKey marks the state of a pod that holds one of those slots.
const slotKey = Name + "/slot"

// Bind waits for a slot, and leaves the binding to the next plugin.
func (p *Plugin) Bind(ctx context.Context, state fwk.CycleState, _ *corev1.Pod, _ string) *fwk.Status {
	if c := cycleOf(state); c != nil {
		select {
		case p.bindings <- struct{}{}:
			state.Write(slotKey, c)
		case <-ctx.Done():
			return fwk.AsStatus(ctx.Err())
		}
	}
	return fwk.NewStatus(fwk.Skip)
}

// PostBind frees the pod's slot.
func (p *Plugin) PostBind(_ context.Context, state fwk.CycleState, _ *corev1.Pod, _ string) {
	if _, err := state.Read(slotKey); err == nil {
		state.Delete(slotKey)
		<-p.bindings
	}
}

// Reserve does nothing. The framework has no Unreserve without it.
func (p *Plugin) Reserve(context.Context, fwk.CycleState, *corev1.Pod, string) *fwk.Status {
	return nil
}

// Unreserve frees the slot of a binding that failed.
func (p *Plugin) Unreserve(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) {
	p.PostBind(ctx, state, pod, node)
}
