package units

import (
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

func FuzzAValidMapRoutesTheSameOnceItIsStored(f *testing.F) {
	f.Add(false, "00-59", "60-99", "vip", "1234567")
	f.Add(true, "0-7F", "80 - ff", "VIP", "vip")
	f.Add(false, "00-59", "59-99", "a;b", "")
	f.Fuzz(func(t *testing.T, hex bool, east, north, listed, key string) {
		unitMap := parse(t, china)
		if hex {
			unitMap.Spec.Key.Format = v1alpha1.KeyFormatHex
		}
		first, second := &unitMap.Spec.Units[0], &unitMap.Spec.Units[1]
		first.Buckets[0], second.Buckets[0], second.Keys[0] = v1alpha1.Text(east), v1alpha1.Text(north), v1alpha1.Text(listed)
		if len(Validate(&unitMap.Spec)) > 0 {
			return
		}
		table, err := InForce(unitMap)
		if err != nil {
			t.Fatal(err)
		}
		text, writeErr := json.Marshal(table.Routing())
		readErr := json.Unmarshal(text, &unitMap.Status.Routing)
		stored, err := InForce(unitMap)
		if err := errors.Join(writeErr, readErr, err); err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(stored.Owners, table.Owners) || stored.OfKey(key) != table.OfKey(key) || stored.OfKey(listed) != 1 {
			t.Fatalf("%s routes %q or %q otherwise than its spec", text, key, listed)
		}
	})
}
