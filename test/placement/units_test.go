package placement

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-base/metrics/testutil"
	"k8s.io/kubernetes/pkg/scheduler/metrics"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
)

// twoUnits gives east three quarters of the traffic and north the rest, on these numbers of nodes.
func (e *env) twoUnits(east, north int, northOptions ...harness.NodeOption) {
	e.addNodes("east", east, harness.Region("east"))
	e.addNodes("north", north, append(northOptions, harness.Region("north"))...)
	e.addNodes("west", 2, harness.Region("west"))
	e.put(&v1alpha1.UnitMap{}, "{units: [{name: east, region: east, weight: 3}, {name: north, region: north, weight: 1}]}")
	e.context("{traffic: {unitMap: app}}")
}

func TestSmallUnitIsNotLostToNodeSampling(t *testing.T) {
	e := newEnv(t, "")
	e.twoUnits(2000, 1)
	e.wantGroups(e.place(2), "east:1 north:1")
	e.wantGroups(e.place(38), "east:29 north:9")
}

func TestEachRevisionIsSpreadOnItsOwn(t *testing.T) {
	atBothSizes(t, func(e *env) {
		e.twoUnits(3, 3)
		e.wantGroups(e.place(3, ownedBy("old")), "east:2 north:1")
		e.wantGroups(e.place(2, ownedBy("new")), "east:1 north:1")
		e.wantGroups(e.place(2, ownedBy("new"), harness.PodLabel("controller-revision-hash", "2")), "east:1 north:1")
	})
}

func TestTerminatingPodIsReplacedInItsUnit(t *testing.T) {
	e := newEnv(t, "")
	e.twoUnits(3, 3)
	leaving := e.place(4)[1].DeepCopy()
	e.wantGroups([]*corev1.Pod{leaving}, "north:1")
	leaving.DeletionTimestamp = new(metav1.Now())
	e.must(e.Put(leaving))
	e.wantGroups(e.place(1), "north:1")
}

func TestUnitThatCannotTakeAPodYieldsToAnother(t *testing.T) {
	for name, north := range map[string]harness.NodeOption{
		"full":    harness.Capacity(corev1.ResourceCPU, "10m"),
		"tainted": tainted(corev1.TaintEffectNoSchedule),
	} {
		t.Run(name, func(t *testing.T) {
			atBothSizes(t, func(e *env) {
				e.twoUnits(1, 30, north)
				e.wantGroups(e.place(4), "east:4")
			})
		})
	}
}

func TestDrainedUnitGetsNoPodEvenWhenTheOthersAreFull(t *testing.T) {
	e := newEnv(t, "")
	e.twoUnits(1, 3)
	e.put(&v1alpha1.UnitMap{}, "{units: [{name: east, region: east}, {name: north, region: north, failoverTo: east, drainPercent: 100}]}")
	e.wantGroups(e.place(2, cpus("16")), "east:2")
	_, err := e.try(cpus("16"))
	e.wantRefusal(err, "3 node(s) were in the drained unit north", "2 node(s) were in no unit of the UnitMap", "1 Insufficient cpu")
}

func TestBatchingIsUsedAndKeepsUnitsInProportion(t *testing.T) {
	// Kubernetes batches only without its default spreading constraints.
	e := newEnv(t, "{scheduler: {pluginConfig: [{name: PodTopologySpread, args: {defaultingType: List}}]}}")
	e.twoUnits(10, 10)
	hintsUsed := func() float64 {
		count, err := testutil.GetCounterMetricValue(metrics.BatchAttemptStats.WithLabelValues("usc-scheduler", metrics.BatchAttemptHintUsed))
		e.must(err)
		return count
	}
	before := hintsUsed()
	e.wantGroups(e.place(40), "east:30 north:10")
	if hintsUsed() == before {
		t.Error("no pod was batched")
	}
}
