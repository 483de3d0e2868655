package smi

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is SMI's last version of TrafficSplit.
var GroupVersion = schema.GroupVersion{Group: "split.smi-spec.io", Version: "v1alpha4"}

// AddToScheme registers the types. SMI's own Go module is archived, on Kubernetes 1.18's libraries.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &TrafficSplit{}, &TrafficSplitList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// TrafficSplit spreads the calls to one Service over others.
type TrafficSplit struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec struct {
		Service  string    `json:"service"`
		Backends []Backend `json:"backends"`
		// Matches are only read, so that someone's edit is undone.
		Matches []struct{} `json:"matches,omitempty"`
	} `json:"spec"`
}

// Backend is a Service and its weight. SMI's schema allows any number, though its text asks for a whole one.
type Backend struct {
	Service string  `json:"service"`
	Weight  float64 `json:"weight"`
}

// TrafficSplitList is a list of TrafficSplits.
type TrafficSplitList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []TrafficSplit `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (t *TrafficSplit) DeepCopyObject() runtime.Object {
	out := *t
	out.ObjectMeta, out.Spec.Backends = *t.ObjectMeta.DeepCopy(), slices.Clone(t.Spec.Backends)
	return &out
}

// DeepCopyObject implements runtime.Object.
func (l *TrafficSplitList) DeepCopyObject() runtime.Object {
	out := &TrafficSplitList{TypeMeta: l.TypeMeta, ListMeta: *l.ListMeta.DeepCopy()}
	for i := range l.Items {
		out.Items = append(out.Items, *l.Items[i].DeepCopyObject().(*TrafficSplit))
	}
	return out
}
