package status

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

func TestReadyWaitsForEveryLayerAndRepeatsTheFirstProblem(t *testing.T) {
	sc := &v1alpha1.SchedulingContext{Spec: v1alpha1.SchedulingContextSpec{Traffic: &v1alpha1.Traffic{}}}
	sc.Generation = 2
	for _, step := range []struct {
		condition  metav1.Condition
		generation int64
		reason     string
		observed   int64
	}{
		{True(v1alpha1.ConditionResolved, "Resolved", ""), 2, "Reconciling", 0},
		{False(v1alpha1.ConditionConstraintsMet, "Unplaced", ""), 2, "Reconciling", 0},
		{True(v1alpha1.ConditionRouted, "Routed", ""), 1, "Reconciling", 0},
		{False(v1alpha1.ConditionRouted, "ServiceNotFound", ""), 2, "Unplaced", 2},
		{True(v1alpha1.ConditionConstraintsMet, "PodsMatch", ""), 2, "ServiceNotFound", 2},
		{True(v1alpha1.ConditionRouted, "Routed", ""), 2, "Ready", 2},
	} {
		sc = merged(sc, Report{Conditions: []metav1.Condition{step.condition}}, step.generation)
		if ready := meta.FindStatusCondition(sc.Status.Conditions, v1alpha1.ConditionReady); ready.Reason != step.reason || sc.Status.ObservedGeneration != step.observed {
			t.Fatalf("after %v: got %s at %d, want %s at %d", step.condition, ready.Reason, sc.Status.ObservedGeneration, step.reason, step.observed)
		}
	}
}

func TestOnlyWhatNeedsAPersonStalls(t *testing.T) {
	for _, test := range []struct {
		condition metav1.Condition
		arriving  *v1alpha1.ArrivingTemplate
		want      string
	}{
		{True(v1alpha1.ConditionReleased, "UpToDate", ""), nil, ""},
		{True(v1alpha1.ConditionReleased, "UpToDate", ""), &v1alpha1.ArrivingTemplate{}, v1alpha1.ConditionReconciling},
		{False(v1alpha1.ConditionReleased, "ErrorRate", ""), nil, v1alpha1.ConditionStalled},
		{False(v1alpha1.ConditionReleased, "ErrorRate", ""), &v1alpha1.ArrivingTemplate{}, v1alpha1.ConditionReconciling},
		{False(v1alpha1.ConditionReleased, "DeploymentNotFound", ""), nil, v1alpha1.ConditionReconciling},
		{False(v1alpha1.ConditionConstraintsMet, "PodsRefused", ""), nil, v1alpha1.ConditionReconciling},
		{False(v1alpha1.ConditionResolved, "ProfileNotFound", ""), nil, v1alpha1.ConditionReconciling},
		{False(v1alpha1.ConditionResolved, "InvalidProfile", ""), nil, v1alpha1.ConditionStalled},
	} {
		sc := &v1alpha1.SchedulingContext{Spec: v1alpha1.SchedulingContextSpec{Release: &v1alpha1.Release{}}}
		sc = merged(sc, Report{Conditions: []metav1.Condition{
			True(v1alpha1.ConditionResolved, "Resolved", ""), True(v1alpha1.ConditionConstraintsMet, "PodsMatch", ""),
			False(v1alpha1.ConditionReleased, "Aborted", ""),
		}}, 0)
		sc.Status.Arriving = test.arriving
		sc = merged(sc, Report{Conditions: []metav1.Condition{True(v1alpha1.ConditionReleased, "UpToDate", ""), test.condition}}, 0)
		var got string
		for _, abnormal := range []string{v1alpha1.ConditionReconciling, v1alpha1.ConditionStalled} {
			if meta.FindStatusCondition(sc.Status.Conditions, abnormal) != nil {
				got += abnormal
			}
		}
		if got != test.want {
			t.Errorf("%s, arriving %v: got %q, want %q", test.condition.Reason, test.arriving != nil, got, test.want)
		}
	}
}

func TestRemovingASectionNeitherFailsNorPassesOnItsOldCondition(t *testing.T) {
	placed := Report{Conditions: []metav1.Condition{True(v1alpha1.ConditionResolved, "Resolved", ""), True(v1alpha1.ConditionConstraintsMet, "PodsMatch", "")}}
	for old, ready := range map[metav1.Condition]bool{
		False(v1alpha1.ConditionRouted, "ServiceManaged", ""): true,
		False(v1alpha1.ConditionReleased, "Aborted", ""):      false,
		Unknown(v1alpha1.ConditionReleased, "Starting", ""):   false,
	} {
		sc := &v1alpha1.SchedulingContext{ObjectMeta: metav1.ObjectMeta{Generation: 2}}
		sc = merged(merged(sc, Report{Conditions: []metav1.Condition{old}}, 1), placed, 2)
		if got := sc.Status.Conditions; meta.IsStatusConditionTrue(got, v1alpha1.ConditionStalled) || meta.IsStatusConditionTrue(got, v1alpha1.ConditionReady) != ready {
			t.Errorf("after %s: got %+v", old.Reason, got)
		}
		if sc = merged(sc, Report{Remove: []string{old.Type}}, 2); !meta.IsStatusConditionTrue(sc.Status.Conditions, v1alpha1.ConditionReady) {
			t.Errorf("without %s: got %+v", old.Reason, sc.Status.Conditions)
		}
	}
}

func TestAHurriedWriterLeavesSlowConflictsToItsNextReconcile(t *testing.T) {
	for latency, want := range map[time.Duration]int{time.Millisecond: 5, time.Second: 1} {
		synctest.Test(t, func(t *testing.T) {
			sc, scheme, tries := &v1alpha1.SchedulingContext{ObjectMeta: metav1.ObjectMeta{Name: "pay"}}, runtime.NewScheme(), 0
			_ = v1alpha1.AddToScheme(scheme)
			cluster := fake.NewClientBuilder().WithScheme(scheme).WithObjects(sc).WithInterceptorFuncs(interceptor.Funcs{
				SubResourcePatch: func(context.Context, client.Client, string, client.Object, client.Patch, ...client.SubResourcePatchOption) error {
					time.Sleep(latency)
					tries++
					return apierrors.NewConflict(schema.GroupResource{}, "pay", nil)
				},
			}).Build()
			if err := (Writer{Client: cluster, Live: cluster, Hurried: true}).Write(t.Context(), sc, Report{}); !apierrors.IsConflict(err) || tries != want {
				t.Errorf("at a latency of %s: %d tries and %v, want %d", latency, tries, err, want)
			}
		})
	}
}
