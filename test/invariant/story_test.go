package invariant_test

import (
	"strconv"
	"strings"
	"time"

	networking "istio.io/api/networking/v1alpha3"
	istio "istio.io/client-go/pkg/apis/networking/v1beta1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/invariant"
	"github.com/usc-scheduler/usc/test/sandbox/load"
)

const propagation = 3 * time.Second

// story writes a history. Pods and subsets are named REGION-REVISION.
type story struct {
	invariant.History
	now       time.Time
	candidate *v1alpha1.GrayRelease
}

// tell judges what follows a sound beginning, in which pay's revision new has a fifth of east. A minute passes after it.
func tell(more func(*story)) invariant.Report {
	s := &story{History: invariant.History{Propagation: propagation, Drain: time.Second, Push: time.Second / 2}, now: time.Unix(1e9, 0)}
	for node, env := range map[string]string{"east": "prod", "north": "prod", "test": "test"} {
		s.store(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node, Labels: map[string]string{corev1.LabelTopologyRegion: node, "env": env}}})
	}
	s.drain(0)
	s.store(&v1alpha1.SchedulingContext{ObjectMeta: named("pay"), Spec: v1alpha1.SchedulingContextSpec{
		Constraints: []v1alpha1.Constraint{{Key: "env", Values: []v1alpha1.Text{"prod"}}}, Release: &v1alpha1.Release{},
	}})
	s.store(replicaSet("old", "Deployment", 2))
	s.pod("east-old", true)
	s.pod("north-old", true)
	for _, service := range []string{"pay", "cart"} {
		s.declare(service, "east-old", "east-new", "north-old", "north-new")
		s.route(service, "", "east-old=1", "north-old=1")
	}

	s.candidate = &v1alpha1.GrayRelease{ObjectMeta: metav1.ObjectMeta{Name: "pay-new", Annotations: map[string]string{v1alpha1.AnnotationTraceparent: "00-abc-1-01"}}}
	s.release(func(r *v1alpha1.GrayRelease) {
		r.Spec.Context, r.Spec.Candidate.Hash, r.Spec.Steps = "pay", "new", []v1alpha1.Step{{Weight: "20"}}
		r.Status = v1alpha1.GrayReleaseStatus{
			Phase: v1alpha1.PhaseProgressing, Stage: v1alpha1.StageObserving, Step: 1, Reason: "Observing",
			Conditions: []metav1.Condition{{Type: v1alpha1.ConditionReleased, Message: "trace-id abc"}},
		}
	})
	s.store(replicaSet("new", "GrayRelease", 1))
	s.pod("east-new", true)
	s.route("pay", "tester>east-new=1", "east-old=4 east-new=1", "north-old=1")
	s.wait(time.Minute)

	more(s)
	s.End = s.now.Add(time.Minute)
	return invariant.Check(&s.History)
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func (s *story) wait(span time.Duration) { s.now = s.now.Add(span) }

func (s *story) next(span time.Duration) invariant.Span {
	return invariant.Span{From: s.now, To: s.now.Add(span)}
}

func (s *story) store(object client.Object) {
	s.wait(time.Millisecond)
	s.Changes = append(s.Changes, invariant.Change{At: s.now, Object: object})
}

func (s *story) remove(object client.Object) {
	s.store(object)
	s.Changes[len(s.Changes)-1].Deleted = true
}

func (s *story) call(user string, call load.Call) {
	call.Start = s.now
	s.Calls = append(s.Calls, invariant.Call{Call: call, Caller: invariant.Caller{User: user}, Service: "pay"})
}

func byUSC(object client.Object) client.Object {
	object.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: "usc-controller", FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:replicas":{}}}`)}})
	return object
}

func labelsOf(revision string) map[string]string {
	return map[string]string{v1alpha1.LabelContext: "pay", appsv1.DefaultDeploymentUniqueLabelKey: revision, v1alpha1.LabelCapacityScore: "100"}
}

func (s *story) pod(name string, ready bool) {
	parts := strings.Split(name, "-")
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labelsOf(parts[1])}, Spec: corev1.PodSpec{NodeName: parts[0]}}
	if ready {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	}
	s.store(pod)
	s.store(&discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{discoveryv1.LabelServiceName: "pay"}},
		Endpoints:  []discoveryv1.Endpoint{{Conditions: discoveryv1.EndpointConditions{Ready: &ready}, TargetRef: &corev1.ObjectReference{Name: name}}},
	})
}

func replicaSet(revision, owner string, replicas int32) *appsv1.ReplicaSet {
	rs := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{
		Name: "pay-" + revision, Labels: labelsOf(revision), OwnerReferences: []metav1.OwnerReference{{Kind: owner, Controller: new(true)}},
	}}
	rs.Spec.Replicas, rs.Spec.Template.Labels = &replicas, rs.Labels
	return rs
}

func (s *story) release(change func(*v1alpha1.GrayRelease)) {
	change(s.candidate)
	s.store(s.candidate.DeepCopy())
}

func (s *story) pass() {
	s.release(func(r *v1alpha1.GrayRelease) {
		r.Status.Stage, r.Status.Passed = v1alpha1.StageHandingOver, []v1alpha1.PassedStep{{Step: 1, Evidence: v1alpha1.Evidence{Verdict: v1alpha1.VerdictPass}}}
	})
}

func (s *story) rollBack() {
	s.release(func(r *v1alpha1.GrayRelease) {
		r.Status.Phase, r.Status.Stage = v1alpha1.PhaseRolledBack, v1alpha1.StageDraining
	})
	s.route("pay", "", "east-old=1", "north-old=1")
}

func (s *story) drain(percent int32) {
	unit := func(name string, buckets v1alpha1.Text, percent int32) v1alpha1.Unit {
		return v1alpha1.Unit{
			Name: name, Location: v1alpha1.Location{Region: name}, Users: v1alpha1.Users{Buckets: []v1alpha1.Text{buckets}}, FailoverTo: "north", DrainPercent: percent,
		}
	}
	s.store(&v1alpha1.UnitMap{ObjectMeta: named("map"), Spec: v1alpha1.UnitMapSpec{Units: []v1alpha1.Unit{unit("east", "00-49", percent), unit("north", "50-99", 0)}}})
}

func subsets(service string, names ...string) *istio.DestinationRule {
	rule := &istio.DestinationRule{ObjectMeta: named(service + "-usc")}
	for _, name := range names {
		region, revision, _ := strings.Cut(name, "-")
		labels := map[string]string{corev1.LabelTopologyRegion: region}
		if revision != "" {
			labels[appsv1.DefaultDeploymentUniqueLabelKey] = revision
		}
		rule.Spec.Subsets = append(rule.Spec.Subsets, &networking.Subset{Name: name, Labels: labels})
	}
	return rule
}

func (s *story) declare(service string, names ...string) { s.store(subsets(service, names...)) }

// route gives each unit's users weights such as "east-old=4 east-new=1". Before them comes first, if
// given, as USERS>WEIGHTS, where USERS is a pattern or the word tester.
func (s *story) route(service, first, east, north string) {
	const eastern = `\d|.*[0-4]\d`
	routes := &istio.VirtualService{ObjectMeta: named(service + "-usc")}
	add := func(users, weights string) {
		regex := func(text string) *networking.StringMatch {
			return &networking.StringMatch{MatchType: &networking.StringMatch_Regex{Regex: text}}
		}
		headers := map[string]*networking.StringMatch{invariant.UserHeader: regex(users)}
		if users == "tester" {
			headers = map[string]*networking.StringMatch{invariant.UserHeader: regex(eastern), invariant.TesterHeader: regex(invariant.Tester)}
		}
		route := &networking.HTTPRoute{Match: []*networking.HTTPMatchRequest{{Headers: headers}}}
		for field := range strings.FieldsSeq(weights) {
			subset, text, _ := strings.Cut(field, "=")
			weight, _ := strconv.Atoi(text)
			route.Route = append(route.Route, &networking.HTTPRouteDestination{Destination: &networking.Destination{Subset: subset}, Weight: int32(weight)})
		}
		routes.Spec.Http = append(routes.Spec.Http, route)
	}
	if users, weights, given := strings.Cut(first, ">"); given {
		add(users, weights)
	}
	add(eastern, east)
	add(".*", north)
	routes.Spec.Http[len(routes.Spec.Http)-1].Match = nil
	s.store(routes)
}

// move sends the bucket 49 somewhere, or with no weights fences it.
func (s *story) move(service, weights string) {
	s.route(service, ".*49>"+weights, "east-old=1", "north-old=1")
}
