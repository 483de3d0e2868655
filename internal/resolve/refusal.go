package resolve

import (
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/units"
)

// Refusal says why a node is outside a context's pool: it fails a rule, is in a drained unit, or else is in none.
type Refusal struct {
	rule    *constraint.Rule
	drained string
}

// Refusal returns nil for a node in the context's pool.
func (r *Resolved) Refusal(nodeLabels map[string]string) *Refusal {
	if rule := r.Constraints.Required.FirstFailed(nodeLabels); rule != nil {
		return &Refusal{rule: rule}
	}
	if r.Units == nil {
		return nil
	}
	switch unit := r.Units.OfNode(nodeLabels); {
	case unit == units.None:
		return &Refusal{}
	case r.Units.Units[unit].Share == 0:
		return &Refusal{drained: r.Units.Units[unit].Name}
	}
	return nil
}

// String follows a count of nodes in the pod's condition.
func (r *Refusal) String() string {
	switch {
	case r.rule != nil:
		return "node(s) failed the constraint (" + r.rule.String() + ")"
	case r.drained != "":
		return "node(s) were in the drained unit " + r.drained
	}
	return "node(s) were in no unit of the UnitMap"
}
