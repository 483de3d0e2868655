package nodeindex

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"pgregory.net/rapid"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/resolve"
	"github.com/usc-scheduler/usc/internal/seeded"
	"github.com/usc-scheduler/usc/internal/units"
)

var (
	keys       = rapid.SampledFrom([]string{"a", "b", corev1.LabelTopologyZone})
	nodeLabels = rapid.MapOf(keys, rapid.SampledFrom([]string{"", "1", "2", "x"}))
	rules      = rapid.Custom(func(t *rapid.T) v1alpha1.Constraint {
		c := v1alpha1.Constraint{
			Key:        keys.Draw(t, "key"),
			Operator:   rapid.SampledFrom([]v1alpha1.Operator{"In", "NotIn", "Equal", "NotEqual", "MatchRegex", "Exists", "DoesNotExist", "Gt", "Lt"}).Draw(t, "operator"),
			Preference: rapid.SampledFrom([]int32{0, 10, 30}).Draw(t, "preference"),
		}
		if c.Operator != v1alpha1.OperatorExists && c.Operator != v1alpha1.OperatorDoesNotExist {
			c.Value = new(rapid.SampledFrom([]v1alpha1.Text{"1", "2"}).Draw(t, "value"))
		}
		return c
	})
)

func TestPoolAgreesWithCheckingEachNode(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		nodes := rapid.SliceOfN(nodeLabels, 0, 80).Draw(t, "nodes")
		set, errs := constraint.Compile(rapid.SliceOfN(rules, 0, 4).Draw(t, "rules"), nil, field.NewPath("rules"))
		if len(errs) > 0 {
			t.Fatal(errs)
		}
		pool := New(nodes).Pool(&resolve.Resolved{Constraints: set})
		tiers := pool.Tiers(nil)
		for node, labels := range nodes {
			var want []int32
			if set.Required.FirstFailed(labels) == nil {
				want = []int32{preferenceOf(set.Preferred, labels)}
			}
			if got := preferencesOfTiersWith(tiers, node); !slices.Equal(got, want) || pool.Nodes.Test(uint(node)) != (want != nil) {
				t.Fatalf("node %v is in tiers %v, want %v", labels, got, want)
			}
		}
		if !slices.IsSortedFunc(tiers, func(a, b Tier) int { return int(b.Preference - a.Preference) }) {
			t.Fatalf("the most preferred tier isn't first: %v", tiers)
		}
	})
}

func preferenceOf(preferred constraint.Rules, labels map[string]string) (sum int32) {
	for _, rule := range preferred {
		if rule.Matches(labels) {
			sum += rule.Preference
		}
	}
	return sum
}

func preferencesOfTiersWith(tiers []Tier, node int) (preferences []int32) {
	for _, tier := range tiers {
		if slices.Contains(slices.Concat(tier.Zones...), node) {
			preferences = append(preferences, tier.Preference)
		}
	}
	return preferences
}

// apportion places pods one by one, each in the first tier, and returns each unit's count.
func apportion(shares []int32, pods int) []int {
	table, nodes := &units.Table{}, []map[string]string{{corev1.LabelTopologyRegion: "elsewhere"}}
	for i, share := range shares {
		table.Units = append(table.Units, units.Unit{Location: v1alpha1.Location{Region: fmt.Sprint(i)}, Share: share})
		nodes = append(nodes, map[string]string{corev1.LabelTopologyRegion: fmt.Sprint(i)})
	}
	pool := New(nodes).Pool(&resolve.Resolved{Units: table})
	placed, counts := map[v1alpha1.Location]int{{Region: "elsewhere"}: 7}, make([]int, len(shares))
	for range pods {
		unit := pool.Tiers(placed)[0].Unit
		placed[table.Units[unit].Location]++
		counts[unit]++
	}
	return counts
}

func TestUnitsTakeTurnsByShare(t *testing.T) {
	for _, c := range []struct {
		name   string
		shares []int32
		pods   int
		want   []int
	}{
		{"the larger share goes first", []int32{400_000, 600_000}, 1, []int{0, 1}},
		{"a standby unit gets one pod before any gets two", []int32{999_999, 1}, 2, []int{1, 1}},
		{"and no more", []int32{999_999, 1}, 50, []int{49, 1}},
		{"a drained unit gets none", []int32{0, 500_000, 500_000}, 4, []int{0, 2, 2}},
		{"exact shares are met exactly", []int32{500_000, 300_000, 200_000}, 20, []int{10, 6, 4}},
	} {
		if got := apportion(c.shares, c.pods); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}

func TestNoMoveOfOnePodLowersTheHighestLoad(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		shares := rapid.SliceOfN(rapid.Int32Range(1, units.WholeShare), 1, 6).Draw(t, "shares")
		counts := apportion(shares, rapid.IntRange(0, 200).Draw(t, "pods"))
		for from := range shares {
			for to := range shares {
				if (counts[from]-1)*int(shares[to]) > counts[to]*int(shares[from]) {
					t.Fatalf("unit %d needs a pod more than unit %d: %v", to, from, counts)
				}
			}
		}
	})
}
