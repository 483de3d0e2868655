package routing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/capacity"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/mesh/istio"
	"github.com/usc-scheduler/usc/internal/plan"
	"github.com/usc-scheduler/usc/internal/resolve"
	"github.com/usc-scheduler/usc/internal/serverless"
	"github.com/usc-scheduler/usc/internal/tracing"
	"github.com/usc-scheduler/usc/internal/units"
)

// observation is a plan's facts, and what else a write and its report need.
type observation struct {
	plan.Facts
	// blocked says why nothing can be written, and conflict why not every caller gets what is.
	blocked, conflict *istio.Conflict
	ports             istio.Ports
	// scorer is nil while the profile can't be read. Then pods keep the scores in their labels.
	scorer   *capacity.Scorer
	releases []v1alpha1.GrayRelease
	// podTrace is the trace of the pod that changed last.
	podTrace tracing.Parent
	// began is when work on this plan began, and wrote describes its write once that is made.
	began time.Time
	wrote *v1alpha1.RouteWrite
}

func (r *Reconciler) observe(ctx context.Context, sc *v1alpha1.SchedulingContext, state *istio.State) (*observation, error) {
	seen := &observation{Facts: plan.Facts{UnitMap: sc.UnitMapName(), Releasing: sc.Spec.Release != nil, Delay: r.Delay}, began: r.began(sc)}
	if err := errors.Join(r.observeSpec(ctx, sc, seen), r.observeReleases(ctx, sc, seen)); err != nil {
		return nil, err
	}
	service, err := lookup.Optional[corev1.Service](ctx, r.Client, client.ObjectKey{Namespace: sc.Namespace, Name: state.Service})
	if err != nil {
		return nil, err
	}
	rivals, err := lookup.Contexts(ctx, r.Client, lookup.ByService, client.ObjectKey{Namespace: sc.Namespace, Name: state.Service})
	if err != nil {
		return nil, err
	}
	if service != nil {
		seen.ports = istio.PortsOf(service)
		state.Ports = seen.ports
	}
	if seen.blocked = cmp.Or(seen.checkService(state.Service, service), olderRival(sc, rivals), state.NameTaken); seen.blocked != nil {
		return seen, nil
	}

	outsider, err := r.observePods(ctx, sc, service, seen)
	if seen.conflict = cmp.Or(state.Conflict(seen.needs(sc)), outsider); seen.conflict != nil {
		seen.Hold = seen.conflict.Hold
	}
	return seen, err
}

// observeSpec takes what it can from a context that doesn't resolve, as rollbacks and units must outlast a deleted profile.
func (r *Reconciler) observeSpec(ctx context.Context, sc *v1alpha1.SchedulingContext, seen *observation) error {
	resolved, err := r.Resolver.Resolve(ctx, sc)
	if err == nil {
		seen.scorer, seen.Scores, seen.Units = &resolved.Capacity, resolved.Capacity.Scores(), resolved.Units
	} else if _, unresolved := errors.AsType[*resolve.Error](err); unresolved {
		var unitMap *v1alpha1.UnitMap
		if unitMap, err = lookup.Optional[v1alpha1.UnitMap](ctx, r.Client, client.ObjectKey{Name: seen.UnitMap}); unitMap != nil {
			seen.Units, _ = units.InForce(unitMap) // The Resolved condition reports a broken one.
		}
	}
	return err
}

func (r *Reconciler) observeReleases(ctx context.Context, sc *v1alpha1.SchedulingContext, seen *observation) (err error) {
	seen.releases, err = lookup.Releases(ctx, r.Client, sc)
	slices.SortFunc(seen.releases, func(a, b v1alpha1.GrayRelease) int { return olderFirst(&a, &b) })
	for i := range seen.releases {
		release := &seen.releases[i]
		if release.Status.Split == nil {
			continue
		}
		split := plan.Split{Split: *release.Status.Split, Release: release.Name, UID: string(release.UID), Key: release.Spec.Key, Allow: release.Spec.Allow}
		if release.Aborted() {
			split.Mode = v1alpha1.SplitWithdrawn
		}
		seen.Splits = append(seen.Splits, split)
	}
	return err
}

func olderFirst(a, b client.Object) int {
	return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), strings.Compare(a.GetName(), b.GetName()))
}

// olderRival settles what admission can miss: two contexts for one Service that are created at once.
func olderRival(sc *v1alpha1.SchedulingContext, rivals []v1alpha1.SchedulingContext) *istio.Conflict {
	for i := range rivals {
		if olderFirst(&rivals[i], sc) < 0 {
			return &istio.Conflict{Reason: "ServiceTaken", Message: fmt.Sprintf("SchedulingContext %q already routes this Service", rivals[i].Name)}
		}
	}
	return nil
}

func (o *observation) checkService(name string, service *corev1.Service) *istio.Conflict {
	if service == nil {
		return &istio.Conflict{Reason: reasonServiceNotFound, Message: fmt.Sprintf("Service %q doesn't exist. Create it, or name another in spec.traffic.service", name)}
	}
	unroutable := func(why string) *istio.Conflict {
		return &istio.Conflict{Reason: "ServiceNotRoutable", Message: fmt.Sprintf("Service %q %s", name, why)}
	}
	switch {
	case serverless.Platform(service) != "":
		return &istio.Conflict{Reason: "ServiceManaged", Message: serverless.Objection("Service", service, "spec.traffic")}
	case len(service.Spec.Selector) == 0 || service.Spec.Type == corev1.ServiceTypeExternalName:
		return unroutable("selects no pods. Give it a spec.selector")
	case service.Spec.ClusterIP == corev1.ClusterIPNone:
		return unroutable("is headless, so its callers pick pods themselves. Name a Service with a cluster IP")
	case len(o.ports.HTTP) == 0:
		return unroutable("has no HTTP or gRPC port. If one is, set its appProtocol to http or grpc")
	}
	return nil
}

// needs returns what the routes match on, now or in the next release.
func (o *observation) needs(sc *v1alpha1.SchedulingContext) istio.Needs {
	needs := istio.Needs{Matches: o.ports.Several() || o.Units != nil || o.Releasing || len(o.Splits) > 0}
	add := func(key *v1alpha1.Key, allow []v1alpha1.Allow) {
		if key != nil {
			needs.Headers = append(needs.Headers, cmp.Or(key.Header, "cookie"))
		}
		for _, a := range allow {
			needs.Headers = append(needs.Headers, cmp.Or(a.Header, "cookie"))
		}
	}
	if o.Units != nil {
		add(o.Units.Key, nil)
		needs.Methods = true
	}
	if release := sc.Spec.Release; release != nil {
		add(release.Key, release.Allow)
		needs.Methods = needs.Methods || slices.ContainsFunc(release.Steps, func(step v1alpha1.Step) bool { return step.Mirror != "" })
	}
	for _, split := range o.Splits {
		add(split.Key, split.Allow)
		needs.Methods = needs.Methods || split.MirrorPermille > 0
	}
	return needs
}

// cause returns the trace of the decision behind a write.
func (o *observation) cause(sc *v1alpha1.SchedulingContext, before, after plan.Memory) tracing.Parent {
	for i := len(o.releases) - 1; i >= 0; i-- {
		release := &o.releases[i]
		if moved(release, before, after) {
			return cmp.Or(tracing.Of(release), tracing.OfGeneration(release))
		}
	}
	if before.UnitMap == after.UnitMap && before.UnitRevision != after.UnitRevision && o.Units.Trace != "" {
		return o.Units.Trace
	}
	if routed := meta.FindStatusCondition(sc.Status.Conditions, v1alpha1.ConditionRouted); routed != nil && routed.ObservedGeneration == sc.Generation && o.podTrace != "" {
		return o.podTrace
	}
	return tracing.OfGeneration(sc)
}
