// Package v1alpha1 holds the usc.io API: SchedulingContext, UnitMap, ComputeProfile, GrayRelease and EdgeSite.
//
// +kubebuilder:object:generate=true
// +groupName=usc.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of every kind in this package.
var GroupVersion = schema.GroupVersion{Group: "usc.io", Version: "v1alpha1"}

// AddToScheme registers every kind.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&SchedulingContext{}, &SchedulingContextList{},
		&UnitMap{}, &UnitMapList{},
		&ComputeProfile{}, &ComputeProfileList{},
		&GrayRelease{}, &GrayReleaseList{},
		&EdgeSite{}, &EdgeSiteList{},
		&DashboardTicket{}, &DashboardTicketList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
