package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Release says how a Deployment's versions go live.
type Release struct {
	// Deployment is the Deployment to release. The default is the context's name.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Deployment string `json:"deployment,omitempty"`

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

	// Steps are taken in order, and the candidate is promoted after the last.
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
	// Weight is the candidate's percentage of traffic, from 0 to 100 in steps of 0.1.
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
