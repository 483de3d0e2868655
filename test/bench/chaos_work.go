package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox/workload"
)

var soakServices = []string{"pay", "cart"}

// probe is a context whose routes show whether a leader acts, and bystander a Deployment that hasn't opted in.
const probe, bystander = "probe", "bystander"

const soakPlatform = `
apiVersion: usc.io/v1alpha1
kind: ComputeProfile
metadata: {name: $NS}
spec: {capacity: [{constraints: [{key: instance-type, operator: Equal, value: large}], score: 200}]}
---
apiVersion: usc.io/v1alpha1
kind: UnitMap
metadata: {name: $NS}
spec:
  key: {header: x-user-id}
  units:
    - {name: east, region: east, buckets: ["00-49"], failoverTo: north}
    - {name: north, region: north, buckets: ["50-99"], failoverTo: east}
---
apiVersion: usc.io/v1alpha1
kind: SchedulingContext
metadata: {name: probe}
spec: {traffic: {}}
---
apiVersion: networking.istio.io/v1beta1
kind: DestinationRule
metadata: {name: team}
spec: {host: pay, trafficPolicy: {loadBalancer: {simple: ROUND_ROBIN}}}
`

const soakContext = `---
apiVersion: usc.io/v1alpha1
kind: SchedulingContext
metadata: {name: %s}
spec:
  constraints: [{key: env, operator: In, values: [prod]}]
  computeProfile: $NS
  traffic: {unitMap: $NS}
  release:
    allow: [{header: x-tester, values: [qa]}]
    steps: [{weight: 20, duration: 1s}, {weight: 50, duration: 1s}]
    guard: {maxErrorRateIncrease: 15%%, maxErrorRate: 25%%, minRequests: 20}
`

func (s *soak) deploy() {
	for _, region := range []string{"east", "north"} {
		for _, size := range []string{"small", "medium", "large"} {
			s.nodes = append(s.nodes, s.Node(region+"-"+size, harness.Region(region), harness.InstanceType(size), harness.NodeLabel("env", "prod")).Name)
		}
		// It stays empty, and so is the best node for a scheduler that forgets the constraint.
		s.Node(region+"-test", harness.Region(region), harness.NodeLabel("env", "test"))
	}
	manifests := soakPlatform
	for _, service := range soakServices {
		manifests += fmt.Sprintf(soakContext, service)
	}
	s.Apply(manifests)
	s.Create(harness.Service(probe))
	s.Deploy(bystander, 2, harness.OnNodes("env", "prod"))
	for _, service := range soakServices {
		s.Deploy(service, 8, harness.InContext(service))
	}
	s.Kubectl("wait", "usc", "--all", "--for=condition=Ready", "--timeout=2m")
	time.Sleep(soakPropagation)
}

// work keeps releasing, scaling and draining.
func (s *soak) work() (stop func()) {
	var chores []func(context.Context)
	repeat := func(chore func(ctx context.Context, random *rand.Rand, round int)) {
		random := s.random(100 + len(chores))
		chores = append(chores, func(ctx context.Context) {
			for round := 0; ctx.Err() == nil; round++ {
				chore(ctx, random, round)
			}
		})
	}
	for _, service := range soakServices {
		repeat(func(ctx context.Context, random *rand.Rand, round int) { s.release(ctx, random, service, round) })
	}
	for _, service := range append([]string{bystander}, soakServices...) {
		repeat(func(ctx context.Context, random *rand.Rand, _ int) {
			idle(ctx, between(random, 10*time.Second, 30*time.Second))
			s.scale(ctx, service, 6+random.IntN(5))
		})
	}
	repeat(func(ctx context.Context, random *rand.Rand, _ int) {
		unit, percent := random.IntN(2), []int{30, 60, 100}[random.IntN(3)]
		idle(ctx, between(random, 15*time.Second, 35*time.Second))
		s.drain(ctx, unit, percent)
		idle(ctx, between(random, 5*time.Second, 20*time.Second))
		s.drain(s.T.Context(), unit, 0)
	})
	return s.background(chores...)
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}

func idle(ctx context.Context, span time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(span):
	}
}

// insist tries until it succeeds or ctx ends, as a pipeline would while the API server or admission is down.
func insist(ctx context.Context, try func() error) (last error) {
	_ = wait.PollUntilContextCancel(ctx, 250*time.Millisecond, true, func(context.Context) (bool, error) {
		last = try()
		return last == nil, nil
	})
	return last
}

func (s *soak) patch(ctx context.Context, object client.Object, kind types.PatchType, format string, args ...any) {
	_ = insist(ctx, func() error {
		return s.Client.Patch(ctx, object, client.RawPatch(kind, fmt.Appendf(nil, format, args...)))
	})
}

func (s *soak) named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.Namespace, Name: name}
}

func (s *soak) scale(ctx context.Context, name string, replicas int) {
	s.patch(ctx, &appsv1.Deployment{ObjectMeta: s.named(name)}, types.MergePatchType, `{"spec": {"replicas": %d}}`, replicas)
}

func (s *soak) drain(ctx context.Context, unit, percent int) {
	s.patch(ctx, &v1alpha1.UnitMap{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}, types.JSONPatchType,
		`[{"op": "add", "path": "/spec/units/%d/drainPercent", "value": %d}]`, unit, percent)
}

// release ships one version. Of six, two fail half of their calls, and one is aborted.
func (s *soak) release(ctx context.Context, random *rand.Rand, service string, round int) {
	version, fate, errorRate := fmt.Sprint("v", round+2), random.IntN(6), "null"
	if fate < 2 {
		errorRate = `"0.5"`
	}
	s.patch(ctx, &appsv1.Deployment{ObjectMeta: s.named(service)}, types.MergePatchType,
		`{"spec": {"template": {"metadata": {"labels": {"biz-version": %q}, "annotations": {%q: %s}}}}}`, version, workload.ErrorRateAnnotation, errorRate)
	_ = insist(ctx, func() error {
		var releases v1alpha1.GrayReleaseList
		err := s.Client.List(ctx, &releases, client.InNamespace(s.Namespace))
		i := slices.IndexFunc(releases.Items, func(r v1alpha1.GrayRelease) bool {
			return r.Spec.Context == service && r.Spec.Candidate.Version == version
		})
		if i < 0 {
			return errors.Join(err, errors.New("it hasn't begun"))
		}
		release := &releases.Items[i]
		if fate == 2 && release.Status.Stage == v1alpha1.StageObserving && release.Spec.Action == "" {
			release.Spec.Action = v1alpha1.ActionAbort
			return errors.Join(s.Client.Update(ctx, release), errors.New("it has just been aborted"))
		}
		return harness.Equal(release.Status.Stage == v1alpha1.StageDraining || release.Status.Stage == v1alpha1.StageDone, true)
	})
}

// settle scales out once more, and returns how many things haven't come to rest within the harness's patience.
func (s *soak) settle() (stuck int) {
	ctx, cancel := context.WithTimeout(s.T.Context(), harness.Timeout)
	defer cancel()
	for _, service := range soakServices {
		s.scale(ctx, service, 14)
	}
	var unsettled []error
	_ = insist(ctx, func() error {
		unsettled = slices.DeleteFunc(s.unsettled(), func(err error) bool { return err == nil })
		return errors.Join(unsettled...)
	})
	for _, err := range unsettled {
		s.T.Logf("stuck: %v", err)
	}
	return len(unsettled)
}

func (s *soak) unsettled() []error {
	var (
		unitMap     v1alpha1.UnitMap
		contexts    v1alpha1.SchedulingContextList
		releases    v1alpha1.GrayReleaseList
		deployments appsv1.DeploymentList
		pods        corev1.PodList
	)
	errs := []error{s.TryGet(s.Namespace, &unitMap), s.TryWebhookTLS()}
	for _, list := range []client.ObjectList{&contexts, &releases, &deployments, &pods} {
		errs = append(errs, s.Client.List(s.T.Context(), list, client.InNamespace(s.Namespace)))
	}
	expect := func(met bool, format string, args ...any) {
		if !met {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	holds := func(object client.Object, conditions []metav1.Condition, name string, reasons ...string) {
		c := meta.FindStatusCondition(conditions, name)
		expect(c != nil && c.ObservedGeneration == object.GetGeneration() && c.Status != metav1.ConditionUnknown && (reasons == nil || slices.Contains(reasons, c.Reason)),
			"%s has %v", object.GetName(), c)
	}
	holds(&unitMap, unitMap.Status.Conditions, v1alpha1.ConditionReady, "InForce")
	for _, sc := range contexts.Items {
		if holds(&sc, sc.Status.Conditions, v1alpha1.ConditionRouted, "Routed"); sc.Spec.Release != nil {
			holds(&sc, sc.Status.Conditions, v1alpha1.ConditionReleased)
		}
	}
	for _, r := range releases.Items {
		expect(r.Status.Stage == v1alpha1.StageDone, "release %s is %s: %s", r.Name, r.Status.Stage, r.Status.Message)
	}
	wanted := 0
	for _, d := range deployments.Items {
		wanted += int(*d.Spec.Replicas)
		expect(d.Status.ReadyReplicas == *d.Spec.Replicas, "Deployment %s has %d of %d pods ready", d.Name, d.Status.ReadyReplicas, *d.Spec.Replicas)
	}
	expect(len(pods.Items) == wanted, "there are %d pods for %d replicas", len(pods.Items), wanted)
	return errs
}
