package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// UnitMap assigns users to multi-active units. Every service of a call chain shares one.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type UnitMap struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the wanted assignment.
	Spec UnitMapSpec `json:"spec"`

	// Status holds the assignment in force.
	// +default={"observedGeneration":-1}
	// +optional
	Status UnitMapStatus `json:"status,omitzero"`
}

// FailoverMode says who evacuates a unit that is down.
// +kubebuilder:validation:Enum=Manual;Automatic
type FailoverMode string

// The failover modes.
const (
	FailoverManual    FailoverMode = "Manual"
	FailoverAutomatic FailoverMode = "Automatic"
)

// UnitMapSpec lists the units and the users that each owns.
type UnitMapSpec struct {
	// Key says where a request names its user. A key's last two digits are its bucket. Omitted, all
	// requests are spread over the units. Once set it can't change while contexts name the map.
	// +optional
	Key *Key `json:"key,omitempty"`

	// DefaultUnit takes requests whose key is missing or malformed. Omitted, they are spread by
	// capacity, or by the units' weights.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	DefaultUnit string `json:"defaultUnit,omitempty"`

	// Failover is Manual (the default), or Automatic to drain a unit whose nodes are down.
	// +optional
	Failover FailoverMode `json:"failover,omitempty"`

	// FailoverAfter is how long more than half of a unit's nodes must be down before an automatic
	// failover. The default is 30s.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4}$')",message="must be a duration such as 30s, 5m or 1h30m"
	// +kubebuilder:validation:Type=string
	// +optional
	FailoverAfter *metav1.Duration `json:"failoverAfter,omitempty"`

	// FailbackAfter is how long at least three quarters of its nodes must be up before its users
	// return. The default is 10m.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4}$')",message="must be a duration such as 30s, 5m or 1h30m"
	// +kubebuilder:validation:Type=string
	// +optional
	FailbackAfter *metav1.Duration `json:"failbackAfter,omitempty"`

	// Fence is how long the writes of users who are changing unit are refused, counted from when every
	// service's routes refuse them. The default is the time that routes may take to reach every
	// proxy, 12s unless the chart says otherwise.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4}$')",message="must be a duration such as 30s, 5m or 1h30m"
	// +kubebuilder:validation:Type=string
	// +optional
	Fence *metav1.Duration `json:"fence,omitempty"`

	// Force moves users even into a unit where a service lacks the pods for them. Without it such a
	// move waits, as long as that service can still serve them where they are.
	// +optional
	Force bool `json:"force,omitempty"`

	// Units are the regions or zones that serve users. They may not overlap.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +listType=map
	// +listMapKey=name
	Units []Unit `json:"units"`
}

// Location is a region, a zone, or a zone of a region, by the nodes' topology.kubernetes.io labels.
// +kubebuilder:validation:XValidation:rule="has(self.region) || has(self.zone)",message="give a region, a zone or both"
type Location struct {
	// Region is a value of the node label topology.kubernetes.io/region.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Region string `json:"region,omitempty"`

	// Zone is a value of the node label topology.kubernetes.io/zone.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Zone string `json:"zone,omitempty"`
}

// Users is a set of keys.
type Users struct {
	// Buckets are two-digit buckets or ranges of them: "00-59" or "42", or with Hex "00-7f". With a
	// key, every bucket belongs to exactly one unit.
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	// +optional
	Buckets []Text `json:"buckets,omitempty"`

	// Keys are whole keys that belong here whatever their bucket.
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	// +optional
	Keys []Text `json:"keys,omitempty"`
}

// Unit is one region or zone, and the users whose data lives there.
type Unit struct {
	// Name identifies the unit. Pods there get it as the label usc.io/unit.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`
	Name string `json:"name"`

	Location `json:",inline"`
	Users    `json:",inline"`

	// Weight is the unit's share of requests without a key, relative to the other units' weights.
	// Give it for all units or for none. Omitted, those requests follow ready capacity.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10000
	// +optional
	Weight *int32 `json:"weight,omitempty"`

	// FailoverTo names the unit that takes this one's users in a drain or failover.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	FailoverTo string `json:"failoverTo,omitempty"`

	// DrainPercent moves that share of the unit's buckets to failoverTo, highest first, and cuts its
	// share of requests without a key as much. Listed keys and the role of default unit move at 100.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	// +optional
	DrainPercent int32 `json:"drainPercent,omitempty"`
}

// UnitMapStatus holds the assignment in force and the health behind it.
type UnitMapStatus struct {
	// ObservedGeneration is the latest generation that USC has acted on.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions has Ready, which is true when every service's routes follow the spec, and
	// Reconciling or Stalled while it isn't.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Routing is the assignment that all services follow now.
	// +optional
	Routing *UnitRouting `json:"routing,omitempty"`

	// Health is what automatic failover knows of each unit.
	// +listType=map
	// +listMapKey=name
	// +optional
	Health []UnitHealth `json:"health,omitempty"`

	// Receivers says, during a drain or a move, whether each service has the capacity in the unit that takes
	// the users. Those that fall short come first, and at most 100 are listed.
	// +listType=atomic
	// +optional
	Receivers []Receiver `json:"receivers,omitempty"`
}

// UnitRouting is an assignment of users to units, with drains and failovers applied.
type UnitRouting struct {
	// Revision grows with every change that routes must follow.
	Revision int64 `json:"revision"`
	// Traceparent is the W3C traceparent of the change.
	// +optional
	Traceparent string `json:"traceparent,omitempty"`
	// Key is the key in force.
	// +optional
	Key *Key `json:"key,omitempty"`
	// DefaultUnit is the unit that takes requests without a key now.
	// +optional
	DefaultUnit string `json:"defaultUnit,omitempty"`
	// Units lists each unit with the users that it serves now.
	// +listType=atomic
	Units []RoutedUnit `json:"units"`
	// Fence is present while users are changing unit.
	// +optional
	Fence *Fence `json:"fence,omitempty"`
}

// RoutedUnit is a unit with the users that it serves now.
type RoutedUnit struct {
	// Name is the unit's name.
	Name string `json:"name"`

	Location `json:",inline"`

	// Buckets are the ranges of buckets that it serves.
	// +listType=atomic
	// +optional
	Buckets []string `json:"buckets,omitempty"`
	// Keys are the listed keys that it serves.
	// +listType=atomic
	// +optional
	Keys []string `json:"keys,omitempty"`
	// Weight is its weight for requests without a key.
	// +optional
	Weight *int32 `json:"weight,omitempty"`
	// DrainPercent is the spec's, or 100 after a failover.
	// +optional
	DrainPercent int32 `json:"drainPercent,omitempty"`
	// Share is the part of all traffic, in millionths, that the unit must carry once every move is
	// done. Placement follows it.
	// +optional
	Share int32 `json:"share,omitempty"`
}

// Fence names the users whose writes are refused because they are changing unit.
type Fence struct {
	// Buckets are the ranges of buckets that move.
	// +listType=atomic
	// +optional
	Buckets []string `json:"buckets,omitempty"`
	// Keys are the single keys that move.
	// +listType=atomic
	// +optional
	Keys []string `json:"keys,omitempty"`
	// Keyless is true when the default unit changes.
	// +optional
	Keyless bool `json:"keyless,omitempty"`
	// RaisedAt is when the fence was asked for.
	RaisedAt metav1.MicroTime `json:"raisedAt"`
	// WrittenAt is when every service's routes had it. The fence's duration counts from here.
	// +optional
	WrittenAt *metav1.MicroTime `json:"writtenAt,omitempty"`
}

// UnitHealth is what automatic failover knows of a unit.
type UnitHealth struct {
	// Name is the unit's name.
	Name string `json:"name"`
	// Down is true when more than half of the unit's nodes aren't ready. After a failover it stays
	// true until three quarters are.
	// +optional
	Down bool `json:"down,omitempty"`
	// Since is when Down last changed.
	Since metav1.MicroTime `json:"since"`
	// FailedOver is true while the unit is drained for having been down.
	// +optional
	FailedOver bool `json:"failedOver,omitempty"`
}

// Receiver compares a service's capacity in a receiving unit with what a drain asks of it.
type Receiver struct {
	// Context is the SchedulingContext, as NAMESPACE/NAME.
	Context string `json:"context"`
	// Unit is the receiving unit.
	Unit string `json:"unit"`
	// Capacity is the sum of the scores of the service's ready pods there.
	Capacity int64 `json:"capacity"`
	// Needed is the part of the service's ready capacity that matches the unit's share of traffic
	// after the drain.
	Needed int64 `json:"needed"`
	// Sufficient is true when the unit has ready pods and Capacity is at least Needed.
	Sufficient bool `json:"sufficient"`
}

// UnitMapList is a list of UnitMaps.
// +kubebuilder:object:root=true
type UnitMapList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []UnitMap `json:"items"`
}
