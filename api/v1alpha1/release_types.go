package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

const (
	// AnnotationSkipSteps on a Deployment names the biz-version or image that goes live without steps.
	AnnotationSkipSteps = "usc.io/skip-steps"
	// AnnotationHold is on a Deployment for as long as USC keeps it paused. Only USC can change it.
	AnnotationHold = "usc.io/hold"
	// LabelRelease on a candidate's ReplicaSet names its GrayRelease, until the Deployment takes it over.
	LabelRelease = "usc.io/release"
	// FinalizerRelease keeps a GrayRelease until its candidate has drained.
	FinalizerRelease = "usc.io/release"
)

// Release says how a Deployment's versions go live.
type Release struct {
	// Deployment is the Deployment to release. The default is the context's name.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Deployment string `json:"deployment,omitempty"`

	// HistoryLimit is how many finished GrayReleases of the Deployment are kept. The default is 10.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	// +optional
	HistoryLimit int32 `json:"historyLimit,omitempty"`

	ReleasePlan `json:",inline"`
}

// ReleasePlan is the course of one release.
type ReleasePlan struct {
	// Key keeps each user on one version. The default is the UnitMap's key.
	// +optional
	Key *Key `json:"key,omitempty"`

	// Allow lists the requests that always go to the candidate.
	// +kubebuilder:validation:MaxItems=8
	// +listType=atomic
	// +optional
	Allow []Allow `json:"allow,omitempty"`

	// Steps are taken in order, and the candidate is promoted after the last. The default is 5%, 25%
	// and 50%, for a minute each.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	Steps []Step `json:"steps,omitempty"`

	// Guard sets the limits past which the candidate is rolled back.
	// +optional
	Guard *Guard `json:"guard,omitempty"`

	// Checks are PromQL queries whose results must stay within bounds.
	// +kubebuilder:validation:MaxItems=16
	// +listType=map
	// +listMapKey=name
	// +optional
	Checks []Check `json:"checks,omitempty"`

	// ProgressDeadline is how long a candidate pod may be unready on its node before the release is
	// rolled back. The default is the Deployment's progressDeadlineSeconds, else 10m.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4}$')",message="must be a duration such as 30s, 5m or 1h30m"
	// +kubebuilder:validation:Type=string
	// +optional
	ProgressDeadline *metav1.Duration `json:"progressDeadline,omitempty"`
}

// Allow matches requests by a header or cookie.
type Allow struct {
	Source `json:",inline"`

	// Values are compared with the whole header or cookie, as plain text.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	Values []Text `json:"values"`
}

// Step is one stage of a release.
type Step struct {
	// Weight is the candidate's percentage of traffic, from 0 to 100 in steps of 0.1. At 0 it serves
	// only the allow list.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Weight Percent `json:"weight"`

	// Duration is the least time that the step lasts, counted from when its traffic has moved.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4}$')",message="must be a duration such as 30s, 5m or 1h30m"
	// +kubebuilder:validation:Type=string
	// +optional
	Duration *metav1.Duration `json:"duration,omitempty"`

	// Approval makes the release stay at this step until a person approves it.
	// +optional
	Approval bool `json:"approval,omitempty"`

	// Mirror copies this percentage of GET and HEAD requests to the candidate, and drops its answers.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Mirror Percent `json:"mirror,omitempty"`

	// Units limits the step to these units of the UnitMap.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=63
	// +listType=set
	// +optional
	Units []string `json:"units,omitempty"`

	// Gate must succeed before this step gets its traffic.
	// +optional
	Gate *Gate `json:"gate,omitempty"`
}

// ArrivingTemplate is a change of the released Deployment's template that is being stored.
type ArrivingTemplate struct {
	// Generation is what the change makes the Deployment's generation.
	Generation int64 `json:"generation"`
	// Time is when it was admitted.
	Time metav1.MicroTime `json:"time"`
}

// ReleaseSummary sums up a context's latest GrayRelease.
type ReleaseSummary struct {
	// Name is the GrayRelease's name.
	Name string `json:"name"`
	// Phase is its phase.
	Phase Phase `json:"phase"`
	// Step is its current step, counted from 1.
	// +optional
	Step int32 `json:"step,omitempty"`
}
