package rollout

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// arrivalPatience ends the wait for a template that was refused after USC had admitted it.
const arrivalPatience = 10 * time.Second

// Arrives reports whether an admitted update gives a held Deployment another template.
func Arrives(old, updated *appsv1.Deployment) bool {
	h := holdOf(updated)
	return h != nil && h.Generation > old.Generation
}

// Arrived reports whether the facts are new enough to answer for a template that admission announced.
func (f *Facts) Arrived(arriving *v1alpha1.ArrivingTemplate) bool {
	if arriving == nil {
		return true
	}
	d := f.deployment(f.Context.DeploymentName())
	return d == nil || d.Generation >= arriving.Generation || f.Now.Sub(arriving.Time.Time) >= arrivalPatience
}

// ArrivalWait returns how long an announced template may yet take, or 0 if none is awaited.
func (f *Facts) ArrivalWait() time.Duration {
	if f.Context == nil || f.Arrived(f.Context.Status.Arriving) {
		return 0
	}
	return f.Context.Status.Arriving.Time.Add(arrivalPatience).Sub(f.Now)
}
