package units

import (
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

const china = `
key: {header: X-User-ID}
defaultUnit: east
units:
  - {name: east, region: shanghai, buckets: ["00-59"], keys: [vip], failoverTo: north}
  - {name: north, region: beijing, buckets: ["60-99"], keys: [1001], failoverTo: east}
`

func parse(t *testing.T, text string, edits ...string) *v1alpha1.UnitMap {
	t.Helper()
	unitMap := &v1alpha1.UnitMap{}
	if err := yaml.UnmarshalStrict([]byte(strings.NewReplacer(edits...).Replace(text)), &unitMap.Spec); err != nil {
		t.Fatal(err)
	}
	return unitMap
}

func homesOf(t *testing.T, unitMap *v1alpha1.UnitMap, keys ...string) string {
	t.Helper()
	table, err := InForce(unitMap)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, key := range keys {
		names = append(names, table.Units[table.OfKey(key)].Name)
	}
	return strings.Join(names, " ")
}

func TestKeysFindTheirUnit(t *testing.T) {
	got := homesOf(t, parse(t, china), "59", "60", "7", "123460", "1001", "2001", "vip", "", "x60")
	if want := "east north east north north east east east east"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestADrainMovesWholeBucketsHighestFirst(t *testing.T) {
	for percent, want := range map[string]string{
		"1":   "east east east north east east",
		"50":  "east east north north east east",
		"99":  "north north north north east east",
		"100": "north north north north north north",
	} {
		if got := homesOf(t, parse(t, china, "failoverTo: north", "failoverTo: north, drainPercent: "+percent), "00", "29", "30", "59", "vip", ""); got != want {
			t.Errorf("at %s%%: got %s, want %s", percent, got, want)
		}
	}
}

func TestSharesFollowTraffic(t *testing.T) {
	for name, test := range map[string]struct {
		unitMap *v1alpha1.UnitMap
		want    []int32
	}{
		"buckets":       {parse(t, china), []int32{600_000, 400_000}},
		"half drained":  {parse(t, china, "failoverTo: north", "failoverTo: north, drainPercent: 50"), []int32{300_000, 700_000}},
		"fully drained": {parse(t, china, "failoverTo: north", "failoverTo: north, drainPercent: 100"), []int32{0, 1_000_000}},
		"standby":       {parse(t, china, "00-59", "00-99", `"60-99"`, ""), []int32{1_000_000, 1}},
		"weights":       {parse(t, "units: [{name: a, zone: a, weight: 3}, {name: b, zone: b, weight: 1}]"), []int32{750_000, 250_000}},
	} {
		table, err := InForce(test.unitMap)
		if err != nil {
			t.Fatal(err)
		}
		if got := []int32{table.Units[0].Share, table.Units[1].Share}; !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestBadMapsNameTheirFieldAndCause(t *testing.T) {
	for want, edits := range map[string][]string{
		`spec.units[1].buckets[0]: Invalid value: "55-99": overlaps unit "east" at bucket 55`: {"60-99", "55-99"},
		`spec.units: Required value: no unit owns the buckets 60-64`:                          {"60-99", "65-99"},
		`no unit owns the buckets 5a-5f, 9a-ff`:                                               {"X-User-ID", "id, format: Hex"},
		`"60-100": must be a bucket or a rising range of buckets within 00-99`:                {"60-99", "60-100"},
		`"99-60": must be a bucket or a rising range`:                                         {"60-99", "99-60"},
		`spec.units[1].keys[0]: Invalid value: "vip": unit "east" lists this key too`:         {"1001", "vip"},
		`no quote, comma or semicolon`:                                                        {"1001", `"a;b"`},
		`spec.defaultUnit: Invalid value: "west": no unit has this name`:                      {"defaultUnit: east", "defaultUnit: west"},
		`spec.units[0].failoverTo: Invalid value: "east": must name another unit`:             {"failoverTo: north", "failoverTo: east"},
		`spec.units[0].failoverTo: Required value`:                                            {"failoverTo: north", "drainPercent: 5"},
		`its users would go to "north", which is being drained itself`:                        {"failoverTo:", "drainPercent: 10, failoverTo:"},
		`every unit is fully drained`:                                                         {"failoverTo:", "drainPercent: 100, failoverTo:"},
		`a node could be in both this unit and "east"`:                                        {"region: beijing", "zone: a"},
		`spec.units[1].weight: Forbidden: give a weight to every unit or to none`:             {"region: shanghai", "region: shanghai, weight: 1"},
		`buckets and keys need spec.key`:                                                      {"key: {header: X-User-ID}", ""},
	} {
		if errs := Validate(&parse(t, china, edits...).Spec); len(errs) == 0 || !strings.Contains(errs.ToAggregate().Error(), want) {
			t.Errorf("want %q, got %v", want, errs)
		}
	}
}
