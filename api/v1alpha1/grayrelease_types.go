package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// GrayRelease is one release of one version. USC makes one whenever the template of a released
// Deployment changes. A team that runs two versions side by side makes its own, and USC moves only traffic.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 63",message="the name is used as a label value, so it may have at most 63 characters"
// +kubebuilder:validation:XValidation:rule="!has(self.spec.action) || self.spec.action != 'Abort' || (has(oldSelf.spec.action) && oldSelf.spec.action == 'Abort') || !has(self.spec.deployment) || !has(oldSelf.status) || !has(oldSelf.status.stage) || oldSelf.status.stage != 'HandingOver'",message="the Deployment is already taking this version over; use Undo to go back",fieldPath=".spec.action"
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.spec.candidate.version`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Step",type=integer,JSONPath=`.status.step`
// +kubebuilder:printcolumn:name="Weight",type=string,JSONPath=`.status.weight`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Context",type=string,JSONPath=`.spec.context`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.message`,priority=1
type GrayRelease struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is a fixed copy of the release's course, and the fields by which people steer it.
	Spec GrayReleaseSpec `json:"spec"`

	// Status is how far the release has come.
	// +default={"observedGeneration":-1}
	// +optional
	Status GrayReleaseStatus `json:"status,omitzero"`
}

// Action is a person's command to a release.
// +kubebuilder:validation:Enum=Abort;Pause;Promote;Retry;Undo
type Action string

// The actions.
const (
	ActionAbort   Action = "Abort"
	ActionPause   Action = "Pause"
	ActionPromote Action = "Promote"
	ActionRetry   Action = "Retry"
	ActionUndo    Action = "Undo"
)

// GrayReleaseSpec is the course of a release. Only approvedStep and action can change.
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.action) || oldSelf.action in ['Pause', 'Promote'] || (has(self.action) && !(self.action in ['Pause', 'Promote']))",message="a stopped release can't go on; use Retry to release its version again",fieldPath=".action"
type GrayReleaseSpec struct {
	// Context names the SchedulingContext, in the same namespace.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Context string `json:"context"`

	// Deployment names the Deployment whose template is released. Only USC sets it.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Deployment string `json:"deployment,omitempty"`

	// DeploymentGeneration is the Deployment's generation at which the release was asked for. Only USC sets it.
	// +optional
	DeploymentGeneration int64 `json:"deploymentGeneration,omitempty"`

	// Candidate is the version that is released.
	Candidate Revision `json:"candidate"`

	// Stable is the version that the Deployment ran before. Only USC sets it.
	// +optional
	Stable *Revision `json:"stable,omitempty"`

	ReleasePlan `json:",inline"`

	// ApprovedStep is the last step that a person has approved, counted from 1. An approved step ends
	// after its duration, even if the guard has too little data.
	// +kubebuilder:validation:Minimum=0
	// +optional
	ApprovedStep int32 `json:"approvedStep,omitempty"`

	// Action is a person's command. Pause stays at the current step until the action is removed.
	// Promote skips the remaining steps. Abort rolls back, for good. Retry rolls back and releases the
	// same template again. Undo rolls back and puts the stable template back in the Deployment, also
	// after a promotion.
	// +optional
	Action Action `json:"action,omitempty"`
}

// Revision is one version of a workload.
type Revision struct {
	// Version is the pods' biz-version.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Version string `json:"version,omitempty"`

	// Hash is the pods' pod-template-hash. Only USC sets it.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Hash string `json:"hash,omitempty"`

	// Template is the Deployment's pod template. Only USC sets it.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Template *runtime.RawExtension `json:"template,omitempty"`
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

// Stage is what USC is doing for a release.
// +kubebuilder:validation:Enum=Pending;Pinning;Scaling;Gating;Shifting;Observing;Suspending;HandingOver;Draining;Done
type Stage string

// The stages. Each step runs from StageScaling to StageObserving.
const (
	// StagePending waits for routes, for replicas or for an earlier release.
	StagePending Stage = "Pending"
	// StagePinning waits until every proxy keeps traffic off the candidate's pods.
	StagePinning Stage = "Pinning"
	// StageScaling waits for the pods that the step needs.
	StageScaling Stage = "Scaling"
	// StageGating waits for the step's gate.
	StageGating Stage = "Gating"
	// StageShifting waits until the routes give the candidate the step's share.
	StageShifting Stage = "Shifting"
	// StageObserving waits for the step's duration, and for the guard or a person.
	StageObserving Stage = "Observing"
	// StageSuspending takes the candidate away until the release can go on.
	StageSuspending Stage = "Suspending"
	// StageHandingOver waits until the candidate has replaced the old pods.
	StageHandingOver Stage = "HandingOver"
	// StageDraining takes the candidate away for good.
	StageDraining Stage = "Draining"
	// StageDone leaves nothing in the routes.
	StageDone Stage = "Done"
)

// GrayReleaseStatus is how far a release has come.
type GrayReleaseStatus struct {
	// ObservedGeneration is the latest generation that USC has acted on.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Phase is the release's state.
	// +optional
	Phase Phase `json:"phase,omitempty"`

	// Reason says in one CamelCase word what the release waits for, or why it ended.
	// +optional
	Reason string `json:"reason,omitempty"`

	// Message says the same for people.
	// +optional
	Message string `json:"message,omitempty"`

	// Conditions holds Released: true once promoted, false after any other end, and unknown until then.
	// Ready repeats it, with Reconciling or Stalled while that isn't true.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Stage is what USC is doing.
	// +optional
	Stage Stage `json:"stage,omitempty"`

	// Since is when the stage began. A step's duration counts from the start of Observing.
	// +optional
	Since metav1.MicroTime `json:"since,omitzero"`

	// Step is the current step, counted from 1.
	// +optional
	Step int32 `json:"step,omitempty"`

	// Weight is the share that the routes give the candidate, such as 5%.
	// +optional
	Weight string `json:"weight,omitempty"`

	// Replicas is the size that USC wants for the candidate.
	// +optional
	Replicas int32 `json:"replicas,omitempty"`

	// SizedFor is the Deployment's size that Replicas was worked out from.
	// +optional
	SizedFor int32 `json:"sizedFor,omitempty"`

	// ShortSince is when all of the candidate's pods were ready and still couldn't carry the step's share.
	// +optional
	ShortSince metav1.MicroTime `json:"shortSince,omitzero"`

	// Evidence is the guard's latest verdict.
	// +optional
	Evidence *Evidence `json:"evidence,omitempty"`

	// Curve counts both versions' sampled calls through the release, oldest first. A long release has wider points.
	// +kubebuilder:validation:MaxItems=90
	// +listType=atomic
	// +optional
	Curve []CurvePoint `json:"curve,omitempty"`

	// Passed lists the steps that the candidate has passed.
	// +listType=atomic
	// +optional
	Passed []PassedStep `json:"passed,omitempty"`

	// Split is what the release asks of the routes. It is present for as long as the candidate's
	// pods must be told apart from the others.
	// +optional
	Split *Split `json:"split,omitempty"`

	// Serial is the latest split's serial. It outlasts the split, so that none is used twice.
	// +optional
	Serial int64 `json:"serial,omitempty"`

	// Unsent are the notifications that the webhook has yet to accept, oldest first.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	Unsent []Notification `json:"unsent,omitempty"`
}

// Notification is a release's state at one of its turns.
type Notification struct {
	// Time is when the turn was taken.
	Time metav1.MicroTime `json:"time"`
	// Phase is the release's phase after it.
	Phase Phase `json:"phase"`
	// Step is counted from 1.
	// +optional
	Step int32 `json:"step,omitempty"`
	// Reason is the status's at that time.
	// +optional
	Reason string `json:"reason,omitempty"`
	// Message says the same for people.
	// +optional
	Message string `json:"message,omitempty"`
}

// PassedStep records why a step ended.
type PassedStep struct {
	// Step is counted from 1.
	Step int32 `json:"step"`
	// Time is when it ended.
	Time metav1.Time `json:"time"`
	// Approved is true if a person approved it.
	// +optional
	Approved bool `json:"approved,omitempty"`
	// Evidence is the guard's verdict at that time.
	Evidence Evidence `json:"evidence"`
}

// Aborted reports whether a person has stopped the release in time. The routes act on it without
// waiting for the status, so that an abort takes one write.
func (r *GrayRelease) Aborted() bool {
	stopped := r.Spec.Action == ActionAbort || r.Spec.Action == ActionRetry || r.Spec.Action == ActionUndo
	return stopped && (r.Status.Split == nil || r.Status.Split.Mode != SplitHandingOver)
}

// SideBySide reports whether a team runs the candidate's pods itself.
func (r *GrayRelease) SideBySide() bool { return r.Spec.Deployment == "" }

// GrayReleaseList is a list of GrayReleases.
// +kubebuilder:object:root=true
type GrayReleaseList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []GrayRelease `json:"items"`
}
