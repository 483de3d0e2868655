package preview

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/explain"
	"github.com/usc-scheduler/usc/internal/resolve"
	"github.com/usc-scheduler/usc/internal/rollout"
)

// Progress is how far a change has come.
type Progress struct {
	// At most one of Done and Failed is set. With neither, Message says what the change waits for.
	Done, Failed bool
	Message      string
}

func waiting(format string, args ...any) *Progress {
	return &Progress{Message: fmt.Sprintf(format, args...)}
}
func failed(format string, args ...any) *Progress {
	return &Progress{Failed: true, Message: fmt.Sprintf(format, args...)}
}

// Snapshot is a context with its workloads. Releases must have been read after Deployments, and are oldest first.
type Snapshot struct {
	explain.Facts
	Deployments  []appsv1.Deployment
	StatefulSets []appsv1.StatefulSet
	DaemonSets   []appsv1.DaemonSet
	Releases     []v1alpha1.GrayRelease
	Now          time.Time
}

// stallPatience lets the controller see a fix of a profile, a map or a Service, which no generation of the context shows.
const stallPatience = time.Second

// Waiter follows whatever was last applied when it first looked. The context's conditions give the
// answer, as they do to kstatus. Nothing announces a retry or an undo there, so the Deployment and its
// releases must bear a failure out.
type Waiter struct {
	// Release, if set, names the one release to follow.
	Release string
	// OneDeployment is true if a Deployment was asked for, which no release side by side then stands for.
	OneDeployment bool

	templates    map[string]*corev1.PodTemplateSpec
	stalledSince time.Time
}

// Look returns the progress in a snapshot that is newer than the last.
func (w *Waiter) Look(s Snapshot) Progress {
	if n := len(s.Releases); w.Release == "" && !w.OneDeployment && n > 0 && s.Releases[n-1].SideBySide() && s.Releases[n-1].Status.Stage != v1alpha1.StageDone {
		w.Release = s.Releases[n-1].Name
	}
	if w.Release != "" {
		return *w.ofRelease(s)
	}
	resolved, _ := resolve.Context(s.Context, s.Profile, s.UnitMap, s.Aliases) // Nil if the reader may not see it all.
	var all []*Progress
	for i := range s.Deployments {
		all = append(all, w.ofDeployment(s, &s.Deployments[i], resolved))
	}
	all = slices.DeleteFunc(slices.Concat(all, s.otherWorkloads(), []*Progress{w.ofStall(s), s.layers()}), func(p *Progress) bool { return p == nil })
	if at := slices.IndexFunc(all, func(p *Progress) bool { return p.Failed }); at >= 0 {
		return *all[at]
	} else if len(all) > 0 {
		return *all[0]
	}
	return Progress{Done: true, Message: s.Context.Name + " runs what was applied"}
}

func (w *Waiter) ofRelease(s Snapshot) *Progress {
	at := slices.IndexFunc(s.Releases, func(r v1alpha1.GrayRelease) bool { return r.Name == w.Release })
	if at < 0 {
		return failed("GrayRelease %q was deleted", w.Release)
	}
	r := &s.Releases[at]
	progress := waiting("GrayRelease %q is %s. %s", r.Name, r.Status.Phase, r.Status.Message)
	if r.Status.Phase == "" {
		return waiting("GrayRelease %q is starting", r.Name)
	}
	progress.Done = r.Status.Phase == v1alpha1.PhasePromoted
	progress.Failed = rollout.Ended(r) && !progress.Done
	return progress
}

// ofDeployment returns nil once a Deployment runs its template.
func (w *Waiter) ofDeployment(s Snapshot, d *appsv1.Deployment, resolved *resolve.Resolved) *Progress {
	if !rollout.Governs(s.Context, d.Name) {
		if stranded, ok := rollout.LeftPaused(&rollout.Facts{Name: s.Context.Name, Deployments: []appsv1.Deployment{*d}, Releases: s.Releases}); ok {
			return failed("%s", stranded.Message)
		}
		if rollout.Held(d) {
			return waiting("Deployment %q is held, and no context releases it; `kubectl rollout resume` lifts that", d.Name)
		}
		return s.rolledOut(d)
	}
	now := rollout.Facts{Now: s.Now, Name: s.Context.Name, Context: s.Context, Resolved: resolved, Deployments: []appsv1.Deployment{*d}, Releases: s.Releases}
	next, started := rollout.Foresee(now)
	// An undo that was asked for before the wait began is what was applied.
	if w.templates[d.Name] == nil {
		if w.templates == nil {
			w.templates = map[string]*corev1.PodTemplateSpec{}
		}
		w.templates[d.Name] = &next.Deployments[0].Spec.Template
	}
	if !rollout.SameVersion(w.templates[d.Name], &next.Deployments[0].Spec.Template) {
		return failed("The template of Deployment %q was replaced or undone before it went live", d.Name)
	}
	switch released := rollout.Released(&now); {
	case started != nil || !rollout.SameVersion(&d.Spec.Template, &next.Deployments[0].Spec.Template):
		return waiting("Deployment %q waits for the controller", d.Name)
	case released.Status == metav1.ConditionTrue:
		return s.rolledOut(d)
	case released.Status == metav1.ConditionFalse && s.stalled() != nil:
		return failed("%s", released.Message)
	default:
		return waiting("%s", released.Message)
	}
}

// observed reports whether the context's conditions answer for its spec and its Deployment's template.
func (s Snapshot) observed() bool {
	return s.Context.Status.ObservedGeneration == s.Context.Generation && s.Context.Status.Arriving == nil
}

func (s Snapshot) stalled() *metav1.Condition {
	if !s.observed() {
		return nil
	}
	return meta.FindStatusCondition(s.Context.Status.Conditions, v1alpha1.ConditionStalled)
}

// ofStall fails on what only a person can clear. A release's failure is left to ofDeployment.
func (w *Waiter) ofStall(s Snapshot) *Progress {
	stalled, released := s.stalled(), meta.FindStatusCondition(s.Context.Status.Conditions, v1alpha1.ConditionReleased)
	if stalled == nil || released != nil && released.Reason == stalled.Reason {
		w.stalledSince = time.Time{}
		return nil
	}
	if w.stalledSince.IsZero() {
		w.stalledSince = s.Now
	}
	return &Progress{Failed: s.Now.Sub(w.stalledSince) >= stallPatience, Message: stalled.Message}
}

func (s Snapshot) rolledOut(d *appsv1.Deployment) *Progress {
	status, want := d.Status, ptr.Deref(d.Spec.Replicas, 1)
	if status.ObservedGeneration < d.Generation {
		return waiting("Deployment %q waits for its controller", d.Name)
	}
	if status.Replicas == want && status.UpdatedReplicas == want && status.AvailableReplicas == want {
		return nil
	}
	for _, condition := range status.Conditions {
		if condition.Reason == "ProgressDeadlineExceeded" {
			return failed("Deployment %q has passed its progress deadline", d.Name)
		}
	}
	return s.unfinished("Deployment", d.Name, d.Spec.Template.Labels, status.UpdatedReplicas, status.AvailableReplicas, want)
}

func (s Snapshot) otherWorkloads() (all []*Progress) {
	for _, set := range s.StatefulSets {
		status, want := set.Status, ptr.Deref(set.Spec.Replicas, 1)
		updated := status.UpdatedReplicas
		if strategy := set.Spec.UpdateStrategy; strategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
			updated = want
		} else if strategy.RollingUpdate != nil {
			updated += ptr.Deref(strategy.RollingUpdate.Partition, 0)
		}
		if status.ObservedGeneration < set.Generation || updated < want || status.AvailableReplicas != want {
			all = append(all, s.unfinished("StatefulSet", set.Name, set.Spec.Template.Labels, status.UpdatedReplicas, status.AvailableReplicas, want))
		}
	}
	for _, set := range s.DaemonSets {
		status, rolls := set.Status, set.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType
		if want := status.DesiredNumberScheduled; status.ObservedGeneration < set.Generation || rolls && status.UpdatedNumberScheduled < want || status.NumberAvailable < want {
			all = append(all, s.unfinished("DaemonSet", set.Name, set.Spec.Template.Labels, status.UpdatedNumberScheduled, status.NumberAvailable, want))
		}
	}
	return all
}

// unfinished fails only if this very template fails a constraint that refuses pods now, as the
// context's status may still be about the one before.
func (s Snapshot) unfinished(kind, name string, labels map[string]string, updated, available, want int32) *Progress {
	if placement := s.Context.Status.Placement; s.observed() && placement != nil && updated == 0 {
		for _, rule := range s.Constraints() {
			value, _ := rule.Value(labels)
			refusing := func(failure v1alpha1.ConstraintFailure) bool {
				return failure.Refused > 0 && failure.Constraint == rule.String() && slices.ContainsFunc(failure.Values, func(o v1alpha1.OffendingValue) bool { return ptr.Deref(o.Value, "") == value })
			}
			if rule.OnPod && !rule.Matches(labels) && slices.ContainsFunc(placement.Failures, refusing) {
				return failed("The pods of %s %q are refused: %s", kind, name, rule.Explain(labels))
			}
		}
	}
	return waiting("%s %q wants %s: %d current, %d available", kind, name, explain.Count(want, "pod"), updated, available)
}

// layers returns nil once the context's own spec is in force.
func (s Snapshot) layers() *Progress {
	if !s.observed() {
		return waiting("USC hasn't acted on the latest change yet")
	}
	types := []string{v1alpha1.ConditionResolved, v1alpha1.ConditionRouted}
	if len(s.Deployments)+len(s.StatefulSets)+len(s.DaemonSets) == 0 {
		types = append(types, v1alpha1.ConditionConstraintsMet, v1alpha1.ConditionReleased)
	} else if slices.ContainsFunc(s.Deployments, func(d appsv1.Deployment) bool { return rollout.Governs(s.Context, d.Name) }) {
		types = append(types, v1alpha1.ConditionReleased)
	}
	for _, conditionType := range types {
		// Pods that no longer match keep serving, and waiting wouldn't change them.
		if c := meta.FindStatusCondition(s.Context.Status.Conditions, conditionType); c != nil && c.Status != metav1.ConditionTrue && c.Reason != "PodsMismatched" {
			return waiting("%s", c.Message)
		}
	}
	return nil
}
