package v1alpha1

import (
	"encoding/json"
	"testing"
)

func TestWeightsAreReadAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]int32{`5`: 50, `"5"`: 50, `"5%"`: 50, `"5 %"`: 50, `0.1`: 1, `"0.3%"`: 3, `0`: 0, `100`: 1000, `33.3`: 333} {
		var weight Percent
		if err := json.Unmarshal([]byte(text), &weight); err != nil {
			t.Fatal(err)
		}
		if got, err := weight.Permille(); got != want || err != nil {
			t.Errorf("%s: got %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestABadWeightStillDecodesAndFailsOnItsOwn(t *testing.T) {
	for _, text := range []string{`101`, `-1`, `0.05`, `"five"`, `"NaN"`, `true`, `[5]`, `{"a": 1}`, `null`, `"5,5"`} {
		var weight Percent
		if err := json.Unmarshal([]byte(text), &weight); err != nil {
			t.Fatalf("%s would break every list of its kind: %v", text, err)
		}
		if got, err := weight.Permille(); err == nil {
			t.Errorf("%s: got %d, want an error", text, got)
		}
	}
}

func TestLargeIntegerKeysKeepEveryDigit(t *testing.T) {
	var key Text
	if err := json.Unmarshal([]byte(`9007199254740993`), &key); err != nil || key != "9007199254740993" {
		t.Errorf("got %q, %v", key, err)
	}
}
