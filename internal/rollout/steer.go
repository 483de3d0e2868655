package rollout

import (
	"cmp"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/timer"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// Steering is what a context's Deployments need, beside the moves of their releases.
type Steering struct {
	Writes []Write
	// Abandoned are the Deployments that stay paused although the context no longer releases them.
	// Each is listed once, together with the write that notes it.
	Abandoned []*appsv1.Deployment
	Waits     timer.Waits
}

// Steer starts releases, lifts holds, and keeps the history of ReplicaSets and releases in order.
func Steer(f *Facts) Steering {
	s := Steering{Waits: timer.At(f.Now)}
	for i := range f.Deployments {
		d := &f.Deployments[i]
		h := holdOf(d)
		switch {
		case d.DeletionTimestamp != nil:
		case Governs(f.Context, d.Name):
			s.Writes = slices.Concat(s.Writes, f.steer(d, h, &s.Waits), f.prune(d))
		case h != nil && h.Waived:
			s.Writes = append(s.Writes, f.liftOnceUnpinned(d, h, &s.Waits)...)
		case h != nil && !h.Abandoned:
			h.Abandoned = true
			s.Writes, s.Abandoned = append(s.Writes, change(d, h.put)), append(s.Abandoned, d)
		case !h.failed() && f.leftPaused(d, h) != nil:
			h.fail(f.leftPaused(d, h), f.Now)
			s.Writes = append(s.Writes, change(d, h.put))
		default:
			s.Writes = append(s.Writes, remind(d, h, &s.Waits)...)
		}
	}
	// A candidate whose GrayRelease was removed by force would count as stable.
	for i := range f.ReplicaSets {
		rs := &f.ReplicaSets[i]
		if name := rs.Labels[v1alpha1.LabelRelease]; name == rs.Name && f.release(name) == nil && rs.DeletionTimestamp == nil {
			s.Writes = append(s.Writes, Write{Old: rs})
		}
	}
	return s
}

func (f *Facts) steer(d *appsv1.Deployment, h *hold, waits *timer.Waits) []Write {
	if undo := f.undo(d, h); undo != nil || h == nil {
		return undo
	}
	release := f.release(h.releaseName(d))
	switch handed := f.handedOver(d, h); {
	case handed != nil:
		h.Stable = *templateOf(&handed.Spec.Candidate)
	case h.needsNoRelease(d), release != nil && release.Status.Phase == v1alpha1.PhasePromoted:
		return f.liftOnceUnpinned(d, h, waits)
	case h.Abandoned || h.Waived:
		h.Abandoned, h.Waived = false, false
		if h.failed() && h.Failure.Reason == reasonLeftPaused {
			h.Failure = nil
		}
	case release == nil && !h.Started && !h.PausedByUser:
		// Both are one move: the release must not be deleted before the hold knows of it.
		h.Started = true
		return []Write{{New: f.newRelease(d, h)}, change(d, h.put)}
	case release != nil && !h.Started:
		h.Started = true
	case h.Started && f.deservesRetry(d, release):
		h.restart(d)
	case h.Started && h.Failure == nil && failureOf(release, waits) != nil:
		h.fail(failureOf(release, waits), f.Now)
	case h.failed() && h.Failure.Reason == reasonHandOverStalled && failureOf(release, waits) == nil:
		h.Failure = nil
	default:
		return append(f.keepStable(d, h), remind(d, h, waits)...)
	}
	return []Write{change(d, h.put)}
}

// liftOnceUnpinned resumes a Deployment when no route names its revisions. That goes for a revert
// too: it replaces no pod, but nothing would hold back a restart that followed it.
func (f *Facts) liftOnceUnpinned(d *appsv1.Deployment, h *hold, waits *timer.Waits) []Write {
	if largestOf(f.owned(d)) != nil && f.stillPinning(d.Name, waits) != nil {
		return nil
	}
	return []Write{change(d, h.lift)}
}

// undo puts the stable template back, as `kubectl apply` would, if the latest release asks for that.
func (f *Facts) undo(d *appsv1.Deployment, h *hold) []Write {
	history := f.history(d.Name)
	if len(history) == 0 || history[0].Spec.Action != v1alpha1.ActionUndo {
		return nil
	}
	latest := history[0]
	live := h == nil && promoted(latest) && SameVersion(&d.Spec.Template, templateOf(&latest.Spec.Candidate))
	if !live && (h == nil || h.releaseName(d) != latest.Name) {
		return nil
	}
	return []Write{change(d, func(undone *appsv1.Deployment) {
		undone.Spec.Template = *templateOf(latest.Spec.Stable)
		Admit(d, undone, true)
	})}
}

// handedOver returns a release that became the stable one after the hold recorded its predecessor,
// because another template arrived before the hold was lifted.
func (f *Facts) handedOver(d *appsv1.Deployment, h *hold) *v1alpha1.GrayRelease {
	return find(f.Releases, func(r *v1alpha1.GrayRelease) bool {
		rs := f.replicaSet(r.Name)
		return r.Status.Stage == v1alpha1.StageHandingOver && r.Name != h.releaseName(d) &&
			rs != nil && metav1.IsControlledBy(rs, d) && SameVersion(&h.Stable, templateOf(r.Spec.Stable))
	})
}

// deservesRetry is given a nil release if that was deleted.
func (f *Facts) deservesRetry(d *appsv1.Deployment, release *v1alpha1.GrayRelease) bool {
	switch {
	case release == nil:
		return skipsSteps(d)
	case !ended(release.Status.Phase):
		return false
	case release.Spec.Action == v1alpha1.ActionRetry:
		return true
	case release.Status.Phase != v1alpha1.PhaseRefused:
		return skipsSteps(d)
	case f.Resolved == nil || release.Aborted():
		return false
	}
	// One `kubectl apply` may change the Deployment before the context that allows it.
	reason, _ := f.refusal(d, &f.Context.Spec.Release.ReleasePlan)
	return reason == ""
}

// keepStable makes sure that a held Deployment which was scaled to zero comes back as its stable
// version. With no active ReplicaSet it would take one with the held template, else the newest.
func (f *Facts) keepStable(d *appsv1.Deployment, h *hold) []Write {
	owned := f.owned(d)
	isStable := func(rs *appsv1.ReplicaSet) bool { return sameTemplate(&rs.Spec.Template, &h.Stable) }
	stable := slices.IndexFunc(owned, isStable)
	var writes []Write
	for _, rs := range owned {
		newer := stable < 0 || !rs.CreationTimestamp.Before(&owned[stable].CreationTimestamp)
		rival := sameTemplate(&rs.Spec.Template, &d.Spec.Template) || (newer && *d.Spec.Replicas == 0)
		if rival && isEmpty(rs) && !isStable(rs) && rs.Name != h.releaseName(d) {
			writes = append(writes, Write{Old: rs})
		}
	}
	// The history limit may have cost the stable ReplicaSet, and a paused Deployment makes none.
	if len(owned) == 0 && *d.Spec.Replicas > 0 && d.Status.Replicas == 0 && d.Status.ObservedGeneration >= d.Generation {
		hash := revisionHash(d, "stable/"+strconv.FormatInt(h.Generation, 10))
		writes = append(writes, Write{New: newReplicaSet(d, &h.Stable, hash, *d.Spec.Replicas)})
	}
	return writes
}

func (f *Facts) newRelease(d *appsv1.Deployment, h *hold) *v1alpha1.GrayRelease {
	var stableHash string
	if rs := largestOf(f.owned(d)); rs != nil && SameVersion(&rs.Spec.Template, &h.Stable) {
		stableHash = rs.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	}
	plan := f.Context.Spec.Release.ReleasePlan.DeepCopy()
	plan.Steps = Steps(plan)
	return &v1alpha1.GrayRelease{
		ObjectMeta: metav1.ObjectMeta{
			Name: h.releaseName(d), Namespace: d.Namespace,
			Labels:          map[string]string{v1alpha1.LabelContext: f.Name},
			Annotations:     map[string]string{v1alpha1.AnnotationTraceparent: string(TraceOfTemplate(d, h.Generation))},
			OwnerReferences: []metav1.OwnerReference{controlledBy(f.Context, contextKind)},
			Finalizers:      []string{v1alpha1.FinalizerRelease},
		},
		Spec: v1alpha1.GrayReleaseSpec{
			Context: f.Name, Deployment: d.Name, DeploymentGeneration: h.Generation, ReleasePlan: *plan,
			Candidate: newRevision(&d.Spec.Template, h.hash(d)), Stable: new(newRevision(&h.Stable, stableHash)),
		},
	}
}

// prune deletes the oldest finished releases. It spares the latest promoted one, which knows what an undo is.
func (f *Facts) prune(d *appsv1.Deployment) []Write {
	finished := slices.DeleteFunc(f.history(d.Name), func(r *v1alpha1.GrayRelease) bool {
		return r.Status.Stage != v1alpha1.StageDone || r.DeletionTimestamp != nil
	})
	limit, spared := int(cmp.Or(f.Context.Spec.Release.HistoryLimit, defaultHistoryLimit)), slices.IndexFunc(finished, promoted)
	var writes []Write
	for i := limit; i < len(finished); i++ {
		if i != spared {
			writes = append(writes, Write{Old: finished[i]})
		}
	}
	return writes
}

// TraceOfTemplate returns the trace of the release that a Deployment's generation starts.
func TraceOfTemplate(d *appsv1.Deployment, generation int64) tracing.Parent {
	return tracing.Derive(string(d.UID), strconv.FormatInt(generation, 10))
}

// Trace returns a release's trace.
func Trace(release *v1alpha1.GrayRelease) tracing.Parent {
	return cmp.Or(tracing.Of(release), tracing.Derive(string(release.UID)))
}
