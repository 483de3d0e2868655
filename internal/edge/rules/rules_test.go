package rules_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/edge/rules"
	"github.com/usc-scheduler/usc/internal/edge/wire"
	"github.com/usc-scheduler/usc/internal/resolve"
	"github.com/usc-scheduler/usc/internal/seeded"
)

var (
	values  = rapid.SampledFrom([]string{"a", "b", "7", "12", ""})
	labels  = rapid.MapOf(rapid.SampledFrom([]string{"topology.kubernetes.io/region", "example.com/region", "region", "env", "version"}), values)
	aliases = rapid.SampledFrom([]constraint.Aliases{nil, {"region": "example.com/region"}})

	constraints = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) v1alpha1.Constraint {
		value := v1alpha1.Text(values.Draw(t, "value"))
		c := rapid.SampledFrom([]v1alpha1.Constraint{
			{Operator: "In", Values: []v1alpha1.Text{value, "b"}}, {Operator: "NotIn", Values: []v1alpha1.Text{value}},
			{Operator: "Equal", Value: &value}, {Operator: "NotEqual", Value: &value}, {Operator: "Exists"}, {Operator: "DoesNotExist"},
			{Operator: "Gt", Value: &value}, {Operator: "Lt", Value: new(v1alpha1.Text("9"))}, {Operator: "MatchRegex", Values: []v1alpha1.Text{value, `\d`}},
		}).Draw(t, "constraint")
		c.Key = rapid.SampledFrom([]string{"region", "env", "biz-version"}).Draw(t, "key")
		c.Scope = rapid.SampledFrom([]v1alpha1.Scope{"", "", "Node", "Pod"}).Draw(t, "scope")
		c.Preference = rapid.SampledFrom([]int32{0, 0, 0, 40}).Draw(t, "preference")
		return c
	}), 0, 3)

	unitMaps = rapid.Custom(func(t *rapid.T) *v1alpha1.UnitMap {
		split := rapid.IntRange(0, 98).Draw(t, "split")
		routing := &v1alpha1.UnitRouting{
			Key: &v1alpha1.Key{}, DefaultUnit: rapid.SampledFrom([]string{"", "north"}).Draw(t, "default"),
			Units: []v1alpha1.RoutedUnit{
				{Name: "east", Location: v1alpha1.Location{Region: "a"}, Buckets: []string{fmt.Sprint("0-", split)}, Share: rapid.Int32Range(0, 2).Draw(t, "share")},
				{Name: "north", Location: v1alpha1.Location{Region: "b"}, Buckets: []string{fmt.Sprint(split+1, "-99")}, Keys: []string{"7"}, Share: 5},
			},
			Fence: rapid.SampledFrom([]*v1alpha1.Fence{nil, {Buckets: []string{"10-60"}}, {Keys: []string{"7"}, Keyless: true}}).Draw(t, "fence"),
		}
		return &v1alpha1.UnitMap{Status: v1alpha1.UnitMapStatus{Routing: routing}}
	})
)

// answers lists all that a site can be asked about one set of labels and one key.
func answers(resolved *resolve.Resolved, err error, labels map[string]string, key string) []string {
	if err != nil {
		return []string{err.Error()}
	}
	all := []string{fmt.Sprint(resolved.Refusal(labels) == nil, resolved.Constraints.Pod.FirstFailed(labels) == nil)}
	for _, rule := range resolved.Constraints.Preferred {
		all = append(all, fmt.Sprint(rule.Preference, rule.Matches(labels)))
	}
	return append(all, fmt.Sprint(resolved.Units.OfKey(key), resolved.Units.Fenced(key)))
}

func TestASiteAnswersAsTheCentreDoes(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		sc := &v1alpha1.SchedulingContext{Spec: v1alpha1.SchedulingContextSpec{
			Constraints: constraints.Draw(t, "own"), ComputeProfile: "pool", Traffic: &v1alpha1.Traffic{UnitMap: "map"},
		}}
		profile := &v1alpha1.ComputeProfile{Spec: v1alpha1.ComputeProfileSpec{Constraints: constraints.Draw(t, "profile")}}
		unitMap, aliases := unitMaps.Draw(t, "map"), aliases.Draw(t, "aliases")
		encoded, err := rules.Encode(sc, profile, unitMap, aliases)
		if err != nil {
			t.Fatal(err)
		}
		decoded, err := encoded.Decode()
		if err != nil {
			t.Fatal(err)
		}
		atCentre, centreErr := resolve.Context(sc, profile, unitMap, aliases)
		atSite, siteErr := rules.Resolve(decoded)
		for range 10 {
			labels, key := labels.Draw(t, "labels"), rapid.StringMatching(`[0-9x]{0,3}`).Draw(t, "key")
			if diff := cmp.Diff(answers(atCentre, centreErr, labels, key), answers(atSite, siteErr, labels, key)); diff != "" {
				t.Fatal(diff)
			}
		}
	})
}

func TestTheVersionDependsOnlyOnWhatASiteGets(t *testing.T) {
	version := func(meta metav1.ObjectMeta) uint64 {
		encoded, err := rules.Encode(&v1alpha1.SchedulingContext{ObjectMeta: meta}, nil, nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		return encoded.Version()
	}
	pay := version(metav1.ObjectMeta{Name: "pay", ResourceVersion: "1"})
	if pay != version(metav1.ObjectMeta{Name: "pay", ResourceVersion: "2"}) || pay == version(metav1.ObjectMeta{Name: "cart"}) {
		t.Error("the version must follow the name, and not the status")
	}
}

func TestAnOperatorFromANewerCentreMakesPodsWait(t *testing.T) {
	_, err := rules.Resolve(&wire.Context{Constraints: []*wire.Constraint{{Key: "env", Operator: "Near", Values: []string{"a"}}}})
	if err == nil || !strings.Contains(err.Error(), "unknown operator") {
		t.Errorf("got %v", err)
	}
}

func FuzzAnyBytesResolveOrAreRefused(f *testing.F) {
	for _, context := range []*wire.Context{
		{Constraints: []*wire.Constraint{{Key: "env", Operator: "MatchRegex", Values: []string{"a+"}}, {Key: "env", Operator: "Gt"}}},
		{UnitMap: &wire.UnitMap{KeyFormat: "Hex", DefaultUnit: "b", Units: []*wire.Unit{{Name: "a", Buckets: []string{"0-ff"}, Keys: []string{"k"}}}}},
		{UnitMap: &wire.UnitMap{Units: []*wire.Unit{{Buckets: []string{"5"}}}, Fence: &wire.Fence{Buckets: []string{"1"}}}},
	} {
		seed, _ := proto.Marshal(context)
		f.Add(seed, "42")
	}
	f.Fuzz(func(t *testing.T, encoded []byte, key string) {
		context, err := rules.Encoded(encoded).Decode()
		if err != nil {
			return
		}
		if resolved, err := rules.Resolve(context); err == nil {
			resolved.Refusal(map[string]string{"env": key})
			if table := resolved.Units; table != nil && table.OfKey(key) >= len(table.Units) {
				t.Error("a key belongs to a unit that doesn't exist")
			}
		}
	})
}
