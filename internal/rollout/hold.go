package rollout

import (
	"encoding/json"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// hold is why a Deployment is kept paused. It is stored on the Deployment by the very write that
// changes the template, so no crash and no lagging cache can come between the two.
type hold struct {
	// Generation is the Deployment's generation at the latest change of template, or at a retry.
	// Each has one GrayRelease.
	Generation int64 `json:"generation"`
	// Started is set once that GrayRelease exists, so that deleting it doesn't start another.
	Started bool `json:"started,omitempty"`
	// PausedByUser is set while the Deployment would be paused without USC. No release starts then.
	PausedByUser bool `json:"pausedByUser,omitempty"`
	// Abandoned is set once an Event has said that no context releases the Deployment any more.
	Abandoned bool `json:"abandoned,omitempty"`
	// Waived is set once a person has resumed or changed an abandoned Deployment. The controller lifts
	// the hold then, as soon as the routes allow a rolling update.
	Waived bool `json:"waived,omitempty"`
	// Failure is why the template won't go live, once that is certain.
	Failure *failure `json:"failure,omitempty"`
	// Stable is the last approved template. Its ReplicaSet is no record of that, as the Deployment
	// controller renumbers revisions while paused, and may delete an empty one.
	Stable corev1.PodTemplateSpec `json:"stable"`
}

// holdOf returns a Deployment's hold, or nil.
func holdOf(d *appsv1.Deployment) *hold {
	h := &hold{}
	if d == nil || json.Unmarshal([]byte(d.Annotations[v1alpha1.AnnotationHold]), h) != nil {
		return nil
	}
	return h
}

func (h *hold) put(d *appsv1.Deployment) {
	text, _ := json.Marshal(h) // API types always encode.
	metav1.SetMetaDataAnnotation(&d.ObjectMeta, v1alpha1.AnnotationHold, string(text))
	d.Spec.Paused = true
}

// restart readies the hold for another release, by the write that follows d.
func (h *hold) restart(d *appsv1.Deployment) {
	h.Generation, h.Started, h.Failure = d.Generation+1, false, nil
}

func (h *hold) lift(d *appsv1.Deployment) {
	delete(d.Annotations, v1alpha1.AnnotationHold)
	d.Spec.Paused = h.PausedByUser
}

// needsNoRelease reports whether the template is the stable one again, or has left the context.
func (h *hold) needsNoRelease(d *appsv1.Deployment) bool {
	return SameVersion(&d.Spec.Template, &h.Stable) || d.Spec.Template.Labels[v1alpha1.LabelContext] != h.Stable.Labels[v1alpha1.LabelContext]
}

func (h *hold) hash(d *appsv1.Deployment) string {
	return revisionHash(d, strconv.FormatInt(h.Generation, 10))
}

func (h *hold) releaseName(d *appsv1.Deployment) string { return revisionName(d, h.hash(d)) }

// change returns the write that edit makes to a copy of object.
func change[T interface {
	Object
	DeepCopy() T
}](object T, edit func(T)) Write {
	edited := object.DeepCopy()
	edit(edited)
	return Write{Old: object, New: edited}
}

// Held reports whether USC keeps a Deployment paused.
func Held(d *appsv1.Deployment) bool { return holdOf(d) != nil }

// ContextOf names the context that a Deployment is held for, or else has joined.
func ContextOf(d *appsv1.Deployment) string {
	if h := holdOf(d); h != nil {
		return h.Stable.Labels[v1alpha1.LabelContext]
	}
	return d.Spec.Template.Labels[v1alpha1.LabelContext]
}

// NeedsHold reports whether an update gives a Deployment at rest a new version in the same context.
func NeedsHold(old, updated *appsv1.Deployment) bool {
	return !Held(old) && updated.Spec.Template.Labels[v1alpha1.LabelContext] == ContextOf(old) &&
		!SameVersion(&old.Spec.Template, &updated.Spec.Template)
}

// Untouched reports whether an update leaves the template, the pause and the hold as they are.
func Untouched(old, updated *appsv1.Deployment) bool {
	return old.Spec.Paused == updated.Spec.Paused && old.Annotations[v1alpha1.AnnotationHold] == updated.Annotations[v1alpha1.AnnotationHold] &&
		sameTemplate(&old.Spec.Template, &updated.Spec.Template)
}

// Escapes reports whether an update of a governed Deployment lacks the hold that Admit would give it.
func Escapes(old, updated *appsv1.Deployment) bool {
	known := Arrives(old, updated) || sameTemplate(&old.Spec.Template, &updated.Spec.Template)
	return (Held(old) || NeedsHold(old, updated)) && (!Held(updated) || !updated.Spec.Paused || !known)
}

// Admit sets the hold on an update of a Deployment, whatever the update itself says about it.
// Governed tells whether the context of old releases the Deployment. When a later webhook changes the
// update, Admit gets its own result back, and must end as if it had run last.
func Admit(old, updated *appsv1.Deployment, governed bool) {
	h, earlier := holdOf(old), holdOf(updated)
	if h == nil && earlier != nil && earlier.Generation == old.Generation+1 {
		earlier.lift(updated)
	}
	changed := !sameTemplate(&old.Spec.Template, &updated.Spec.Template)
	switch {
	case h == nil && governed && NeedsHold(old, updated):
		h = &hold{Generation: old.Generation + 1, PausedByUser: updated.Spec.Paused, Stable: old.Spec.Template}
		h.put(updated)
	case h == nil:
		delete(updated.Annotations, v1alpha1.AnnotationHold)
	default:
		// An earlier call has paused the update again, but its hold tells of the resume.
		resumed := !updated.Spec.Paused || (earlier != nil && h.PausedByUser && !earlier.PausedByUser)
		waived := earlier != nil && earlier.Waived && earlier.Generation == h.Generation
		h.PausedByUser = h.PausedByUser && !resumed
		h.Waived = !governed && (h.Waived || changed || resumed || waived)
		if changed {
			h.restart(old)
		}
		h.put(updated)
	}
}
