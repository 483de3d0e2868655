package routing

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/mesh"
	"github.com/usc-scheduler/usc/internal/mesh/istio"
	"github.com/usc-scheduler/usc/internal/plan"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// side is a context's state in one provider.
type side struct {
	mesh.State
	*mesh.Objects
	provider v1alpha1.Provider
	// conflict keeps callers from getting this side's routes. If yields, those make way for it.
	conflict *mesh.Conflict
	yields   bool
}

// sides is a context's state in every provider that is installed.
type sides struct {
	all []*side
	// target is the provider that the context asks for, or nil if that isn't installed.
	target *side
	// serving are the sides that have routes, with the target last. If none has, it is the target alone.
	serving []*side
	// istio is nil unless it is installed. Its rules hold the team's policy under any provider.
	istio *istio.State

	// service is the one that the objects route, or else the one in the spec.
	service string
	memory  plan.Memory
}

func (r *Reconciler) readSides(ctx context.Context, sc *v1alpha1.SchedulingContext, installed []v1alpha1.Provider) (*sides, error) {
	s := &sides{}
	for _, provider := range installed {
		state, err := r.Providers[provider].Read(ctx, mesh.OwnerOf(sc))
		if err != nil {
			return nil, err
		}
		read := &side{State: state, Objects: state.Written(), provider: provider}
		s.all = append(s.all, read)
		if state, ok := state.(*istio.State); ok {
			s.istio = state
		}
		if provider == sc.Provider() && sc.Spec.Traffic != nil {
			s.target = read
		} else if len(read.Routes) > 0 {
			s.serving = append(s.serving, read)
		}
	}
	if s.target == nil && sc.Spec.Traffic == nil && len(s.serving) > 0 {
		s.target = s.last() // A release drains where it runs.
	} else if s.target != nil && (len(s.target.Routes) > 0 || len(s.serving) == 0) {
		s.serving = append(s.serving, s.target)
	}

	for _, side := range s.serving {
		if side.Anchor != nil {
			s.service, s.memory = side.Recall()
		}
	}
	s.service = cmp.Or(s.service, s.standingInFor(), sc.ServiceName())
	return s, nil
}

// standingInFor returns the Service whose stand-ins have outlived its routes. They must go before
// another Service gets its own, or a late proxy would send the old one's calls to the new one's pods.
func (s *sides) standingInFor() string {
	for _, side := range s.all {
		for _, object := range side.Subsets {
			if service := object.GetAnnotations()[mesh.AnnotationService]; service != "" {
				return service
			}
		}
	}
	return ""
}

// last returns the side whose routes are written last.
func (s *sides) last() *side { return s.serving[len(s.serving)-1] }

// trace returns the trace of the routes' last write.
func (s *sides) trace() tracing.Parent {
	if anchor := s.last().Anchor; anchor != nil {
		return tracing.Of(anchor)
	}
	return ""
}

// switching reports whether a provider has routes that the context no longer asks for.
func (s *sides) switching() bool { return s.serving[0] != s.target }

func (s *sides) survey(ctx context.Context, service mesh.Service) error {
	for _, side := range s.all {
		if err := side.Survey(ctx, service); err != nil {
			return fmt.Errorf("reading others' routes: %w", err)
		}
		if s.istio != nil && side.Suffix != "" {
			side.Subsets = append(side.Subsets, s.istio.Copies(side.Suffix)...)
		}
	}
	return nil
}

// involved returns the sides that have the routes or are to get them.
func (s *sides) involved() []*side {
	if s.target == nil || s.last() == s.target {
		return s.serving
	}
	return append(slices.Clone(s.serving), s.target)
}

func (s *sides) useStandIns() bool {
	return slices.ContainsFunc(s.involved(), func(side *side) bool { return side.Suffix != "" })
}

// judge finds each involved side's conflict, and returns the worst hold of those that serve.
func (s *sides) judge(needs mesh.Needs, w mesh.Waits) (hold plan.Hold) {
	for _, side := range s.involved() {
		var rival, unrepeated *mesh.Conflict
		for _, other := range s.all {
			// A provider deals with the objects of its own API, but may have to yield to them too.
			if found := other.Rival(); found != nil && (other != side || side.Suffix != "") {
				rival, side.yields = cmp.Or(rival, found), side.yields || found.Supplants
			}
		}
		if s.istio != nil && side.Suffix != "" {
			unrepeated = s.istio.Unrepeated(side.Suffix)
		}
		own := side.Conflict(needs, w)
		if side.conflict = cmp.Or(rival, unrepeated, own); own != nil && own.Hold > side.conflict.Hold {
			side.conflict = own
		}
		if side.conflict != nil && slices.Contains(s.serving, side) {
			hold = max(hold, side.conflict.Hold)
		}
	}
	return hold
}

// declared returns a side's subsets by name. One whose endpoints aren't listed yet counts as new.
func (s *side) declared(w mesh.Waits) map[string]plan.Subset {
	declared := map[string]plan.Subset{}
	for _, subset := range s.Declared {
		declared[subset.Name] = subset
	}
	for _, subset := range s.Unlisted {
		subset.Since = w.Now
		declared[subset.Name] = subset
	}
	return declared
}

// applied returns the written plan. A subset is as old as it is on the serving side that got it last.
func (s *sides) applied(w mesh.Waits) plan.Applied {
	merged := s.serving[0].declared(w)
	for _, side := range s.serving[1:] {
		own := side.declared(w)
		for name, subset := range merged {
			if _, ok := own[name]; !ok {
				subset.Since = w.Now
				merged[name] = subset
			}
		}
		for name, subset := range own {
			if other, ok := merged[name]; !ok {
				subset.Since = w.Now
			} else if other.Since.After(subset.Since) {
				subset.Since = other.Since
			}
			merged[name] = subset
		}
	}
	return plan.Applied{Subsets: slices.Collect(maps.Values(merged)), Memory: s.memory}
}

// empty returns the stand-ins that have arrived and have no ready endpoint.
func (s *sides) empty(w mesh.Waits) (empty []plan.Subset) {
	for _, side := range s.serving {
		for _, subset := range side.Empty {
			if w.Passed(subset.Since) {
				empty = append(empty, subset)
			}
		}
	}
	return empty
}

// fits says what of a plan a serving side can't express.
func (s *sides) fits(next *plan.Plan) *plan.Limit {
	for _, side := range s.serving {
		if limit := side.fits(next); limit != nil {
			return limit
		}
	}
	return nil
}

func (s *side) fits(next *plan.Plan) *plan.Limit {
	limit := s.Fits(next)
	if limit != nil {
		limit.Message = fmt.Sprintf("the provider %s can't take the plan: %s", s.provider, limit.Message)
	}
	return limit
}

// build returns the next plan. Istio takes any, so its objects needn't carry what Fit falls back on.
func (s *sides) build(facts plan.Facts, w mesh.Waits) plan.Plan {
	if !s.useStandIns() {
		return plan.Build(facts, s.applied(w), w.Now)
	}
	return plan.Fit(facts, s.applied(w), w.Now, s.fits)
}

// changes returns the writes that give a side the plan's subsets, and if routed its routes.
func (s *sides) changes(side *side, next plan.Plan, routed bool, w mesh.Waits) *mesh.Changes {
	c, named := &mesh.Changes{}, next.Memory.Routed()
	since := map[string]plan.Subset{}
	for _, subset := range side.Declared {
		since[subset.Name] = subset
	}
	next.Subsets = slices.Clone(next.Subsets)
	for i := range next.Subsets {
		subset := &next.Subsets[i]
		own, declared := since[subset.Name]
		subset.Since, c.RoutesNeedSubsets = cmp.Or(own.Since, w.Now), c.RoutesNeedSubsets || !declared && named[subset.Name]
	}
	if s.istio != nil && side.Suffix != "" {
		s.istio.Repeat(c, side.Suffix)
	}
	if side.Declare(c, &next, w); routed {
		side.Route(c, &next, side.yields, w)
	}
	return c
}
