package preview

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/units"
)

// Move is the users who go from one unit to another.
type Move struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Permille is their share of all users, if keys are spread evenly.
	Permille int32    `json:"permille"`
	Buckets  []string `json:"buckets,omitempty"`
	Keys     []string `json:"keys,omitempty"`
	Keyless  bool     `json:"keyless,omitempty"`

	buckets []int
}

// Moves is what a change of a UnitMap does to its users.
type Moves struct {
	Moves []Move `json:"moves,omitempty"`
	// Short lists the services that lack capacity in a receiving unit.
	Short []v1alpha1.Receiver `json:"short,omitempty"`
	// Waits says why the users wouldn't move yet.
	Waits string `json:"waits,omitempty"`
}

// MovesOf compares a map's spec with the assignment in force. Contexts may include those of other maps.
func MovesOf(unitMap *v1alpha1.UnitMap, contexts []v1alpha1.SchedulingContext, now time.Time) (result Moves) {
	from, fromErr := units.InForce(unitMap)
	to, toErr := units.Wanted(unitMap)
	if fromErr != nil || toErr != nil || from.Key != nil && (to.Key == nil || from.Space != to.Space) {
		return result // Admission lets that pass only for a map without users.
	}
	result.Moves = between(from, to)

	var facts units.Facts
	for i := range contexts {
		if sc := &contexts[i]; sc.UnitMapName() == unitMap.Name && sc.Status.Traffic != nil && sc.Status.Traffic.UnitRevision != 0 {
			facts.Services = append(facts.Services, units.Service{Context: sc.Namespace + "/" + sc.Name, Revision: sc.Status.Traffic.UnitRevision, Units: sc.Status.Traffic.Units})
		}
	}
	step := units.Advance(unitMap, facts, now)
	result.Short = slices.DeleteFunc(step.Status.Receivers, func(r v1alpha1.Receiver) bool { return r.Sufficient })
	if step.Ready.Status == metav1.ConditionFalse && step.Ready.Reason == "ReceiverNotReady" {
		result.Waits = step.Ready.Message
	}
	return result
}

func between(from, to *units.Table) (moves []Move) {
	move := func(source, receiver int) *Move {
		way := Move{From: from.Units[source].Name, To: "the units of their keys"}
		if receiver != units.None {
			way.To = to.Units[receiver].Name
		}
		at := slices.IndexFunc(moves, func(m Move) bool { return m.From == way.From && m.To == way.To })
		if at < 0 {
			at, moves = len(moves), append(moves, way)
		}
		return &moves[at]
	}
	users := units.Moving(from, to)
	for _, bucket := range users.Buckets {
		m := move(from.Owners[bucket], to.Owners[bucket])
		m.buckets = append(m.buckets, bucket)
	}
	for _, key := range users.Keys {
		m := move(from.OfKey(key), to.OfKey(key))
		m.Keys = append(m.Keys, key)
	}
	if users.Keyless && from.Key == nil && to.Key != nil {
		move(from.Default, units.None).Keyless = true
	} else if users.Keyless {
		move(from.Default, to.Default).Keyless = true
	}
	for i, m := range moves {
		moves[i].Buckets, moves[i].Permille = from.Space.Ranges(m.buckets), int32(len(m.buckets)*1000/from.Space.Buckets())
	}
	return moves
}
