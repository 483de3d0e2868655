package preview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/explain"
	"github.com/usc-scheduler/usc/internal/resolve"
	"github.com/usc-scheduler/usc/internal/rollout"
)

// Outcome is what becomes of a Deployment.
type Outcome string

// The outcomes.
const (
	Release       Outcome = "Release"
	RollingUpdate Outcome = "RollingUpdate"
	Refused       Outcome = "Refused"
	Held          Outcome = "Held"
	Resumed       Outcome = "Resumed"
	Scaled        Outcome = "Scaled"
	RolledBack    Outcome = "RolledBack"
)

// Workload is one thing that a change does to a Deployment.
type Workload struct {
	Deployment string  `json:"deployment"`
	Outcome    Outcome `json:"outcome"`
	Message    string  `json:"message"`
}

func (c Change) workloads(resolved *resolve.Resolved) (all []Workload) {
	for i := range c.After.Deployments {
		d := &c.After.Deployments[i]
		var old *appsv1.Deployment
		if at := slices.IndexFunc(c.Before.Deployments, func(o appsv1.Deployment) bool { return o.Name == d.Name }); at >= 0 {
			old = &c.Before.Deployments[at]
		}
		outcome, message := c.rolling(old, d, resolved)
		if rollout.Held(d) {
			outcome, message = c.held(old, d, resolved)
		}
		if outcome != "" {
			all = append(all, Workload{d.Name, outcome, message})
		}
		if replicas := ptr.Deref(d.Spec.Replicas, 1); old != nil && *old.Spec.Replicas != replicas {
			all = append(all, Workload{d.Name, Scaled, fmt.Sprintf("It would go from %d to %d pods", *old.Spec.Replicas, replicas)})
		}
	}
	return all
}

// rolling is the outcome where no release governs the template.
func (c Change) rolling(old, d *appsv1.Deployment, resolved *resolve.Resolved) (Outcome, string) {
	labels := d.Spec.Template.Labels
	changed := old == nil || !equality.Semantic.DeepEqual(old.Spec.Template, d.Spec.Template)
	live := old != nil && rollout.SameVersion(&old.Spec.Template, &d.Spec.Template)
	switch failure := mismatch(resolved, labels, nil); {
	case !changed:
		return "", ""
	case failure != "" && !live:
		return Refused, "Its new pods would be refused, unless that revision is still live: " + failure
	case old == nil:
		return RollingUpdate, "Its pods would join the context, without a release"
	}
	return RollingUpdate, "It would roll out as usual, without a release"
}

func (c Change) held(old, d *appsv1.Deployment, resolved *resolve.Resolved) (Outcome, string) {
	sc, changed := c.After.Context, old == nil || !rollout.SameVersion(&old.Spec.Template, &d.Spec.Template)
	var superseded string
	if at := slices.IndexFunc(c.Releases, func(r v1alpha1.GrayRelease) bool { return r.Spec.Deployment == d.Name && !rollout.Ended(&r) }); at >= 0 {
		if !rollout.Governs(sc, d.Name) {
			return RolledBack, "GrayRelease " + c.Releases[at].Name + " would be rolled back, as the context would no longer release the Deployment"
		}
		if superseded = ". GrayRelease " + c.Releases[at].Name + " would be superseded"; c.Releases[at].Status.Stage == v1alpha1.StageHandingOver {
			superseded = ". GrayRelease " + c.Releases[at].Name + " would finish its hand-over first"
		}
	}
	// The routes are taken to follow, and the releases before to have left them.
	releases := slices.Clone(c.Releases)
	for i := range releases {
		releases[i].Status.Split, releases[i].Status.Serial = nil, 0
	}
	facts, started := rollout.Foresee(rollout.Facts{Now: c.Now, Name: sc.Name, Context: sc, Resolved: resolved, Deployments: []appsv1.Deployment{*d}, Releases: releases})
	switch {
	case started != nil:
		outcome, message := firstMove(started)
		return outcome, message + superseded
	case !changed:
		return "", ""
	case !rollout.Held(&facts.Deployments[0]):
		return Resumed, "It would resume without a release" + superseded
	}
	return Held, rollout.Released(&facts).Message + superseded
}

func firstMove(r *v1alpha1.GrayRelease) (Outcome, string) {
	version := explain.Version(&r.Spec.Candidate)
	switch r.Status.Phase {
	case v1alpha1.PhaseRefused:
		return Refused, "The release of " + version + " would be refused, and the stable version would keep serving: " + r.Status.Message
	case v1alpha1.PhasePromoted:
		return RollingUpdate, r.Status.Message
	}
	var steps []string
	for _, step := range r.Spec.Steps {
		steps = append(steps, explain.Step(step))
	}
	message := fmt.Sprintf("A release of %s over %s would start: %s", version, cmp.Or(explain.Version(r.Spec.Stable), "the stable version"), strings.Join(steps, ", then "))
	if r.Status.Stage == v1alpha1.StagePending {
		message += ". " + r.Status.Message
	}
	return Release, message
}
