package admission

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/mismatch"
	"github.com/usc-scheduler/usc/internal/revision"
	"github.com/usc-scheduler/usc/internal/units"
)

// checkRevision applies the pod constraints to a revision that isn't live yet.
func (a podAdmission) checkRevision(ctx context.Context, target joined, pod *corev1.Pod, owner podOwner) error {
	failed := target.resolved.Constraints.Pod.FirstFailed(pod.Labels)
	if failed == nil {
		return nil
	}
	pods, err := lookup.Pods(ctx, a.cached, target.sc)
	if err != nil {
		return err
	}
	replicaSets, err := lookup.ReplicaSets(ctx, a.cached, target.sc)
	if err != nil {
		return err
	}
	if owner.replicaSet != nil {
		replicaSets = append(replicaSets, *owner.replicaSet)
	}
	var remembered []v1alpha1.LiveRevision
	if placement := target.sc.Status.Placement; placement != nil {
		remembered = placement.LiveRevisions
	}
	if revision.NewNamer(replicaSets).IsLive(pod, pods, remembered) {
		return nil
	}
	return refusal{reasonConstraintFailed, mismatch.NotAdmitted(target.sc.Name, failed, pod.Labels)}
}

// checkPresetNode does the scheduler's checks for a pod that skips it.
func (v view) checkPresetNode(ctx context.Context, target joined, name string) error {
	if name == "" {
		return nil
	}
	node, err := lookup.Optional[corev1.Node](ctx, v, client.ObjectKey{Name: name})
	if err != nil {
		return err
	}
	if cause := target.objection(node); cause != "" {
		return refusal{reasonNodeNotAllowed, fmt.Errorf("spec.nodeName: SchedulingContext %q doesn't allow node %q: %s", target.sc.Name, name, cause)}
	}
	return nil
}

func (j joined) objection(node *corev1.Node) string {
	profile, table := j.resolved.Profile, j.resolved.Units
	switch {
	case j.gap != nil:
		return j.gap.Message
	case node == nil:
		return "it doesn't exist"
	case profile.NUMA == v1alpha1.NUMARequired || profile.PCIeBandwidth != nil && !profile.PCIeBandwidth.IsZero():
		return "only the scheduler can reserve a NUMA zone; select the node with nodeSelector instead"
	}
	if failed := j.resolved.Constraints.Required.FirstFailed(node.Labels); failed != nil {
		return failed.Explain(node.Labels)
	}
	if table == nil {
		return ""
	}
	switch unit := table.OfNode(node.Labels); {
	case unit == units.None:
		return fmt.Sprintf("it is in no unit of UnitMap %q", j.sc.UnitMapName())
	case table.Units[unit].Share == 0:
		return fmt.Sprintf("unit %q is drained", table.Units[unit].Name)
	}
	return ""
}
