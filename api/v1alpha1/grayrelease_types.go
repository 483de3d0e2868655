package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// GrayRelease is one release of one version. USC makes one whenever a Deployment's template changes.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type GrayRelease struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is a fixed copy of the release's course, and the fields by which people steer it.
	Spec GrayReleaseSpec `json:"spec"`

	// Status is how far the release has come.
	// +optional
	Status GrayReleaseStatus `json:"status,omitzero"`
}

// Action is a person's command to a release.
// +kubebuilder:validation:Enum=Abort;Pause;Promote
type Action string

// The actions.
const (
	ActionAbort   Action = "Abort"
	ActionPause   Action = "Pause"
	ActionPromote Action = "Promote"
)

// GrayReleaseSpec is the course of a release.
type GrayReleaseSpec struct {
	// Context names the SchedulingContext, in the same namespace.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Context string `json:"context"`

	ReleasePlan `json:",inline"`

	// ApprovedStep is the last step that a person has approved, counted from 1.
	// +kubebuilder:validation:Minimum=0
	// +optional
	ApprovedStep int32 `json:"approvedStep,omitempty"`

	// Action is a person's command.
	// +optional
	Action Action `json:"action,omitempty"`
}

// Phase is the state of a release.
// +kubebuilder:validation:Enum=Progressing;Paused;Promoted;RolledBack;Refused;Superseded
type Phase string

// The phases.
const (
	PhaseProgressing Phase = "Progressing"
	PhasePaused      Phase = "Paused"
	PhasePromoted    Phase = "Promoted"
	PhaseRolledBack  Phase = "RolledBack"
	PhaseRefused     Phase = "Refused"
	PhaseSuperseded  Phase = "Superseded"
)

// GrayReleaseStatus is how far a release has come.
type GrayReleaseStatus struct {
	// Phase is the release's state.
	// +optional
	Phase Phase `json:"phase,omitempty"`

	// Split is what the release asks of the routes. It is present for as long as the candidate's
	// pods must be told apart from the others.
	// +optional
	Split *Split `json:"split,omitempty"`
}

// Aborted reports whether a person has stopped the release in time. The routes act on it without
// waiting for the status, so that an abort takes one write.
func (r *GrayRelease) Aborted() bool {
	return r.Spec.Action == ActionAbort && (r.Status.Split == nil || r.Status.Split.Mode != SplitHandingOver)
}

// GrayReleaseList is a list of GrayReleases.
// +kubebuilder:object:root=true
type GrayReleaseList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []GrayRelease `json:"items"`
}
