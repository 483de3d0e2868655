package keyspace

import (
	"slices"
	"testing"
	"unicode/utf8"
)

func spaceOf(hex bool) Space {
	if hex {
		return Hex
	}
	return Decimal
}

func FuzzARangeHoldsTheKeysThatItsPatternMatches(f *testing.F) {
	f.Add(false, "00-59", "1234507")
	f.Add(false, " 7 - 100", "7")
	f.Add(true, "0A-ff", "550e8400-e29b-41d4-a716-4466554400FE")
	f.Add(true, "3", "12-3")
	f.Fuzz(func(t *testing.T, hex bool, text, key string) {
		space := spaceOf(hex)
		buckets, err := space.ParseRange(text)
		if err != nil {
			return
		}
		written := space.Ranges(buckets)
		if again, err := space.ParseRange(written[0]); err != nil || len(written) != 1 || !slices.Equal(again, buckets) {
			t.Fatalf("%q was written as %v, and read as %v, %v", text, written, again, err)
		}
		bucket, ok := space.Bucket(key)
		if want := ok && slices.Contains(buckets, bucket); whole(t, space.Pattern(buckets)).MatchString(key) != want {
			t.Fatalf("the pattern of %q on %q: want %t", text, key, want)
		}
	})
}

func FuzzAWindowHoldsTheKeysThatItsPatternMatches(f *testing.F) {
	f.Add(false, true, "release", uint16(500), "1234567")
	f.Add(true, false, "", uint16(999), "a-Bc0")
	f.Fuzz(func(t *testing.T, hex, besideUnits bool, seed string, size uint16, key string) {
		window := spaceOf(hex).Window(seed, 1+int32(size%1000), besideUnits)
		if whole(t, window.Pattern(nil)).MatchString(key) != window.Contains(key) {
			t.Fatalf("%s on %q: want %t", window.Pattern(nil), key, window.Contains(key))
		}
	})
}

func FuzzAListedKeyMatchesOnlyItself(f *testing.F) {
	f.Add(false, "a.*", "abc")
	f.Add(false, `x)|(?:.*`, "y")
	f.Add(true, `\QVip`, `\qvIP`)
	f.Fuzz(func(t *testing.T, hex bool, listed, key string) {
		// Only an allow list has keys beyond ASCII, and only a hex key ignores case.
		if len(listed) > 128 || !utf8.ValidString(listed+" "+key) || hex && utf8.RuneCountInString(listed+key) != len(listed+key) {
			return
		}
		space := spaceOf(hex)
		pattern := whole(t, space.Literals([]string{listed})[0])
		if !pattern.MatchString(listed) || pattern.MatchString(key) != (space.Fold(key) == space.Fold(listed)) {
			t.Fatalf("%s is wrong about %q or %q", pattern, listed, key)
		}
	})
}
