package v1alpha1

import (
	"encoding/json"
	"errors"
	"math/big"
	"regexp"
	"testing"
	"unicode/utf8"
)

func FuzzAPercentageIsItsExactValueOrIsRefused(f *testing.F) {
	for _, seed := range []string{"5", "0.3%", "33.3 %", "100.0", "100.1", "0.05", "-0", "1e1", "NaN", "5,5", "5.00000000001"} {
		f.Add(seed)
	}
	decimal := regexp.MustCompile(`^([0-9]{1,3}(?:\.[0-9]{1,6})?) ?%?$`)
	f.Fuzz(func(t *testing.T, text string) {
		permille, err := Percent(text).Permille()
		if permille < 0 || permille > 1000 {
			t.Fatalf("%q is %d permille", text, permille)
		}
		if parts := decimal.FindStringSubmatch(text); parts != nil {
			exact, _ := new(big.Rat).SetString(parts[1])
			exact.Mul(exact, big.NewRat(10, 1))
			valid := exact.IsInt() && exact.Num().Int64() <= 1000
			if valid != (err == nil) || valid && exact.Num().Int64() != int64(permille) {
				t.Fatalf("%q is %s permille, and was read as %d, %v", text, exact, permille, err)
			}
		}
	})
}

func FuzzAnyStoredScalarDecodesAndSurvivesARewrite(f *testing.F) {
	for _, seed := range []string{`8`, `"8"`, `9007199254740993`, `0.10`, `null`, `[5]`, `{"a": 1}`, `"\ud83d\ude00"`, ` true `} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, stored string) {
		var first, second Text
		if !json.Valid([]byte(stored)) || !utf8.ValidString(stored) {
			return
		}
		readErr := json.Unmarshal([]byte(stored), &first)
		rewritten, writeErr := json.Marshal(first)
		if err := errors.Join(readErr, writeErr, json.Unmarshal(rewritten, &second)); err != nil || first != second {
			t.Fatalf("%s became %q, then %q: %v", stored, first, second, err)
		}
	})
}
