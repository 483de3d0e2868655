// Package view turns API objects into the pictures that the dashboard draws and kubectl-usc prints.
package view

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/explain"
	"github.com/usc-scheduler/usc/internal/rollout"
)

// Objects is what a context's picture is made from. Only Context is required: leave out whatever
// doesn't exist, or the reader may not see. Nothing is changed.
type Objects struct {
	Context  *v1alpha1.SchedulingContext
	Pods     []corev1.Pod
	Releases []v1alpha1.GrayRelease
	UnitMap  *v1alpha1.UnitMap
	Profile  *v1alpha1.ComputeProfile
	// Nodes holds the pods' nodes by name.
	Nodes   map[string]*corev1.Node
	Aliases constraint.Aliases
}

// Context is the picture of one context's four layers. A layer that isn't in use is nil.
type Context struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	USCID     string    `json:"uscid"`
	Created   time.Time `json:"created"`
	Ready     Condition `json:"ready"`
	// Findings are what a person should know, worst first.
	Findings []explain.Finding `json:"findings,omitempty"`

	Placement Placement `json:"placement"`
	Traffic   *Traffic  `json:"traffic,omitempty"`
	Units     *UnitMap  `json:"units,omitempty"`
	// Release is the latest one, and History the earlier ones, newest first.
	Release *Release      `json:"release,omitempty"`
	History []ReleaseLine `json:"history,omitempty"`
	// Releases is true if new templates go live by releases, even if none has yet.
	Releases bool `json:"releases,omitempty"`
}

// Condition is a condition without its bookkeeping. Its status is Unknown until USC has set it.
type Condition struct {
	Status  metav1.ConditionStatus `json:"status"`
	Reason  string                 `json:"reason,omitempty"`
	Message string                 `json:"message,omitempty"`
}

// OfContext draws a context.
func OfContext(objects Objects) Context {
	sc := objects.Context
	releases := slices.DeleteFunc(slices.Clone(objects.Releases), func(r v1alpha1.GrayRelease) bool { return r.Status.Phase == "" })
	slices.SortFunc(releases, func(a, b v1alpha1.GrayRelease) int { return rollout.OldestFirst(b, a) })
	objects.Releases = releases
	candidates := candidatesOf(objects)

	picture := Context{
		Namespace: sc.Namespace, Name: sc.Name, USCID: uscid(sc), Created: sc.CreationTimestamp.Time,
		Ready:     condition(sc.Status.Conditions, v1alpha1.ConditionReady),
		Findings:  objects.findings(),
		Placement: placement(objects, candidates),
		Traffic:   traffic(objects, candidates),
		Releases:  sc.Spec.Release != nil,
	}
	if objects.UnitMap != nil {
		picture.Units = new(OfUnitMap(objects.UnitMap, []v1alpha1.SchedulingContext{*sc}))
		picture.Units.Receivers = slices.DeleteFunc(picture.Units.Receivers, func(r v1alpha1.Receiver) bool { return r.Context != sc.Namespace+"/"+sc.Name })
	}
	if len(releases) > 0 {
		picture.Release = new(OfRelease(&releases[0]))
		for i := range releases[1:] {
			picture.History = append(picture.History, releaseLine(&releases[i+1]))
		}
	}
	return picture
}

func (o Objects) findings() []explain.Finding {
	return explain.Context(explain.Facts{Context: o.Context, Release: o.latest(), UnitMap: o.UnitMap, Profile: o.Profile, Aliases: o.Aliases})
}

// latest returns the release that the context's status names, or nil.
func (o Objects) latest() *v1alpha1.GrayRelease {
	for i := range o.Releases {
		if summary := o.Context.Status.Release; summary != nil && summary.Name == o.Releases[i].Name {
			return &o.Releases[i]
		}
	}
	return nil
}

// candidatesOf names, for each pod that is the candidate of a running release, that release.
func candidatesOf(objects Objects) map[string]string {
	facts := rollout.Facts{Pods: objects.Pods, Releases: objects.Releases}
	candidates := map[string]string{}
	for i := range objects.Releases {
		if release := &objects.Releases[i]; release.Status.Stage != v1alpha1.StageDone {
			pods, _ := facts.Sides(release)
			for _, pod := range pods {
				candidates[pod.Name] = release.Name
			}
		}
	}
	return candidates
}

func uscid(sc *v1alpha1.SchedulingContext) string {
	return cmp.Or(sc.Spec.USCID, sc.Namespace+"/"+sc.Name)
}

func condition(conditions []metav1.Condition, conditionType string) Condition {
	found := meta.FindStatusCondition(conditions, conditionType)
	if found == nil {
		return Condition{Status: metav1.ConditionUnknown}
	}
	return Condition{Status: found.Status, Reason: found.Reason, Message: found.Message}
}
