package invariant_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/invariant"
	"github.com/usc-scheduler/usc/test/sandbox/load"
	"github.com/usc-scheduler/usc/test/sandbox/workload"
)

var errLost = errors.New("unavailable")

func TestEachBreachIsFound(t *testing.T) {
	for want, history := range map[string]func(*story){
		"1: a weight of pay pointed at the empty subset east-new": func(s *story) { s.pod("east-new", false) },
		"2: a route of pay names the undeclared subset east-other": func(s *story) {
			s.route("pay", "", "east-other=1", "north-old=1")
			s.route("pay", "", "east-old=1", "north-old=1")
		},
		"2: subset east-new of pay went while a proxy could still route to it": func(s *story) {
			s.route("pay", "", "east-old=1", "north-old=1")
			s.declare("pay", "east-old", "north-old")
		},
		"2: subset north-new of pay changed its meaning": func(s *story) {
			rule := subsets("pay", "east-old", "east-new", "north-old", "north-new")
			rule.Spec.Subsets[3].Labels["more"] = "true"
			s.store(rule)
		},
		"3: the pods of pay-new were removed before": func(s *story) {
			s.route("pay", "", "east-old=1", "north-old=1")
			s.remove(replicaSet("new", "GrayRelease", 1))
		},
		"3: the pods of pay-old were removed before":              func(s *story) { s.store(byUSC(replicaSet("old", "Deployment", 0))) },
		"3: a call of user \"1\" to pay failed":                   func(s *story) { s.call("1", load.Call{Err: errLost}) },
		"4: candidate pay-new got 30.0%, above its step of 20.0%": func(s *story) { s.route("pay", "", "east-old=7 east-new=3", "north-old=1") },
		"4: candidate pay-new got 50.0%, above": func(s *story) { // The routes no longer tell the revisions apart.
			s.declare("pay", "east-", "east-old", "east-new", "north-old")
			s.route("pay", "", "east-=1", "north-old=1")
		},
		"4: candidate pay-new got 40.0%, above": func(s *story) { s.route("pay", ".*[0-3][0-4].>east-new=1", "east-old=1", "north-old=1") },
		"4: candidate pay-new got more in east than its ready pods carry": func(s *story) {
			for i := range 5 {
				s.pod(fmt.Sprint("east-old-", i), true)
			}
		},
		"4: candidate pay-new had calls after its rollback": func(s *story) { s.release(func(r *v1alpha1.GrayRelease) { r.Spec.Action = v1alpha1.ActionAbort }) },
		"4: candidate pay-new had calls after its rollback, for": func(s *story) { // Only its allow list is left.
			s.rollBack()
			s.route("pay", "tester>east-new=1", "east-old=1", "north-old=1")
		},
		"4: the share of pay-new rose after its rollback": func(s *story) {
			s.rollBack()
			s.route("pay", "", "east-old=9 east-new=1", "north-old=1")
			s.route("pay", "", "east-old=1", "north-old=1")
		},
		"4: pod east-new answered a call after its rollback": func(s *story) {
			s.rollBack()
			s.wait(time.Minute)
			s.call("1", load.Call{Pod: "east-new"})
		},
		"4: pod east-new answered a call that no route sent": func(s *story) {
			s.route("pay", "", "east-old=1", "north-old=1")
			s.wait(time.Minute)
			s.call("1", load.Call{Pod: "east-new"})
		},
		"5: pod north-old in north answered a user of another unit": func(s *story) { s.call("1", load.Call{Pod: "north-old"}) },
		"5: pay moved the buckets [49] to where no drain sends them": func(s *story) {
			s.move("pay", "")
			s.move("cart", "")
			s.move("pay", "north-old=1")
		},
		"5: pay moved the buckets [49] without a fence": func(s *story) {
			s.drain(2)
			s.move("cart", "")
			s.move("pay", "north-old=1")
		},
		"5: cart served users in east while pay served them in north": func(s *story) {
			s.drain(2)
			s.move("pay", "")
			s.move("pay", "north-old=1")
		},
		"6: pod test-old was bound to test":                func(s *story) { s.pod("test-old", false) },
		"6: pay-new went live without passing its steps":   func(s *story) { s.store(replicaSet("new", "Deployment", 1)) },
		"6: pay-rogue went live without passing its steps": func(s *story) { s.store(replicaSet("rogue", "Deployment", 1)) },
		"6: pay-new went live although it fails calls": func(s *story) {
			s.pass()
			rs := replicaSet("new", "Deployment", 1)
			rs.Spec.Template.Annotations = map[string]string{workload.ErrorRateAnnotation: "0.5"}
			s.store(rs)
		},
		"7: USC edited *v1.Pod other":    func(s *story) { s.store(byUSC(&corev1.Pod{ObjectMeta: named("other")})) },
		"7: USC edited Deployment other": func(s *story) { s.store(byUSC(&appsv1.Deployment{ObjectMeta: named("other")})) },
		"8: USC edited the team's": func(s *story) {
			rule := subsets("pay")
			rule.Name = "team"
			s.store(byUSC(rule))
		},
		"8: *v1alpha1.UnitMap map was written at rest": func(s *story) {
			s.Rest = s.next(time.Minute)
			s.drain(0)
		},
		"10: release pay-new is Progressing without a reason": func(s *story) {
			s.release(func(r *v1alpha1.GrayRelease) { r.Status.Conditions[0].Message = "Waiting" })
		},
		"10: other doesn't say why Routed is False": func(s *story) {
			sc := &v1alpha1.SchedulingContext{ObjectMeta: named("other")}
			sc.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionRouted, Status: metav1.ConditionFalse}}
			s.store(sc)
		},
	} {
		found := tell(history).Violations
		if len(found) == 0 || !strings.Contains(fmt.Sprint(found), "invariant "+want) {
			t.Errorf("found %v, want invariant %s", found, want)
		}
	}
}

func TestWhatTheInvariantsAllowIsNoBreach(t *testing.T) {
	for name, history := range map[string]func(*story){
		"a step": func(s *story) { s.call("1", load.Call{Pod: "east-new"}) },
		"a rollback in order": func(s *story) {
			s.rollBack()
			s.call("1", load.Call{Pod: "east-new"})
			s.wait(time.Minute)
			s.remove(replicaSet("new", "GrayRelease", 1))
			s.declare("pay", "east-old", "north-old")
		},
		"a promotion": func(s *story) {
			s.pass()
			s.store(replicaSet("new", "Deployment", 1))
		},
		"a drain": func(s *story) {
			s.drain(2)
			for _, to := range []string{"", "north-old=1"} {
				s.move("pay", to)
				s.move("cart", to)
			}
		},
		"a unit without pods keeps its users": func(s *story) { s.pod("north-old", false) },
	} {
		if found := tell(history).Violations; len(found) > 0 {
			t.Errorf("%s: found %v", name, found)
		}
	}
}

func TestOnlyTimeWithALeaderAndARunningAPIServerCountsAgainstUSC(t *testing.T) {
	for withLeader, want := range map[time.Duration]bool{propagation / 2: false, 2 * propagation: true} {
		found := tell(func(s *story) {
			s.NoController = invariant.Spans{s.next(time.Minute)}
			s.pod("east-new", false)
			s.wait(time.Minute)
			s.Stalled = invariant.Spans{s.next(time.Minute)}
			s.wait(time.Minute + withLeader)
			s.route("pay", "", "east-old=1", "north-old=1")
		}).Violations
		if (len(found) > 0) != want {
			t.Errorf("after %s with a leader, found %v", withLeader, found)
		}
	}
}

func TestAFailedCallIsPutDownToItsOwnCause(t *testing.T) {
	for want, before := range map[invariant.Cause]func(*story){
		invariant.Fence: func(s *story) { s.move("pay", "") },
		invariant.NoController: func(s *story) {
			s.NoController = invariant.Spans{s.next(time.Minute)}
			s.pod("east-new", false)
		},
		invariant.NodeLost: func(s *story) { s.pod("east-new", false) },
		invariant.EmptySubset: func(s *story) {
			s.pod("east-old", false)
			s.wait(time.Minute)
		},
		invariant.NoMesh: func(s *story) { s.NoMesh = invariant.Spans{s.next(time.Second)} },
		// Neither another region's loss nor a missing leader is a cause by itself.
		invariant.Unexplained: func(s *story) {
			s.NoController = invariant.Spans{s.next(time.Minute)}
			s.pod("north-old", false)
		},
	} {
		got := tell(func(s *story) {
			before(s)
			s.call("49", load.Call{Err: errLost})
			s.call("49", load.Call{Err: errLost, Injected: true})
		}).Failed
		if diff := cmp.Diff(map[invariant.Cause]int{want: 1, invariant.BadRelease: 1}, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestOnlyCallsFarFromAFaultHaveNoExcuse(t *testing.T) {
	got := tell(func(s *story) {
		s.call("49", load.Call{Pod: "east-old"})
		s.wait(time.Minute)
		s.NoMesh = invariant.Spans{s.next(time.Second)}
		s.call("49", load.Call{Pod: "east-old"})
	}).Inexcusable
	if got != 1 {
		t.Errorf("%d calls had no excuse, want only the one before the outage", got)
	}
}
