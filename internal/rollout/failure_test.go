package rollout

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/resolve"
)

// told is what the context and the Deployment's next status say.
func (w *world) told() string {
	ShowFailure(w.pay(), w.Now)
	text := string(Released(&w.Facts).Status)
	for _, condition := range w.pay().Status.Conditions {
		text += fmt.Sprintf(" %s=%s", condition.Type, condition.Reason)
	}
	return text
}

func TestFailureShowsUntilTheVeryWriteThatChangesTheTemplate(t *testing.T) {
	for name, act := range map[string]func(*world){
		"fix":    func(w *world) { w.ship("v3") },
		"revert": func(w *world) { w.ship("v1") },
		"retry":  func(w *world) { w.last().Spec.Action = v1alpha1.ActionRetry; w.run(1) },
	} {
		w := newWorld(t, 4, parked)
		w.ship("v2")
		w.runToReason(reasonAwaitingApproval)
		w.expect("under way", w.told(), "Unknown")
		w.last().Spec.Action = v1alpha1.ActionAbort
		w.run(1)
		w.expect("aborted", w.told(), "False Stalled=Aborted Progressing=ProgressDeadlineExceeded")
		act(w)
		w.expect(name, w.told(), "Unknown Progressing=DeploymentPaused")
	}
}

func TestRefusalFailsNoPipelineWhoseContextIsAboutToAllowIt(t *testing.T) {
	w := newWorld(t, 4, parked)
	w.Context.Spec.Constraints = []v1alpha1.Constraint{{Key: "biz-version", Operator: v1alpha1.OperatorIn, Values: []v1alpha1.Text{"v1"}}}
	var err error
	if w.Resolved, err = resolve.Context(w.Context, nil, nil, nil); err != nil {
		t.Fatal(err)
	}
	w.ship("v2")
	w.run(3)
	w.expect("just refused", string(w.last().Status.Phase)+" "+w.told(), "Refused Unknown")
	w.run(5)
	w.expect("still refused", w.told(), "False Stalled=ConstraintFailed Progressing=ProgressDeadlineExceeded")
	w.Resolved = &resolve.Resolved{}
	w.expect("allowed, before any write", string(Released(&w.Facts).Status), "Unknown")
}

func TestHotfixIsNotReleasedWhileOldPodsRun(t *testing.T) {
	w := newWorld(t, 4, parked)
	w.skip("v2")
	w.ship("v2")
	w.runUntil("released", func() bool { return Released(&w.Facts).Status == metav1.ConditionTrue })
	w.expect("pods", w.outcome(), "Promoted StepsSkipped map[v2:4] held=false")
}

func TestAnnouncedTemplateIsAwaitedUntilItIsSeenOrOverdue(t *testing.T) {
	w := newWorld(t, 4, parked)
	arriving := &v1alpha1.ArrivingTemplate{Generation: w.pay().Generation + 1, Time: metav1.NewMicroTime(w.Now.Add(-time.Second))}
	w.Context.Status.Arriving = arriving
	w.expect("unseen", fmt.Sprint(w.Arrived(arriving), w.ArrivalWait()), "false 9s")
	w.run(10)
	w.expect("overdue", fmt.Sprint(w.Arrived(arriving), w.ArrivalWait()), "true 0s")
	arriving.Time = metav1.NewMicroTime(w.Now)
	w.ship("v2")
	w.expect("seen", fmt.Sprint(w.Arrived(arriving)), "true")
}
