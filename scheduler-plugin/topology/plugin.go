// Package topology keeps the pods of SchedulingContexts off nodes whose kubelet would refuse or
// misalign them, and reserves PCIe bandwidth, as a kube-scheduler framework plugin. docs/numa.md
// describes what it decides.
package topology

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	schedulerplugin "github.com/usc-scheduler/usc/scheduler-plugin"
)

// Name is the plugin's name in a KubeSchedulerConfiguration. It must come after USC, and first at bind.
const Name = "USCTopology"

// Plugin is the plugin of one scheduler profile.
type Plugin struct {
	handle fwk.Handle
	nodes  *nodes
	gpu    corev1.ResourceName
}

var (
	_ fwk.PreFilterPlugin   = (*Plugin)(nil)
	_ fwk.FilterPlugin      = (*Plugin)(nil)
	_ fwk.PreScorePlugin    = (*Plugin)(nil)
	_ fwk.ScorePlugin       = (*Plugin)(nil)
	_ fwk.ReservePlugin     = (*Plugin)(nil)
	_ fwk.BindPlugin        = (*Plugin)(nil)
	_ fwk.EnqueueExtensions = (*Plugin)(nil)
	_ fwk.SignPlugin        = (*Plugin)(nil)
)

// Factory returns the plugin's constructor, for the scheduler's registry. All profiles share its reservations.
func Factory() func(context.Context, runtime.Object, fwk.Handle) (fwk.Plugin, error) {
	var shared *nodes
	return func(ctx context.Context, rawArgs runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
		args, err := schedulerplugin.DecodeArgs(rawArgs)
		if err == nil && shared == nil {
			shared, err = watchNodes(ctx, handle)
		}
		if err != nil {
			return nil, err
		}
		return &Plugin{handle: handle, nodes: shared, gpu: args.GPUResource}, nil
	}
}

// Name implements fwk.Plugin.
func (p *Plugin) Name() string { return Name }

// SignPod adds nothing: USC's signature holds the context and revision, and a hinted node is filtered again.
func (p *Plugin) SignPod(context.Context, *corev1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	return nil, nil
}

// EventsToRegister names the changes of Nodes that can help a refused pod. For reports and other pods
// the plugin activates it itself, once its own cache has the change.
func (p *Plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return []fwk.ClusterEventWithHint{
		{Event: fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add}},
		{Event: fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.UpdateNodeAnnotation}, QueueingHintFn: bandwidthChanged},
	}, nil
}

func bandwidthChanged(_ klog.Logger, _ *corev1.Pod, before, after any) (fwk.QueueingHint, error) { //nolint:forbidigo // The framework's signature.
	old, oldOK := before.(*corev1.Node)
	current, currentOK := after.(*corev1.Node)
	for _, key := range []string{v1alpha1.AnnotationPCIeBandwidth, v1alpha1.AnnotationPCIeDetected} {
		if !oldOK || !currentOK || old.Annotations[key] != current.Annotations[key] {
			return fwk.Queue, nil
		}
	}
	return fwk.QueueSkip, nil
}
