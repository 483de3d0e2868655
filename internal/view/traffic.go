package view

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/podstate"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// Traffic is how the routes spread a service's calls.
type Traffic struct {
	Condition Condition         `json:"condition"`
	Service   string            `json:"service"`
	Provider  v1alpha1.Provider `json:"provider"`
	UnitMap   string            `json:"unitMap,omitempty"`
	TraceID   string            `json:"traceId,omitempty"`
	Flows     []Flow            `json:"flows,omitempty"`
	// Units is the service's own capacity in each unit, which needs no sight of the UnitMap.
	Units []v1alpha1.UnitCapacity `json:"units,omitempty"`
}

// Flow is the planned share of one version in one unit.
type Flow struct {
	// Unit is empty without a UnitMap.
	Unit string `json:"unit,omitempty"`
	// Release names the GrayRelease whose candidate this is. It is empty for the stable pods.
	Release string `json:"release,omitempty"`
	// Version lists the biz-versions of that side's ready pods.
	Version   string `json:"version,omitempty"`
	Permille  int32  `json:"permille"`
	ReadyPods int    `json:"readyPods"`
	// Uncounted is true if a release wasn't given, so that its pods can't be told from the stable ones.
	Uncounted bool `json:"uncounted,omitempty"`
}

func traffic(objects Objects, candidates map[string]string) *Traffic {
	sc := objects.Context
	if sc.Spec.Traffic == nil {
		return nil
	}
	status := cmp.Or(sc.Status.Traffic, &v1alpha1.TrafficStatus{})
	picture := &Traffic{
		Condition: condition(sc.Status.Conditions, v1alpha1.ConditionRouted),
		Service:   sc.ServiceName(), Provider: cmp.Or(sc.Spec.Traffic.Provider, v1alpha1.ProviderIstio), UnitMap: sc.UnitMapName(),
		TraceID: tracing.Parse(status.Traceparent).ID(), Units: status.Units,
	}
	given := func(share v1alpha1.Share) int {
		return slices.IndexFunc(objects.Releases, func(r v1alpha1.GrayRelease) bool { return r.Name == share.Release })
	}
	uncounted := slices.ContainsFunc(status.Shares, func(share v1alpha1.Share) bool { return share.Release != "" && given(share) < 0 })
	for _, share := range status.Shares {
		flow := Flow{Unit: share.Unit, Release: share.Release, Permille: share.Permille, Uncounted: uncounted}
		versions := sets.New[string]()
		for i := range objects.Pods {
			pod := &objects.Pods[i]
			if uncounted || !podstate.Ready(pod) || candidates[pod.Name] != share.Release {
				continue
			}
			if version, _ := constraint.BizVersion(pod.Labels); version != "" {
				versions.Insert(version)
			}
			if share.Unit == "" || pod.Labels[v1alpha1.LabelUnit] == share.Unit {
				flow.ReadyPods++
			}
		}
		if i := given(share); i >= 0 && len(versions) == 0 {
			versions.Insert(objects.Releases[i].Spec.Candidate.Version)
		}
		flow.Version = strings.Join(sets.List(versions), ", ")
		picture.Flows = append(picture.Flows, flow)
	}
	return picture
}
