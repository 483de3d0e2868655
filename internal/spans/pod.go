package spans

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/podstate"
	"github.com/usc-scheduler/usc/internal/timer"
	"github.com/usc-scheduler/usc/internal/tracing"
)

const admit = "admit"

var noPod = &corev1.Pod{}

// Pod derives a pod's way from admission to readiness, and its removal.
func (c *Change) Pod(old, pod *corev1.Pod) {
	was := cmp.Or(old, noPod)
	// Most events are none of these, and cost no lookup.
	var (
		refused    = schedulerRefusal(pod) != "" && schedulerRefusal(pod) != schedulerRefusal(was)
		bound      = pod.Spec.NodeName != "" && was.Spec.NodeName == ""
		registered = pod.Labels[v1alpha1.LabelCapacityScore] != "" && was.Labels[v1alpha1.LabelCapacityScore] == ""
		turned     = podstate.Ready(pod) != podstate.Ready(was) && podstate.Active(pod)
	)
	if old != nil && old.DeletionTimestamp == nil && pod.DeletionTimestamp != nil && !podstate.Finished(pod) {
		c.remove(pod)
	}
	if old != nil && !refused && !bound && !registered && !turned {
		return
	}

	// The UID tells apart a StatefulSet's pods of one name.
	p := podSubject{subject: c.aboutPod(tracing.Of(pod), pod).under(admit, string(pod.UID)), pod: pod}
	p.admitted = stampOf(pod, v1alpha1.AnnotationAdmitted, pod.CreationTimestamp.Time)
	p.scheduled = stampOf(pod, v1alpha1.AnnotationScheduled, timer.Later(p.admitted.End, podstate.Condition(pod, corev1.PodScheduled).LastTransitionTime.Time))
	if old == nil {
		p.admit()
	}
	if refused {
		p.add(step{layer: tracing.LayerPlacement, name: "schedule", key: string(pod.UID) + schedulerRefusal(pod), start: p.refusedAt(), refusal: schedulerRefusal(pod)})
	}
	if bound {
		p.schedule()
	}
	if registered {
		p.register()
	}
	if turned {
		p.turn(was)
	}
}

func (c *Change) aboutPod(trace tracing.Parent, pod *corev1.Pod) subject {
	return c.about(trace, pod.Namespace, pod.Labels[v1alpha1.LabelContext], "Pod/"+pod.Name)
}

type podSubject struct {
	subject
	pod                 *corev1.Pod
	admitted, scheduled tracing.Stamp
}

// stampOf stands an instant in for a stamp that a pod lacks, as it does if it never met the scheduler.
// Whoever may edit the pod may edit its stamps, so one from before its creation counts as lacking.
func stampOf(pod *corev1.Pod, annotation string, otherwise time.Time) tracing.Stamp {
	if stamp, ok := tracing.ParseStamp(pod.Annotations[annotation]); ok && stamp.Start.After(pod.CreationTimestamp.Add(-leeway)) {
		return stamp
	}
	return tracing.Stamp{Start: otherwise, End: otherwise}
}

func (p podSubject) placement(name string, during tracing.Stamp, attributes attributes) {
	s := step{layer: tracing.LayerPlacement, name: name, key: string(p.pod.UID), start: during.Start, end: during.End, attributes: attributes}
	if during.End.After(during.Start) {
		s.measured = name
	}
	p.add(s)
}

func (p podSubject) admit() {
	p.template.ParentID = p.trace.SpanID()
	p.cause()
	p.placement(admit, p.admitted, attributes{"constraints": matched(p.constraints().Pod, p.pod.Labels)})
}

// cause adds a root for the pod, unless its ReplicaSet's event does, or it brought its trace along.
func (p podSubject) cause() {
	switch owner := metav1.GetControllerOfNoCopy(p.pod); {
	case owner == nil:
		if p.trace == tracing.OfAdmission(p.pod.Namespace, p.admitted.Start) {
			p.begin("create", p.admitted.Start, nil)
		}
	case owner.Kind == "ReplicaSet" && p.Rebuilding, owner.Kind == "StatefulSet", p.trace == tracing.Derive(string(owner.UID)):
		if began, known := p.began(); known && !p.admitted.Start.Before(began) {
			return
		}
		p.template.Object = owner.Kind + "/" + owner.Name
		if set := p.Cluster.ReplicaSet(p.pod.Namespace, owner.Name); set != nil && set.UID == owner.UID {
			p.template.Object = workloadOf(set)
		}
		p.begin("create pods", p.admitted.Start, nil)
		p.autoscale(p.admitted.Start, "")
	}
}

func (p podSubject) schedule() {
	set, node := p.constraints(), p.Cluster.NodeLabels(p.pod.Spec.NodeName)
	p.placement("schedule", p.scheduled, attributes{
		"node": p.pod.Spec.NodeName, "constraints": matched(set.Required, node), "preferences": matched(set.Preferred, node),
		"numa-zones": p.pod.Annotations[v1alpha1.AnnotationNUMAZones],
	})
}

// register lasts from the scheduler's choice until the pod is seen with what its node gives it.
func (p podSubject) register() {
	during := tracing.Stamp{Start: p.scheduled.End, End: p.scheduled.End}
	if !p.Rebuilding {
		during.End = p.Now
		if p.pod.Annotations[v1alpha1.AnnotationAdmitted] == "" { // It got its context's label while it ran.
			during.Start = p.Now
		}
	}
	p.placement("register", during, attributes{
		"node-id": p.pod.Annotations[v1alpha1.AnnotationNodeID], "score": p.pod.Labels[v1alpha1.LabelCapacityScore], "unit": p.pod.Labels[v1alpha1.LabelUnit],
	})
}

// turn adds a change of readiness. The first ends the pod's start, and later ones explain route writes.
func (p podSubject) turn(was *corev1.Pod) {
	at := p.when(podstate.Condition(p.pod, corev1.PodReady).LastTransitionTime.Time)
	unreadySince := podstate.Condition(was, corev1.PodReady).LastTransitionTime
	switch {
	case !podstate.Ready(p.pod):
		p.add(step{layer: tracing.LayerCause, name: "turn unready", key: p.pod.ResourceVersion, start: at})
	case was.Status.StartTime != nil && unreadySince.Sub(was.Status.StartTime.Time) > time.Second:
		p.add(step{layer: tracing.LayerCause, name: "turn ready", key: p.pod.ResourceVersion, start: at})
	default:
		p.placement("ready", tracing.Stamp{Start: p.scheduled.End, End: at}, nil)
	}
}

func (p podSubject) refusedAt() time.Time {
	if p.Rebuilding {
		return p.scheduled.Start
	}
	return p.Now
}

func (p podSubject) constraints() constraint.Set {
	if sc := p.Cluster.Context(p.pod.Namespace, p.template.Context); sc != nil {
		return p.Cluster.Constraints(sc)
	}
	return constraint.Set{}
}

// remove adds a pod's deletion to the trace of its ReplicaSet's latest size or else to its own, as routing does.
func (c *Change) remove(pod *corev1.Pod) {
	trace := tracing.Of(pod)
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "ReplicaSet" {
		if set := c.Cluster.ReplicaSet(pod.Namespace, owner.Name); set != nil {
			trace = tracing.OfReplicaSet(set)
		}
	}
	announced, _ := podstate.Departure(pod, c.Now)
	c.aboutPod(trace, pod).add(step{
		layer: tracing.LayerPlacement, name: "remove", key: string(pod.UID), start: cmp.Or(announced, c.Now), end: c.Now, attributes: attributes{"node": pod.Spec.NodeName},
	})
}

// Refusal derives admission's refusal of a pod from the Event that it left.
func (c *Change) Refusal(event *corev1.Event) {
	trace := tracing.Parse(event.Action)
	if event.ReportingController != tracing.RefusalReporter || event.Related == nil {
		return
	}
	s := c.about(trace, event.Namespace, event.InvolvedObject.Name, event.Related.Kind+"/"+event.Related.Name)
	s.template.ParentID = "" // The root that the traceparent names may never come.
	s.add(step{layer: tracing.LayerPlacement, name: admit, key: event.Message, start: event.EventTime.Time, refusal: event.Message})
}

func schedulerRefusal(pod *corev1.Pod) string {
	if scheduled := podstate.Condition(pod, corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse {
		return cmp.Or(scheduled.Message, scheduled.Reason)
	}
	return ""
}

func matched(rules constraint.Rules, labels map[string]string) string {
	return list(rules, func(rule *constraint.Rule) string {
		if labels == nil || !rule.Matches(labels) {
			return ""
		}
		return rule.String()
	})
}
