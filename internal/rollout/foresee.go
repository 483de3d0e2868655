package rollout

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// HasCandidate reports whether a Deployment's template is the one that a release tried.
func HasCandidate(d *appsv1.Deployment, release *v1alpha1.GrayRelease) bool {
	return SameVersion(&d.Spec.Template, templateOf(&release.Spec.Candidate))
}

// Ended reports whether a release has its outcome.
func Ended(release *v1alpha1.GrayRelease) bool { return ended(release.Status.Phase) }

// Foresee makes, on a copy of f, the writes by which the controller would answer it: undoing,
// retrying, lifting a hold or starting a release. It returns that release after its first move, or nil.
func Foresee(f Facts) (after Facts, started *v1alpha1.GrayRelease) {
	f.Deployments, f.Releases = slices.Clone(f.Deployments), slices.Clone(f.Releases)
	// An undo or a retry takes one round, and its release another.
	for range 3 {
		for _, write := range Steer(&f).Writes {
			switch written := write.New.(type) {
			case *appsv1.Deployment:
				*f.deployment(written.Name) = *written
			case *v1alpha1.GrayRelease:
				started = written
				started.CreationTimestamp.Time = f.Now
				f.Releases = append(f.Releases, *started)
			}
		}
	}
	if started != nil {
		started.Status = Advance(&f, started, Findings{}).Status
		f.Releases[len(f.Releases)-1] = *started
	}
	return f, started
}
