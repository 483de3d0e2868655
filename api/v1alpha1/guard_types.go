package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Guard sets the limits past which a candidate is rolled back.
type Guard struct {
	// MaxErrorRateIncrease is how far the candidate's error rate may exceed the stable one. The default is 1%.
	// +optional
	MaxErrorRateIncrease Rate `json:"maxErrorRateIncrease,omitempty"`

	// MaxErrorRate is the highest error rate at which a candidate can pass. The default is 20%.
	// +optional
	MaxErrorRate Rate `json:"maxErrorRate,omitempty"`

	// MaxLatencyRatio is how many times slower than stable the candidate may be. Omitted, latency isn't judged.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	MaxLatencyRatio Number `json:"maxLatencyRatio,omitempty"`

	// MinRequests is the least number of calls that the candidate must answer in a step before it can pass.
	// +kubebuilder:validation:Minimum=0
	// +optional
	MinRequests *int32 `json:"minRequests,omitempty"`
}

// Check is a PromQL query whose result must stay within bounds.
type Check struct {
	// Name identifies the check in evidence and Events.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// Query is the PromQL expression.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Query string `json:"query"`

	// Max is the highest result that passes.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Max Number `json:"max,omitempty"`

	// Interval is the time between queries. The default is 30s.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4}$')",message="must be a duration such as 30s, 5m or 1h30m"
	// +kubebuilder:validation:Type=string
	// +optional
	Interval *metav1.Duration `json:"interval,omitempty"`
}

// Verdict is the guard's judgement of a candidate.
// +kubebuilder:validation:Enum=Pass;Fail;NotEnoughData
type Verdict string

// The verdicts. Only Pass or a person advances a release.
const (
	VerdictPass          Verdict = "Pass"
	VerdictFail          Verdict = "Fail"
	VerdictNotEnoughData Verdict = "NotEnoughData"
)

// Evidence is a verdict and what it rests on.
type Evidence struct {
	// Verdict is the judgement.
	Verdict Verdict `json:"verdict"`
	// Reason is its cause, in one CamelCase word.
	// +optional
	Reason string `json:"reason,omitempty"`
	// Message gives the cause with its figures.
	// +optional
	Message string `json:"message,omitempty"`
}
