package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ComputeProfile describes a hardware pool, how pods are laid out on it, and how much traffic a pod
// can carry on each kind of node.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:printcolumn:name="Strategy",type=string,JSONPath=`.spec.strategy`
// +kubebuilder:printcolumn:name="NUMA",type=string,JSONPath=`.spec.numa`
// +kubebuilder:printcolumn:name="PCIe",type=string,JSONPath=`.spec.pcieBandwidth`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ComputeProfile struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec describes the pool. Every field is optional.
	// +kubebuilder:default={}
	// +optional
	Spec ComputeProfileSpec `json:"spec,omitzero"`
}

// Strategy says how pods are laid out over a pool's nodes.
// +kubebuilder:validation:Enum=Spread;Pack
type Strategy string

// The placement strategies.
const (
	StrategySpread Strategy = "Spread"
	StrategyPack   Strategy = "Pack"
)

// NUMAPolicy says whether a pod's CPUs, memory and devices must share a NUMA zone.
// +kubebuilder:validation:Enum=None;Preferred;Required
type NUMAPolicy string

// The NUMA policies.
const (
	NUMANone      NUMAPolicy = "None"
	NUMAPreferred NUMAPolicy = "Preferred"
	NUMARequired  NUMAPolicy = "Required"
)

// ComputeProfileSpec describes a hardware pool.
type ComputeProfileSpec struct {
	// Constraints select the pool's nodes. They add to those of the context.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	Constraints []Constraint `json:"constraints,omitempty"`

	// Tolerations are added to every pod that uses the profile.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`

	// Strategy is Spread, for Kubernetes' usual spreading, or Pack, to keep whole nodes and GPUs free.
	// +kubebuilder:default=Spread
	// +optional
	Strategy Strategy `json:"strategy,omitempty"`

	// NUMA says whether a pod's CPUs, memory and devices must share a NUMA zone.
	// +kubebuilder:default=None
	// +optional
	NUMA NUMAPolicy `json:"numa,omitempty"`

	// PCIeBandwidth is the bytes a second to reserve for each pod in its NUMA zone, such as 8G.
	// It is accounting: nothing throttles a pod that uses more.
	// +kubebuilder:validation:XValidation:rule="type(self) == int || self.matches('^[0-9]{1,16}([.][0-9]{1,9})?([kMGT]|[KMGT]i|e[0-9]{1,2})?$')",message="must be bytes a second, such as 8G or 500Mi"
	// +optional
	PCIeBandwidth *resource.Quantity `json:"pcieBandwidth,omitempty"`

	// Capacity gives a pod its capacity score by its node. The first match wins, and the default is 100.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	Capacity []CapacityRule `json:"capacity,omitempty"`

	// GoRuntime sets GOMAXPROCS and GOMEMLIMIT from each container's limits, unless the container
	// sets them itself. Omitted, neither is set; {} takes the defaults.
	// +optional
	GoRuntime *GoRuntime `json:"goRuntime,omitempty"`
}

// GoRuntime fits the Go runtime to a container's limits.
type GoRuntime struct {
	// MemoryLimitPercent is the part of the memory limit that becomes GOMEMLIMIT. The rest is room
	// for memory that the runtime doesn't count.
	// +kubebuilder:default=90
	// +kubebuilder:validation:Minimum=10
	// +kubebuilder:validation:Maximum=100
	// +optional
	MemoryLimitPercent int32 `json:"memoryLimitPercent,omitempty"`
}

// CapacityRule scores the pods on some nodes.
type CapacityRule struct {
	// Constraints select the nodes. With none, the rule matches every node.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	Constraints []Constraint `json:"constraints,omitempty"`

	// Score is how much traffic a pod carries there, where an ordinary pod has 100.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000
	Score int32 `json:"score"`
}

// ComputeProfileList is a list of ComputeProfiles.
// +kubebuilder:object:root=true
type ComputeProfileList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ComputeProfile `json:"items"`
}
