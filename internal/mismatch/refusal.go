package mismatch

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/revision"
	"github.com/usc-scheduler/usc/internal/serverless"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// Refusal is some pods that a controller wants and can't make.
type Refusal struct {
	// Controller would make them for Workload. Both are KIND/NAME.
	Controller, Workload string
	Labels               map[string]string
	Pods                 int32
	Cause                string
	Trace                tracing.Parent
}

// Admission foresees what admission says to the pods of a context.
type Admission struct {
	Context string
	Rules   constraint.Rules
	Namer   revision.Namer
	Live    []v1alpha1.LiveRevision
}

// ReplicaSet returns the refusal that a ReplicaSet reports as recorded. As it records only its first
// failure, a constraint that is in the way now takes that one's place.
func (a Admission) ReplicaSet(set *appsv1.ReplicaSet, recorded string) []Refusal {
	missing := ptr.Deref(set.Spec.Replicas, 1) - set.Status.Replicas
	if recorded == "" || missing <= 0 {
		return nil
	}
	refusal, failing := a.judge("ReplicaSet", set, set.Spec.Template.Labels, missing)
	if !failing {
		refusal.Cause = recorded
	}
	return []Refusal{refusal}
}

// StatefulSet returns the refusal of the pods that a StatefulSet lacks, if any.
func (a Admission) StatefulSet(set *appsv1.StatefulSet) []Refusal {
	if set.Status.ObservedGeneration != set.Generation {
		return nil
	}
	podLabels := labels.Merge(set.Spec.Template.Labels, labels.Set{appsv1.ControllerRevisionHashLabelKey: set.Status.UpdateRevision})
	return a.foresee("StatefulSet", set, podLabels, ptr.Deref(set.Spec.Replicas, 1)-set.Status.Replicas)
}

// DaemonSet does the same for a DaemonSet. Its status doesn't name its revision, which is live once it has a pod.
func (a Admission) DaemonSet(set *appsv1.DaemonSet) []Refusal {
	status := &set.Status
	if status.ObservedGeneration != set.Generation || status.UpdatedNumberScheduled > 0 {
		return nil
	}
	missing := status.DesiredNumberScheduled - status.CurrentNumberScheduled
	if set.Spec.UpdateStrategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
		missing = max(missing, min(1, status.DesiredNumberScheduled)) // A surge lacks a pod on a node that has one.
	}
	return a.foresee("DaemonSet", set, set.Spec.Template.Labels, missing)
}

// Job does the same for a Job that hasn't had a pod yet.
func (a Admission) Job(job *batchv1.Job) []Refusal {
	status := &job.Status
	ended := slices.ContainsFunc(status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Status == corev1.ConditionTrue && (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed)
	})
	if ended || ptr.Deref(job.Spec.Suspend, false) || status.Active+status.Succeeded+status.Failed > 0 {
		return nil
	}
	wanted := ptr.Deref(job.Spec.Parallelism, 1)
	return a.foresee("Job", job, job.Spec.Template.Labels, min(wanted, ptr.Deref(job.Spec.Completions, wanted)))
}

func (a Admission) foresee(kind string, owner metav1.Object, podLabels map[string]string, missing int32) []Refusal {
	if missing <= 0 || owner.GetDeletionTimestamp() != nil {
		return nil
	}
	if refusal, failing := a.judge(kind, owner, podLabels, missing); failing {
		return []Refusal{refusal}
	}
	return nil
}

// judge reports whether the pod constraints refuse a controller's next pod.
func (a Admission) judge(kind string, owner metav1.Object, podLabels map[string]string, missing int32) (refusal Refusal, failing bool) {
	next, _ := a.Namer.Of(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: podLabels, OwnerReferences: []metav1.OwnerReference{
		{Kind: kind, Name: owner.GetName(), UID: owner.GetUID(), Controller: new(true)},
	}}})
	refusal = Refusal{Controller: kind + "/" + owner.GetName(), Workload: next.Workload, Labels: podLabels, Pods: missing, Trace: traceOf(kind, owner)}
	failed := a.Rules.FirstFailed(podLabels)
	if failed == nil || slices.Contains(a.Live, next) {
		return refusal, false
	}
	refusal.Cause = refusal.Trace.Cite(NotAdmitted(a.Context, failed, podLabels).Error())
	return refusal, true
}

// traceOf returns the trace that admission gives a controller's pods.
func traceOf(kind string, owner metav1.Object) tracing.Parent {
	switch own := tracing.Of(owner); {
	case kind == "ReplicaSet" && own != "":
		return own
	case kind == "ReplicaSet" || kind == "StatefulSet":
		return tracing.OfGeneration(owner)
	}
	return tracing.Derive(string(owner.GetUID()))
}

// NotAdmitted says why a context refuses a new revision's pods.
func NotAdmitted(context string, failed *constraint.Rule, podLabels map[string]string) error {
	cause := failed.Explain(podLabels)
	// OpenFunction gives its proxy no version, and on one runtime strips the dots from the function's.
	if _, own := podLabels[failed.Key]; !own && serverless.IsFunctionPod(podLabels) {
		cause += fmt.Sprintf("; set %s in the Function's spec.serving.labels", failed.Key)
	}
	return fmt.Errorf("SchedulingContext %q doesn't admit this revision: %s", context, cause)
}
