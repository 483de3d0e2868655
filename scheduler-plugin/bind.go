package schedulerplugin

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/podspec"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// maxBindings bounds the bindings in flight. The plugin places pods faster than an API server binds
// them, and a flood would overflow the server's queues and the 100 streams of a connection, which
// the bindings share with their Events and the watches.
const maxBindings = 32

// bindingKey holds the Binding of a pod that has a context.
const bindingKey = Name + "/binding"

type binding struct {
	corev1.Binding
	decided tracing.Stamp
}

func (b *binding) Clone() fwk.StateData { return b }

// Reserve prepares a Binding that also registers the pod, which saves the controller a write.
func (p *Plugin) Reserve(_ context.Context, state fwk.CycleState, pod *corev1.Pod, nodeName string) *fwk.Status {
	resolved := ContextOf(state)
	if resolved == nil {
		return nil
	}
	node, err := p.handle.SnapshotSharedLister().NodeInfos().Get(nodeName)
	if err != nil {
		return fwk.AsStatus(err)
	}
	b := &binding{decided: tracing.Stamp{Start: cycleOf(state).began, End: time.Now()}}
	b.Namespace, b.Name, b.UID, b.Target = pod.Namespace, pod.Name, pod.UID, corev1.ObjectReference{Kind: "Node", Name: nodeName}
	b.Labels, b.Annotations = podspec.Registration(pod, nodeName, node.Node().Labels, resolved, p.aliases)
	state.Write(bindingKey, b)
	return nil
}

// Stamp adds when the pod was scheduled to the annotations of its Binding, whichever plugin binds it.
func Stamp(state fwk.CycleState, annotations map[string]string) map[string]string {
	data, _ := state.Read(bindingKey)
	if b, ok := data.(*binding); ok {
		return labels.Merge(annotations, labels.Set{v1alpha1.AnnotationScheduled: b.decided.String()})
	}
	return annotations
}

// Unreserve has nothing to undo.
func (p *Plugin) Unreserve(context.Context, fwk.CycleState, *corev1.Pod, string) {}

// Bind binds a pod that has a context, once there is a slot.
func (p *Plugin) Bind(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodeName string) *fwk.Status {
	data, _ := state.Read(bindingKey)
	b, ok := data.(*binding)
	if !ok {
		return fwk.NewStatus(fwk.Skip)
	}
	b.Annotations = Stamp(state, b.Annotations)
	select {
	case p.bindings <- struct{}{}:
		defer func() { <-p.bindings }()
	case <-ctx.Done():
		return fwk.AsStatus(ctx.Err())
	}
	if err := p.handle.ClientSet().CoreV1().Pods(pod.Namespace).Bind(ctx, &b.Binding, metav1.CreateOptions{}); err != nil {
		return fwk.AsStatus(err)
	}
	klog.FromContext(ctx).Info("Placed a pod", "pod", klog.KObj(pod), "node", nodeName, "trace-id", tracing.Of(b).ID())
	return nil
}
