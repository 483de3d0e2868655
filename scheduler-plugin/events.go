package schedulerplugin

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
)

// EventsToRegister names the changes of nodes and pods that can help a refused pod. Contexts handles
// those of USC's own kinds.
func (p *Plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return []fwk.ClusterEventWithHint{
		{Event: fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add | fwk.UpdateNodeLabel}, QueueingHintFn: hint(p.nodeJoinedPool)},
		{Event: fwk.ClusterEvent{Resource: fwk.TargetPod, ActionType: fwk.UpdatePodLabel}, QueueingHintFn: hint(changedContext)},
	}, nil
}

func (p *Plugin) nodeJoinedPool(pod *corev1.Pod, before, after *corev1.Node) bool {
	resolved, err := p.contexts.Of(pod)
	if resolved == nil {
		return err == nil
	}
	return resolved.Refusal(after.Labels) == nil && (before == nil || resolved.Refusal(before.Labels) != nil)
}

func changedContext(_, before, after *corev1.Pod) bool {
	return before == nil || contextKey(before) != contextKey(after)
}

// What follows gives types to the callbacks of the queue and the informers.

func hint[T any](helps func(pod *corev1.Pod, before, after *T) bool) fwk.QueueingHintFn {
	return func(_ klog.Logger, pod *corev1.Pod, before, after any) (fwk.QueueingHint, error) { //nolint:forbidigo // The framework's signature.
		if typed[T](after) == nil || helps(pod, typed[T](before), typed[T](after)) {
			return fwk.Queue, nil
		}
		return fwk.QueueSkip, nil
	}
}

// onChange calls changed with a nil before for a new object, and a nil after for a deleted one.
//
//nolint:forbidigo // The informer's signatures.
func onChange[T any](informer cache.SharedIndexInformer, changed func(before, after *T)) error {
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(after any) { changed(nil, typed[T](after)) },
		UpdateFunc: func(before, after any) { changed(typed[T](before), typed[T](after)) },
		DeleteFunc: func(before any) {
			if last := typed[T](before); last != nil {
				changed(last, nil)
			}
		},
	})
	return err
}

func indexPending(pods cache.SharedIndexInformer) error {
	return pods.AddIndexers(cache.Indexers{pendingByContext: func(item any) ([]string, error) { //nolint:forbidigo // The informer's signature.
		if pod := typed[corev1.Pod](item); pod != nil && pod.Spec.NodeName == "" && contextKey(pod) != "" {
			return []string{contextKey(pod)}, nil
		}
		return nil, nil
	}})
}

func typed[T any](item any) *T {
	if tombstone, ok := item.(cache.DeletedFinalStateUnknown); ok {
		item = tombstone.Obj
	}
	object, _ := item.(*T)
	return object
}
