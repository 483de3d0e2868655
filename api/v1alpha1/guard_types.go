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
	// The statistical test may need more: about 300 on the default limits.
	// +kubebuilder:validation:Minimum=0
	// +optional
	MinRequests *int32 `json:"minRequests,omitempty"`

	// Counters makes the guard read the application's own metrics instead of the Istio sidecar's.
	// +optional
	Counters *Counters `json:"counters,omitempty"`
}

// Counters says where each pod serves its request counters, in Prometheus's text format.
type Counters struct {
	// Port is the pod's port.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port"`

	// Path is the URL's path. The default is /metrics.
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:Pattern=`^/[^?#]*$`
	// +optional
	Path string `json:"path,omitempty"`

	// Metric names the counter of answered calls, such as http_requests_total.
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:Pattern=`^[a-zA-Z_:][a-zA-Z0-9_:]*$`
	Metric string `json:"metric"`

	// StatusLabel names that counter's label with a call's outcome, such as code.
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:Pattern=`^[a-zA-Z_][a-zA-Z0-9_]*$`
	StatusLabel string `json:"statusLabel"`

	// ErrorPattern matches the whole of each status that is an error, in RE2. The default matches
	// HTTP's 5xx and the names of the gRPC codes that blame the server.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	ErrorPattern string `json:"errorPattern,omitempty"`

	// LatencyMetric names a histogram of call durations. maxLatencyRatio needs it.
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:Pattern=`^[a-zA-Z_:][a-zA-Z0-9_:]*$`
	// +optional
	LatencyMetric string `json:"latencyMetric,omitempty"`
}

// Check is a PromQL query whose result must stay within bounds.
type Check struct {
	// Name identifies the check in evidence and Events.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// Query is the PromQL expression. $namespace and $service stand for those names, and $candidate and
	// $stable for a regular expression that matches those pods' names. Put each inside double quotes.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Query string `json:"query"`

	// Min is the lowest result that passes.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Min Number `json:"min,omitempty"`

	// Max is the highest result that passes.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Max Number `json:"max,omitempty"`

	// Interval is the time between queries, at least 1s. The default is 30s.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4}$')",message="must be a duration such as 30s, 5m or 1h30m"
	// +kubebuilder:validation:Type=string
	// +optional
	Interval *metav1.Duration `json:"interval,omitempty"`
}

// Gate must succeed before a step gets its traffic.
// +kubebuilder:validation:XValidation:rule="has(self.job) != has(self.http)",message="set either job or http"
type Gate struct {
	// Job runs a Job, which must complete.
	// +optional
	Job *JobGate `json:"job,omitempty"`

	// HTTP asks a Service, which must answer with 200 or 204.
	// +optional
	HTTP *HTTPGate `json:"http,omitempty"`

	// Timeout is how long the gate may take before it fails. The default is 10m.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4}$')",message="must be a duration such as 30s, 5m or 1h30m"
	// +kubebuilder:validation:Type=string
	// +optional
	Timeout *metav1.Duration `json:"timeout,omitempty"`
}

// JobGate is a Job made as `kubectl create job --from=cronjob/NAME` would make it.
type JobGate struct {
	// CronJob names the CronJob, usually suspended, in the same namespace that holds the Job's template.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=52
	CronJob string `json:"cronJob"`
}

// HTTPGate is a POST to a Service. 200 and 204 pass, a 4xx other than 408 and 429 fails,
// and after anything else it is sent again.
type HTTPGate struct {
	// Service names a Service with a selector, in the same namespace.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Service string `json:"service"`

	// Port is the Service's port.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port"`

	// Path is the URL's path. The default is /.
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:Pattern=`^/[^?#]*$`
	// +optional
	Path string `json:"path,omitempty"`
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
	// Candidate counts the calls to the sampled candidate pods: in this step or, for a Fail, since the fault began.
	// +optional
	Candidate CallCounts `json:"candidate,omitzero"`
	// Stable counts the calls to the sampled stable pods that the candidate's were compared with.
	// +optional
	Stable CallCounts `json:"stable,omitzero"`
}

// ReasonComparing is the reason of Evidence that asks for stable to get traffic at a step of weight 100.
const ReasonComparing = "Comparing"

// CurvePoint counts the calls since the point before it.
type CurvePoint struct {
	// Time is the end of the point.
	Time metav1.MicroTime `json:"time"`
	// Candidate counts the calls to the sampled candidate pods.
	// +optional
	Candidate CallCounts `json:"candidate,omitzero"`
	// Stable counts the calls to the sampled stable pods.
	// +optional
	Stable CallCounts `json:"stable,omitzero"`
}

// CallCounts counts the calls that one version answered.
type CallCounts struct {
	// Requests is the number of calls.
	Requests int64 `json:"requests"`
	// Errors is how many of them failed.
	Errors int64 `json:"errors"`
}
