package rollout

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/units"
)

// size keeps the candidate large enough for the step. It shrinks only when the Deployment does, as
// a ReplicaSet may take a unit's last pod.
func (r *run) size() {
	if r.release.SideBySide() {
		return
	}
	s, base := &r.Status, *r.owner.Spec.Replicas
	if base < s.SizedFor {
		s.Replicas = 0
	} else if r.ScalesOnMemory && s.SizedFor > 0 {
		// Such an autoscaler takes each new candidate pod for a reason to grow, so following it would never end.
		base = s.SizedFor
	}
	s.SizedFor = base
	s.Replicas = min(max(s.Replicas, r.needed()), r.largest())
	if r.stillShort() {
		s.Replicas = min(s.Replicas+ceilDiv(int64(s.Replicas), 10), r.largest())
		s.ShortSince = metav1.MicroTime{}
	}
	r.resize(s.Replicas)
}

// needed is the step's part of the stable pods, rounded up in each unit. The scheduler spreads a
// revision over all units, so those that the step leaves out count too.
func (r *run) needed() int32 {
	step := r.step()
	thousandths := int64(r.Status.SizedFor) * int64(min(whole, permille(step.Weight)+permille(step.Mirror)))
	stable, total := map[string]int64{}, int64(0)
	for _, pod := range r.others {
		if unit := pod.Labels[v1alpha1.LabelUnit]; unit != "" && pod.DeletionTimestamp == nil {
			stable[unit]++
			total++
		}
	}
	var byUnit int32
	for _, unit := range r.units() {
		if unit.Share > 0 {
			byUnit += max(1, ceilDiv(thousandths*stable[unit.Name], whole*max(1, total)))
		}
	}
	return max(1, ceilDiv(thousandths, whole), byUnit)
}

// largest allows for rounding in each unit.
func (r *run) largest() int32 { return r.Status.SizedFor + int32(len(r.units())) }

func (r *run) canGrow() bool {
	return r.Status.Replicas < r.largest() && r.Status.SizedFor == *r.owner.Spec.Replicas
}

// stillShort reports whether the share stays below the step's although the routes have had time to
// count every pod, as when the candidate landed on weaker nodes.
func (r *run) stillShort() bool {
	s, applied := &r.Status, r.applied()
	if applied == nil || applied.Permille >= s.Split.Permille || !r.canGrow() || !r.allReady() {
		s.ShortSince = metav1.MicroTime{}
		return false
	}
	if s.ShortSince.IsZero() {
		s.ShortSince = metav1.NewMicroTime(r.Now)
	}
	return r.reached(s.ShortSince.Add(r.Propagation))
}

func (f *Facts) units() []units.Unit {
	if f.Resolved == nil || f.Resolved.Units == nil {
		return nil
	}
	return f.Resolved.Units.Units
}

func ceilDiv(a, b int64) int32 { return int32((a + b - 1) / b) }
