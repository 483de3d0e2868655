package rollout

import (
	"fmt"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// Futile says why an action would do nothing to a release, or returns "". Siblings are the releases
// of its context. An abort is never refused for that, so that it is always safe to send.
func Futile(action v1alpha1.Action, release *v1alpha1.GrayRelease, siblings []v1alpha1.GrayRelease) string {
	if action == v1alpha1.ActionPause || action == v1alpha1.ActionPromote {
		if ended(release.Status.Phase) && !promoted(release) {
			return fmt.Sprintf("the release is %s; its version needs a new one", release.Status.Phase)
		}
		if action == v1alpha1.ActionPause && promoted(release) {
			return "the release has passed its steps"
		}
	}
	if action != v1alpha1.ActionRetry && action != v1alpha1.ActionUndo {
		return ""
	}
	newer := find(siblings, func(other *v1alpha1.GrayRelease) bool {
		return other.Spec.Deployment == release.Spec.Deployment && OldestFirst(*release, *other) < 0
	})
	switch {
	case release.SideBySide():
		return "this needs a Deployment that USC releases; use Abort, or create another GrayRelease"
	case newer != nil:
		return fmt.Sprintf("GrayRelease %q is newer", newer.Name)
	case release.Status.Phase == v1alpha1.PhaseSuperseded:
		return "the Deployment no longer has this template"
	case action == v1alpha1.ActionRetry && promoted(release):
		return "the release has passed its steps"
	}
	return ""
}
