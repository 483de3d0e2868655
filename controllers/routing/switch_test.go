package routing

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/mesh"
	"github.com/usc-scheduler/usc/internal/plan"
)

const delay = 12 * time.Second

var start = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

// settled is a provider that takes any plan and already has it.
type settled struct{ mesh.State }

func (settled) Fits(*plan.Plan) *plan.Limit                       { return nil }
func (settled) Declare(*mesh.Changes, *plan.Plan, mesh.Waits)     {}
func (settled) Route(*mesh.Changes, *plan.Plan, bool, mesh.Waits) {}

func bothServing(from, to v1alpha1.Provider) *sides {
	s := &sides{memory: plan.Memory{Switch: plan.Switch{To: to, Since: start}}}
	for _, provider := range []v1alpha1.Provider{from, to} {
		s.target = &side{State: settled{}, Objects: &mesh.Objects{Routes: []client.Object{&corev1.Service{}}}, provider: provider}
		s.all, s.serving = append(s.all, s.target), append(s.serving, s.target)
	}
	return s
}

func (s *sides) deletesOldRoutes(after time.Duration) bool {
	next := &plan.Plan{}
	step := s.advance(next, &observation{}, mesh.At(start.Add(after), delay))
	s.memory = next.Memory
	return len(step.retirements.Deletes) > 0
}

func TestOldRoutesStayWhileTheNewOnesHaveAConflict(t *testing.T) {
	const istio, gateway = v1alpha1.ProviderIstio, v1alpha1.ProviderGatewayAPI
	for _, c := range []struct {
		from, to      v1alpha1.Provider
		old, conflict string
		deletes       bool
	}{
		{istio, gateway, "HiddenByDestinationRule", "PolicyNotRepeated", false},
		{istio, gateway, "BypassedByVirtualService", "BypassedByVirtualService", false},
		{gateway, istio, "PolicyNotRepeated", "HiddenByDestinationRule", false},
		{gateway, istio, "BypassedByVirtualService", "BypassedByVirtualService", true},
	} {
		s := bothServing(c.from, c.to)
		s.serving[0].conflict, s.target.conflict = &mesh.Conflict{Reason: c.old, Hold: plan.NothingNew}, &mesh.Conflict{Reason: c.conflict, Hold: plan.NothingNew}
		if s.deletesOldRoutes(time.Hour) != c.deletes {
			t.Errorf("want %+v", c)
		}
	}
}

func TestRoutesThatMadeWayGetAWholeDelayBeforeTheOldOnesGo(t *testing.T) {
	s := bothServing(v1alpha1.ProviderIstio, v1alpha1.ProviderGatewayAPI)
	s.target.conflict = &mesh.Conflict{Reason: "BypassedByVirtualService", Supplants: true}
	early := s.deletesOldRoutes(time.Second)
	s.target.conflict = nil
	if early || s.deletesOldRoutes(time.Hour) || s.deletesOldRoutes(time.Hour+delay-time.Millisecond) {
		t.Error("the old routes went before the new ones were back in every proxy")
	}
	if !s.deletesOldRoutes(time.Hour + delay) {
		t.Error("the old routes stayed")
	}
}
