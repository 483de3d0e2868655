package routing

import (
	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/plan"
)

// Routed=False suspends a release, and takes its split away. If the cause went with the split, the
// release would start again and again. So what stand-ins can run into, a quota or a route's limits,
// is judged for as long as the release has yet to end.

func (o *observation) unfinished() (releases []*v1alpha1.GrayRelease) {
	for i := range o.releases {
		if phase := o.releases[i].Status.Phase; o.standIns && (phase == "" || phase == v1alpha1.PhaseProgressing || phase == v1alpha1.PhasePaused) {
			releases = append(releases, &o.releases[i])
		}
	}
	return releases
}

// foreseeReleases asks for the stand-ins of every unfinished release.
func (o *observation) foreseeReleases() {
	for _, release := range o.unfinished() {
		if o.Releasing = true; !release.SideBySide() {
			o.Upcoming = append(o.Upcoming, release.Spec.Candidate.Hash)
		}
	}
}

// foreseenLimit says what an unfinished release would exceed at its largest step.
func (o *observation) foreseenLimit(fits func(*plan.Plan) *plan.Limit) *plan.Limit {
	for _, release := range o.unfinished() {
		if limit := fits(new(plan.Foresee(o.Units, &release.Spec.ReleasePlan, o.StableRevisions()))); limit != nil {
			limit.Message += " for GrayRelease " + release.Name
			return limit
		}
	}
	return nil
}
