package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
)

const wakeRounds = 10

// wakeUps times a pending pod from the change that lets it fit to its binding, and reports the slowest round.
func (r *race) wakeUps() []Figure {
	r.Must(r.Component(sandbox.Scheduler).Start())
	var byLabel, byContext []time.Duration
	for i := range wakeRounds {
		name := fmt.Sprint("label-", i)
		byLabel = append(byLabel, r.wakeUp(name, speedNode(i), types.MergePatchType, `{"metadata": {"labels": {"pool": "`+name+`"}}}`))
		name = fmt.Sprint("context-", i)
		byContext = append(byContext, r.wakeUp(name, wakeContext(name), types.JSONPatchType, `[{"op": "replace", "path": "/spec/constraints/0/value", "value": "pool-.*"}]`))
	}
	return []Figure{
		{Key: "wake_label_ms", Value: Milliseconds(slices.Max(byLabel)), Target: AtMost(2000)},
		{Key: "wake_context_ms", Value: Milliseconds(slices.Max(byContext)), Target: AtMost(2000)},
	}
}

// wakeContext wants a pool of its own name.
func wakeContext(name string) *v1alpha1.SchedulingContext {
	return &v1alpha1.SchedulingContext{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name},
		Spec: v1alpha1.SchedulingContextSpec{Constraints: []v1alpha1.Constraint{
			{Key: "pool", Operator: v1alpha1.OperatorMatchRegex, Value: new(v1alpha1.Text(name))},
		}},
	}
}

func (r *race) wakeUp(name string, changed client.Object, kind types.PatchType, patch string) time.Duration {
	pod := harness.Pod(name, harness.InContext(name))
	pod.Namespace = metav1.NamespaceDefault
	r.Must(r.Client.Create(r.Context(), wakeContext(name)))
	r.Must(r.Client.Create(r.Context(), pod))
	r.waitForPod(pod, func() bool {
		return len(pod.Status.Conditions) > 0 && pod.Status.Conditions[0].Reason == corev1.PodReasonUnschedulable
	})
	began := time.Now()
	r.Must(r.Client.Patch(r.Context(), changed, client.RawPatch(kind, []byte(patch))))
	r.waitForPod(pod, func() bool { return pod.Spec.NodeName != "" })
	return time.Since(began)
}

func (r *race) waitForPod(pod *corev1.Pod, holds func() bool) {
	r.Must(wait.PollUntilContextTimeout(r.Context(), 5*time.Millisecond, harness.Timeout, true, func(ctx context.Context) (bool, error) {
		err := r.Client.Get(ctx, client.ObjectKeyFromObject(pod), pod)
		return holds(), err
	}))
}
