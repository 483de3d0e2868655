package dashboard

import (
	"cmp"
	"context"
	"iter"
	"net/url"
	"slices"

	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/explain"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/view"
)

// The nodes drawn for each pool, and for one that is asked for by name.
const nodesAPool, nodesOfOnePool = 12, 500

// Units is one UnitMap on the page of units.
type Units struct {
	view.UnitMap
	Findings []explain.Finding `json:"findings,omitempty"`
}

func (r reader) units(ctx context.Context, _ url.Values) ([]Units, error) {
	if err := r.need(ctx, right{resource: unitMaps}); err != nil {
		return nil, err
	}
	var maps v1alpha1.UnitMapList
	if err := r.list(ctx, &maps); err != nil {
		return nil, err
	}
	visible, err := r.visibleContexts(ctx)
	followers := map[string][]v1alpha1.SchedulingContext{}
	for i := range visible {
		name := visible[i].UnitMapName()
		followers[name] = append(followers[name], visible[i])
	}
	slices.SortFunc(maps.Items, byName)
	page := make([]Units, len(maps.Items))
	for i := range maps.Items {
		unitMap := &maps.Items[i]
		page[i] = Units{UnitMap: view.OfUnitMap(unitMap, followers[unitMap.Name]), Findings: explain.UnitMap(unitMap)}
	}
	return page, err
}

func byName(a, b v1alpha1.UnitMap) int { return cmp.Compare(a.Name, b.Name) }

// Pools is the page of hardware pools.
type Pools struct {
	Pools []view.Pool `json:"pools"`
	// Denied is the right that the user lacks to see NUMA zones, if any.
	Denied string `json:"denied,omitempty"`
}

func (r reader) pools(ctx context.Context, query url.Values) (page Pools, err error) {
	if err := r.need(ctx, right{resource: profiles}, right{resource: nodes}, right{resource: pods}); err != nil {
		return page, err
	}
	var (
		profileList v1alpha1.ComputeProfileList
		nodeList    corev1.NodeList
		reports     nrt.NodeResourceTopologyList
	)
	if err := r.list(ctx, &profileList, &nodeList); err != nil {
		return page, err
	}
	if allowed, err := r.listIfAllowed(ctx, right{resource: topologies}, &reports); err != nil {
		return page, err
	} else if !allowed {
		page.Denied = right{resource: topologies}.String()
	}
	shown := nodesAPool
	if name := query.Get("name"); name != "" {
		shown = nodesOfOnePool
		profileList.Items = slices.DeleteFunc(profileList.Items, func(profile v1alpha1.ComputeProfile) bool { return profile.Name != name })
	}
	page.Pools = view.OfPools(view.Hardware{
		Profiles: profileList.Items, Nodes: nodeList.Items, Pods: r.hosted(ctx, nodeList.Items, &err), Topologies: reports.Items, GPU: r.GPU, Aliases: r.Aliases,
	}, shown)
	return page, err
}

// hosted reads the pods of one node after another, and stops at the first failure.
func (r reader) hosted(ctx context.Context, nodes []corev1.Node, failure *error) iter.Seq[*corev1.Pod] {
	return func(yield func(*corev1.Pod) bool) {
		for i := 0; i < len(nodes) && *failure == nil; i++ {
			var pods corev1.PodList
			*failure = r.Cache.List(ctx, &pods, client.MatchingFields{lookup.ByNode: nodes[i].Name}, client.UnsafeDisableDeepCopy)
			for j := range pods.Items {
				if !yield(&pods.Items[j]) {
					return
				}
			}
		}
	}
}

func (r reader) sites(ctx context.Context, query url.Values) (view.Sites, error) {
	if err := r.need(ctx, right{resource: sites}); err != nil {
		return view.Sites{}, err
	}
	var all v1alpha1.EdgeSiteList
	err := r.list(ctx, &all)
	return view.OfSites(all.Items, query.Get("q"), query.Get("site")), err
}
