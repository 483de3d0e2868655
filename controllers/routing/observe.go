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
	"github.com/usc-scheduler/usc/internal/mesh"
	"github.com/usc-scheduler/usc/internal/mesh/standin"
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
	blocked, conflict *mesh.Conflict
	ports             mesh.Ports
	// missing is set if the context's provider isn't installed.
	missing *mesh.Conflict
	// standIns is true if Services stand in for subsets, and ambient if a pod is in Istio's ambient mode.
	standIns, ambient bool
	// unlabelled is true if a pod is about to get the labels that put it into its unit's stand-ins.
	unlabelled bool
	// scorer is nil while the profile can't be read. Then pods keep the scores in their labels.
	scorer   *capacity.Scorer
	releases []v1alpha1.GrayRelease
	// podTrace is the trace of the pod that changed last.
	podTrace tracing.Parent
	// lastDeparture is the latest notice that a pod has given of its deletion.
	lastDeparture time.Time
	// began is when work on this plan began, and wrote describes its write once that is made.
	began time.Time
	wrote *v1alpha1.RouteWrite
}

func (r *Reconciler) observe(ctx context.Context, sc *v1alpha1.SchedulingContext, sides *sides, w mesh.Waits) (*observation, error) {
	seen := &observation{Facts: plan.Facts{UnitMap: sc.UnitMapName(), Releasing: sc.Spec.Release != nil, Delay: r.Delay}, began: r.began(sc)}
	if err := errors.Join(r.observeSpec(ctx, sc, seen), r.observeReleases(ctx, sc, seen)); err != nil {
		return nil, err
	}
	key := client.ObjectKey{Namespace: sc.Namespace, Name: sides.service}
	service, serviceErr := lookup.Optional[corev1.Service](ctx, r.Client, key)
	rivals, rivalsErr := lookup.Contexts(ctx, r.Client, lookup.ByService, key)
	if service != nil {
		seen.ports = mesh.PortsOf(service)
	}
	if err := errors.Join(serviceErr, rivalsErr, sides.survey(ctx, mesh.Service{Name: key.Name, Object: service, Ports: seen.ports})); err != nil {
		return nil, err
	}
	if sides.target == nil {
		seen.missing = r.notInstalled(sc)
	}
	if len(sides.serving) == 0 {
		seen.blocked = seen.missing
		return seen, nil
	}
	if seen.blocked = cmp.Or(seen.checkService(key.Name, service), olderRival(sc, rivals), sides.serving[0].NameTaken); seen.blocked != nil {
		return seen, nil
	}

	seen.standIns = sides.useStandIns()
	seen.foreseeReleases()
	outsider, err := r.observePods(ctx, sc, service, seen)
	// A read may have waited out an outage, and the waits that this plan starts count from its write.
	w.Now = r.Clock.Now()
	seen.Empty = sides.empty(w)
	if seen.Hold = sides.judge(seen.needs(sc), w); outsider != nil {
		seen.Hold = max(seen.Hold, outsider.Hold)
	}
	if seen.conflict = cmp.Or(sides.serving[0].conflict, outsider); outsider != nil && seen.conflict.Pending {
		seen.conflict = outsider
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
	seen.Splits = plan.SplitsOf(seen.releases)
	return err
}

func olderFirst(a, b client.Object) int {
	return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), strings.Compare(a.GetName(), b.GetName()))
}

// olderRival settles what admission can miss: two contexts for one Service that are created at once.
func olderRival(sc *v1alpha1.SchedulingContext, rivals []v1alpha1.SchedulingContext) *mesh.Conflict {
	for i := range rivals {
		if olderFirst(&rivals[i], sc) < 0 {
			return &mesh.Conflict{Reason: "ServiceTaken", Message: fmt.Sprintf("SchedulingContext %q already routes this Service", rivals[i].Name)}
		}
	}
	return nil
}

func (o *observation) checkService(name string, service *corev1.Service) *mesh.Conflict {
	if service == nil {
		return &mesh.Conflict{Reason: reasonServiceNotFound, Message: fmt.Sprintf("Service %q doesn't exist. Create it, or name another in spec.traffic.service", name)}
	}
	unroutable := func(why string) *mesh.Conflict {
		return &mesh.Conflict{Reason: "ServiceNotRoutable", Message: fmt.Sprintf("Service %q %s", name, why)}
	}
	switch {
	case serverless.Platform(service) != "":
		return &mesh.Conflict{Reason: "ServiceManaged", Message: serverless.Objection("Service", service, "spec.traffic")}
	case standin.Context(service) != "":
		return unroutable("stands in for a subset of another Service. Name that one")
	case mesh.Unroutable(service) != "":
		return unroutable(mesh.Unroutable(service))
	}
	return nil
}

// needs returns what the routes match on, now or in the next release.
func (o *observation) needs(sc *v1alpha1.SchedulingContext) mesh.Needs {
	needs := mesh.Needs{Waypoint: o.ambient, Matches: o.ports.Several() || o.Units != nil || o.Releasing || len(o.Splits) > 0}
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
