package v1alpha1

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// SchedulingContext states where a service runs, on what hardware, how its traffic is spread and
// how its versions go live. Pods join it by the label usc.io/context on their template.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=usc
// +kubebuilder:selectablefield:JSONPath=`.spec.traffic.provider`
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 63",message="the name is used as a label value, so it may have at most 63 characters"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Pods",type=integer,JSONPath=`.status.placement.pods`
// +kubebuilder:printcolumn:name="Release",type=string,JSONPath=`.status.release.phase`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Profile",type=string,JSONPath=`.spec.computeProfile`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type SchedulingContext struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what the team wants. Every section is optional.
	// +optional
	Spec SchedulingContextSpec `json:"spec,omitzero"`

	// Status is what USC has observed.
	// +default={"observedGeneration":-1}
	// +optional
	Status SchedulingContextStatus `json:"status,omitzero"`
}

// SchedulingContextSpec is the statement that all four layers act on.
// +kubebuilder:validation:XValidation:rule="!has(self.release) || has(self.traffic)",message="release needs traffic; add `traffic: {}` to take its defaults",fieldPath=".release"
type SchedulingContextSpec struct {
	// USCID names the context in traces and dashboards. The default is NAMESPACE/NAME.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	USCID string `json:"uscid,omitempty"`

	// Constraints must all hold. Those on nodes bind when a pod is placed. Those on pods admit a
	// revision, and one that is already live can always heal and scale.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	Constraints []Constraint `json:"constraints,omitempty"`

	// ComputeProfile names the ComputeProfile that gives the hardware pool and capacity scores.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$')",message="must be an object's name: lower-case letters, digits, '-' and '.'"
	// +optional
	ComputeProfile string `json:"computeProfile,omitempty"`

	// Traffic makes USC route the service. Omitted, USC writes no routing objects; {} takes the defaults.
	// +optional
	Traffic *Traffic `json:"traffic,omitempty"`

	// Release turns changes of the Deployment's pod template into gray releases. Omitted, they are
	// ordinary rolling updates; {} takes the defaults.
	// +optional
	Release *Release `json:"release,omitempty"`
}

// Provider is the routing API that a plan is written in.
// +kubebuilder:validation:Enum=Istio;GatewayAPI;SMI
type Provider string

// The providers.
const (
	// ProviderIstio writes VirtualServices and a DestinationRule.
	ProviderIstio Provider = "Istio"
	// ProviderGatewayAPI writes an HTTPRoute or GRPCRoute for each port, and Services that stand in for subsets.
	ProviderGatewayAPI Provider = "GatewayAPI"
	// ProviderSMI writes a TrafficSplit and such Services. It has only weights.
	ProviderSMI Provider = "SMI"
)

// Traffic says which Service is routed, and how.
type Traffic struct {
	// Service is the Service to route, in the context's namespace. The default is the context's name.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",message="must be the bare name of a Service in this namespace"
	// +optional
	Service string `json:"service,omitempty"`

	// UnitMap names the UnitMap that assigns users to units and limits pods to those units.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$')",message="must be an object's name: lower-case letters, digits, '-' and '.'"
	// +optional
	UnitMap string `json:"unitMap,omitempty"`

	// Provider is the routing API to write: Istio (the default), GatewayAPI or SMI. It can change under traffic.
	// +optional
	Provider Provider `json:"provider,omitempty"`
}

// SchedulingContextStatus has one section for each controller.
type SchedulingContextStatus struct {
	// ObservedGeneration is the latest generation that every layer has acted on.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions are Resolved, ConstraintsMet, Routed and Released, and their summary: Ready, with
	// Reconciling or Stalled while that isn't true.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Placement counts the context's pods.
	// +optional
	Placement *PlacementStatus `json:"placement,omitempty"`

	// Traffic describes the routes that are written.
	// +optional
	Traffic *TrafficStatus `json:"traffic,omitempty"`

	// Release sums up the latest GrayRelease.
	// +optional
	Release *ReleaseSummary `json:"release,omitempty"`

	// Arriving is a template that admission has let in, and that no release answers for yet. It keeps
	// whoever waits on the context from taking the last release's outcome for this one's.
	// +optional
	Arriving *ArrivingTemplate `json:"arriving,omitempty"`
}

// PlacementStatus counts a context's pods.
type PlacementStatus struct {
	// Pods is the number of pods that have joined and haven't finished.
	Pods int32 `json:"pods"`
	// Unplaced is the number of those that wait for a node.
	// +optional
	Unplaced int32 `json:"unplaced,omitempty"`
	// Mismatched is the number of placed pods that no longer match a required constraint.
	// +optional
	Mismatched int32 `json:"mismatched,omitempty"`
	// Refused is the number of pods that workloads want and that admission refuses, with those of a
	// release that is refused for a constraint.
	// +optional
	Refused int32 `json:"refused,omitempty"`
	// Failing is the number of pods, existing or refused, that fail at least one required constraint.
	// +optional
	Failing int32 `json:"failing,omitempty"`
	// Failures lists the required constraints that pods fail, with the most pods first.
	// +kubebuilder:validation:MaxItems=8
	// +listType=atomic
	// +optional
	Failures []ConstraintFailure `json:"failures,omitempty"`
	// LiveRevisions may always heal and scale, whatever the pod constraints say now. A workload
	// without pods keeps its last ones.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	LiveRevisions []LiveRevision `json:"liveRevisions,omitempty"`
}

// ConstraintFailure is one required constraint, and the pods that fail it.
type ConstraintFailure struct {
	// Key is the constraint's key.
	Key string `json:"key"`
	// Constraint shows it, as in "region In [beijing, shanghai]".
	Constraint string `json:"constraint"`
	// Source is the object that states it, as KIND/NAME.
	Source string `json:"source"`
	// Field is its place in that object, such as spec.constraints[2].
	Field string `json:"field"`
	// Scope says whose label it reads.
	// +optional
	Scope Scope `json:"scope,omitempty"`
	// Pods is the number of pods that fail it, whether they run, wait or are refused.
	Pods int32 `json:"pods"`
	// Refused is the number of those that don't exist, as admission refuses them or their release is refused.
	// +optional
	Refused int32 `json:"refused,omitempty"`
	// Unplaced is the number of those that wait because it leaves them no node. They have no value here.
	// +optional
	Unplaced int32 `json:"unplaced,omitempty"`
	// Values lists the commonest values that fail it.
	// +kubebuilder:validation:MaxItems=4
	// +listType=atomic
	// +optional
	Values []OffendingValue `json:"values,omitempty"`
}

// OffendingValue is a label value that fails a constraint.
type OffendingValue struct {
	// Value is absent if the label is.
	// +optional
	Value *string `json:"value,omitempty"`
	// Pods is the number of pods that have it, or whose nodes have it.
	Pods int32 `json:"pods"`
	// Workload is one workload of those pods, or a bare pod, as KIND/NAME.
	Workload string `json:"workload"`
}

// LiveRevision is one pod template of one workload.
type LiveRevision struct {
	// Workload is the workload, as KIND/NAME.
	Workload string `json:"workload"`
	// ID identifies the template within the workload.
	ID string `json:"id"`
}

// TrafficStatus describes the routes that are written. It is updated after them, so the other
// layers read it as their acknowledgement.
type TrafficStatus struct {
	// Traceparent is the W3C traceparent of the decision behind the latest route write.
	// +optional
	Traceparent string `json:"traceparent,omitempty"`

	// LastWrite is the latest route write that changed anything else in this section.
	// +optional
	LastWrite *RouteWrite `json:"lastWrite,omitempty"`

	// LastDeparture is when the latest pod that the routes have left gave notice of its deletion.
	// +optional
	LastDeparture metav1.MicroTime `json:"lastDeparture,omitzero"`

	// UsesSubsets is true if a route names a subset.
	// +optional
	UsesSubsets bool `json:"usesSubsets,omitempty"`

	// Units gives the service's ready capacity in each unit.
	// +listType=map
	// +listMapKey=name
	// +optional
	Units []UnitCapacity `json:"units,omitempty"`

	// Shares gives the part of the service's calls that the routes mean for each unit and version,
	// if keys are spread evenly.
	// +listType=atomic
	// +optional
	Shares []Share `json:"shares,omitempty"`

	// UnitRevision is the UnitMap's status.routing.revision that the routes follow.
	// +optional
	UnitRevision int64 `json:"unitRevision,omitempty"`

	// Splits lists the GrayRelease splits that the routes enforce.
	// +listType=map
	// +listMapKey=release
	// +optional
	Splits []AppliedSplit `json:"splits,omitempty"`

	// ReleasedScores are the capacity scores whose pods can be relabelled without emptying a subset
	// that a route names.
	// +listType=set
	// +optional
	ReleasedScores []int32 `json:"releasedScores,omitempty"`
}

// RouteWrite describes one write of a service's routes, for its trace.
type RouteWrite struct {
	// Began is when USC began to plan it.
	Began metav1.MicroTime `json:"began"`
	// Ended is when the API server had stored it.
	Ended metav1.MicroTime `json:"ended"`
	// Weights shows people each route's subsets and weights, as far as they fit.
	// +optional
	Weights string `json:"weights,omitempty"`
}

// UnitCapacity is a service's ready capacity in one unit.
type UnitCapacity struct {
	// Name is the unit's name.
	Name string `json:"name"`

	Location `json:",inline"`

	// ReadyPods is the number of ready pods there.
	ReadyPods int32 `json:"readyPods"`
	// Capacity is the sum of their capacity scores.
	Capacity int64 `json:"capacity"`
}

// Share is the planned part of a service's calls for one side of a release in one unit.
type Share struct {
	// Unit is empty without a UnitMap.
	// +optional
	Unit string `json:"unit,omitempty"`
	// Release names the GrayRelease whose candidate gets the share. It is empty for the stable pods.
	// +optional
	Release string `json:"release,omitempty"`
	// Permille is the share in tenths of a percent.
	Permille int32 `json:"permille"`
}

// AppliedSplit is what the routes make of a GrayRelease's status.split.
type AppliedSplit struct {
	// Release is the GrayRelease's name.
	Release string `json:"release"`
	// Serial is the split's serial that the routes follow.
	Serial int64 `json:"serial"`
	// Permille is the candidate's share in tenths of a percent, in the unit where it is least. It is
	// below the split's while the candidate lacks ready capacity.
	Permille int32 `json:"permille"`
	// Closed is true when no route names the candidate, not even for its allow list or a mirror.
	// +optional
	Closed bool `json:"closed,omitempty"`
	// Since is when Serial or Closed last changed in the routes, or at the end of a hand-over Permille.
	Since metav1.MicroTime `json:"since"`
}

// SchedulingContextList is a list of SchedulingContexts.
// +kubebuilder:object:root=true
type SchedulingContextList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []SchedulingContext `json:"items"`
}

// USCID returns the name that traces and dashboards show.
func (sc *SchedulingContext) USCID() string { return cmp.Or(sc.Spec.USCID, sc.Namespace+"/"+sc.Name) }

// ServiceName returns the Service that the context routes, or "" if it routes none.
func (sc *SchedulingContext) ServiceName() string {
	if sc.Spec.Traffic == nil {
		return ""
	}
	return cmp.Or(sc.Spec.Traffic.Service, sc.Name)
}

// Provider returns the routing API that the context asks for.
func (sc *SchedulingContext) Provider() Provider {
	if sc.Spec.Traffic == nil {
		return ProviderIstio
	}
	return cmp.Or(sc.Spec.Traffic.Provider, ProviderIstio)
}

// UnitMapName returns the UnitMap that the context follows, or "".
func (sc *SchedulingContext) UnitMapName() string {
	if sc.Spec.Traffic == nil {
		return ""
	}
	return sc.Spec.Traffic.UnitMap
}

// DeploymentName returns the Deployment that the context releases, or "" if it releases none.
func (sc *SchedulingContext) DeploymentName() string {
	if sc.Spec.Release == nil {
		return ""
	}
	return cmp.Or(sc.Spec.Release.Deployment, sc.Name)
}
