package spans

import (
	"cmp"
	"regexp"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/tracing"
)

const (
	// desiredReplicas is where a Deployment notes its own size on the ReplicaSets that it scales.
	desiredReplicas = "deployment.kubernetes.io/desired-replicas"
	// autoscaleReach is how long after an autoscaler's change a change of size is put down to it.
	autoscaleReach = 10 * time.Second
)

var cited = regexp.MustCompile(`\(trace-id ([0-9a-f]{32})\)`)

// ReplicaSet derives a change of size, the refusal of its pods, and the moment when all of them serve.
func (c *Change) ReplicaSet(old, set *appsv1.ReplicaSet) {
	was := cmp.Or(old, &appsv1.ReplicaSet{Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(0))}})
	s := c.aboutReplicaSet(set)
	from, to := ptr.Deref(was.Spec.Replicas, 1), ptr.Deref(set.Spec.Replicas, 1)
	if from != to && !c.Rebuilding {
		s.resize(old, set, from, to)
	}
	if failure := failureOf(set); failure.Message != "" && (failure != failureOf(was) || set.Generation != was.Generation) {
		s.refuse(failure)
	}
	if !c.Rebuilding && to > 0 && set.Status.ReadyReplicas == to && was.Status.ReadyReplicas < to {
		s.serve(number(set.Generation), to)
	}
}

func (c *Change) aboutReplicaSet(set *appsv1.ReplicaSet) subject {
	return c.about(tracing.OfReplicaSet(set), set.Namespace, set.Spec.Template.Labels[v1alpha1.LabelContext], workloadOf(set))
}

func workloadOf(set *appsv1.ReplicaSet) string {
	if owner := metav1.GetControllerOfNoCopy(set); owner != nil && owner.Kind != "GrayRelease" {
		return owner.Kind + "/" + owner.Name
	}
	return "ReplicaSet/" + set.Name
}

func (s subject) resize(old, set *appsv1.ReplicaSet, from, to int32) {
	sizes := attributes{"from": number(from), "to": number(to), "replica-set": set.Name}
	switch {
	case tracing.Of(set) != "":
		s.add(step{layer: tracing.LayerRelease, name: "size candidate", key: number(set.Generation), start: s.Now, attributes: sizes})
		return
	case old == nil:
		s.begin("roll out", s.when(set.CreationTimestamp.Time), sizes)
		return
	case from < to:
		s.begin("scale out", s.Now, sizes)
	default:
		s.begin("scale in", s.Now, sizes)
	}
	s.autoscale(s.Now, set.Annotations[desiredReplicas])
}

func failureOf(set *appsv1.ReplicaSet) appsv1.ReplicaSetCondition {
	for _, condition := range set.Status.Conditions {
		if condition.Type == appsv1.ReplicaSetReplicaFailure && condition.Reason == "FailedCreate" {
			condition.LastTransitionTime = condition.LastTransitionTime.Rfc3339Copy()
			return condition
		}
	}
	return appsv1.ReplicaSetCondition{}
}

func (s subject) refuse(failure appsv1.ReplicaSetCondition) {
	refusal := step{layer: tracing.LayerPlacement, name: admit, key: failure.Message, start: s.Now, refusal: failure.Message}
	if s.Rebuilding {
		refusal.start = failure.LastTransitionTime.Time
		s.begin("create pods", refusal.start, nil)
	}
	s.add(refusal)
	// A ReplicaSet keeps its first message through later changes of size, and people look up the id in that.
	if match := cited.FindStringSubmatch(failure.Message); s.Rebuilding && match != nil && match[1] != s.trace.ID() {
		s.trace = tracing.Parse("00-" + match[1] + "-" + s.trace.SpanID() + "-01")
		s.add(refusal)
	}
}

// serve shows the routes that the pods came into. A scale-out that changes no weight has no other word from routing.
func (s subject) serve(key string, pods int32) {
	sc := s.Cluster.Context(s.template.Namespace, s.template.Context)
	if sc == nil || sc.Status.Traffic == nil {
		return
	}
	facts := attributes{"ready-pods": number(pods)}
	if !sc.Status.Traffic.UsesSubsets {
		facts["weights"] = "even"
	}
	s.add(step{layer: tracing.LayerTraffic, name: "serve", key: key, start: s.Now, attributes: facts})
	s.under("serve", key).shares(sc, key, s.Now, "") // Routing may not have counted the last pods yet.
}

// Autoscaler joins an autoscaler's change to the trace that it began. The two events come in either order.
func (c *Change) Autoscaler(old, hpa *autoscalingv2.HorizontalPodAutoscaler) {
	if old == nil || old.Status.LastScaleTime.Equal(hpa.Status.LastScaleTime) && old.Status.DesiredReplicas == hpa.Status.DesiredReplicas {
		return
	}
	sets := c.Cluster.ReplicaSets(hpa.Namespace)
	for i := range sets {
		if set := &sets[i]; workloadOf(set) == targetOf(hpa) && tracing.Of(set) == "" {
			s := c.aboutReplicaSet(set)
			if began, known := s.began(); known {
				s.autoscale(began, set.Annotations[desiredReplicas])
			}
		}
	}
}

// autoscale adds the autoscaler that has just set the subject's size, if one has. The size may be unknown.
func (s subject) autoscale(at time.Time, size string) {
	workload, autoscalers := s.template.Object, s.Cluster.Autoscalers(s.template.Namespace)
	for i := range autoscalers {
		hpa := &autoscalers[i]
		to := number(hpa.Status.DesiredReplicas)
		if targetOf(hpa) != workload || hpa.Status.LastScaleTime == nil || cmp.Or(size, to) != to {
			continue
		}
		if since := at.Sub(hpa.Status.LastScaleTime.Time); since > -punctual && since < autoscaleReach {
			s.template.Object = "HorizontalPodAutoscaler/" + hpa.Name
			s.add(step{layer: tracing.LayerCause, name: "autoscale", start: at, attributes: attributes{"to": to, "metrics": list(hpa.Status.CurrentMetrics, reading)}})
		}
	}
}

func targetOf(hpa *autoscalingv2.HorizontalPodAutoscaler) string {
	return hpa.Spec.ScaleTargetRef.Kind + "/" + hpa.Spec.ScaleTargetRef.Name
}

func reading(metric autoscalingv2.MetricStatus) string {
	var name string
	var value autoscalingv2.MetricValueStatus
	switch {
	case metric.Resource != nil:
		name, value = string(metric.Resource.Name), metric.Resource.Current
	case metric.ContainerResource != nil:
		name, value = string(metric.ContainerResource.Name), metric.ContainerResource.Current
	case metric.Pods != nil:
		name, value = metric.Pods.Metric.Name, metric.Pods.Current
	case metric.Object != nil:
		name, value = metric.Object.Metric.Name, metric.Object.Current
	case metric.External != nil:
		name, value = metric.External.Metric.Name, metric.External.Current
	}
	if value.AverageUtilization != nil {
		return name + " " + number(*value.AverageUtilization) + "%"
	}
	if quantity := cmp.Or(value.AverageValue, value.Value); quantity != nil {
		return name + " " + new(quantity.DeepCopy()).String() // String writes to its Quantity, which is the cache's.
	}
	return name
}
