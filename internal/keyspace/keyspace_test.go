package keyspace

import (
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/usc-scheduler/usc/internal/seeded"
)

var (
	anySpace = rapid.SampledFrom([]Space{Decimal, Hex})
	anyKeys  = rapid.SliceOfN(rapid.OneOf(
		rapid.StringMatching(`[0-9]{1,7}`), rapid.StringMatching(`0*[0-9a-fA-F]{1,6}`), rapid.StringMatching(`[0-9]{20,25}`),
		rapid.StringMatching(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-fA-F]{12}`), rapid.StringMatching(`[-0-9a-gé ]{0,6}`),
	), 200, 200)
)

func anyBuckets(t *rapid.T, space Space) []int {
	buckets := rapid.SliceOfNDistinct(rapid.IntRange(0, space.Buckets()-1), 1, space.Buckets(), rapid.ID).Draw(t, "buckets")
	if rapid.Bool().Draw(t, "a range") {
		low, high := slices.Min(buckets), slices.Max(buckets)
		buckets, _ = space.ParseRange(space.Name(low) + "-" + space.Name(high))
	}
	slices.Sort(buckets)
	return buckets
}

// whole compiles a pattern as proxies do, after checking that it leaves room within Istio's limit.
func whole(t rapid.TB, pattern string) *regexp.Regexp {
	if len(pattern) > 700 {
		t.Fatalf("%d bytes: %s", len(pattern), pattern)
	}
	return regexp.MustCompile("^(?:" + pattern + ")$")
}

func TestEachKeyHasOneHome(t *testing.T) {
	const malformed = -1
	for space, homes := range map[Space]map[string]int{
		Decimal: {"7": 7, "007": 7, "1234567": 67, "100": 0, "": malformed, "12a": malformed, "-5": malformed, "+5": malformed, "user-12": malformed, "1 2": malformed},
		Hex:     {"f": 0x0f, "AB": 0xab, "550e8400-e29b-41d4-a716-4466554400FE": 0xfe, "12-3": malformed, "0xff": malformed, "-": malformed},
	} {
		for key, want := range homes {
			if got, ok := space.Bucket(key); ok != (want != malformed) || ok && got != want {
				t.Errorf("%q in base %d: got %d, %t; want %d", key, space, got, ok, want)
			}
		}
	}
}

func TestBucketPatternsAgreeWithArithmetic(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		space := anySpace.Draw(t, "space")
		buckets := anyBuckets(t, space)
		pattern := whole(t, space.Pattern(buckets))
		for _, key := range anyKeys.Draw(t, "keys") {
			bucket, ok := space.Bucket(key)
			if number, isNumber := new(big.Int).SetString(strings.ReplaceAll(key, "-", ""), int(space)); ok {
				if !isNumber || number.Mod(number, big.NewInt(int64(space.Buckets()))).Int64() != int64(bucket) {
					t.Fatalf("%q isn't %d modulo the buckets", key, bucket)
				}
			}
			if want := ok && slices.Contains(buckets, bucket); pattern.MatchString(key) != want {
				t.Fatalf("%s on %q: want %t", pattern, key, want)
			}
		}
	})
}

func TestWindowPatternsAgreeWithArithmeticAndOnlyGrow(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		space, seed, besideUnits := anySpace.Draw(t, "space"), rapid.String().Draw(t, "seed"), rapid.Bool().Draw(t, "beside units")
		permille := rapid.Int32Range(1, 1000).Draw(t, "permille")
		window, larger := space.Window(seed, permille, besideUnits), space.Window(seed, rapid.Int32Range(permille, 1000).Draw(t, "larger"), besideUnits)
		var buckets []int
		if besideUnits && rapid.Bool().Draw(t, "one unit") {
			buckets = anyBuckets(t, space)
		}
		pattern := whole(t, window.Pattern(buckets))
		for _, key := range anyKeys.Draw(t, "keys") {
			bucket, _ := space.Bucket(key)
			if want := window.Contains(key) && (buckets == nil || slices.Contains(buckets, bucket)); pattern.MatchString(key) != want {
				t.Fatalf("%s on %q: want %t", pattern, key, want)
			}
			if window.Contains(key) && !larger.Contains(key) {
				t.Fatalf("%q left the window as it grew", key)
			}
		}
	})
}

func TestAWindowTakesItsShareOfEveryBucket(t *testing.T) {
	window, perBucket := Decimal.Window("release", 50, true), map[int]int{}
	for id := range 100_000 {
		if window.Contains(strconv.Itoa(id)) {
			perBucket[id%100]++
		}
	}
	for bucket := range 100 {
		if perBucket[bucket] != 50 {
			t.Errorf("bucket %d: %d of 1000 users, want 50", bucket, perBucket[bucket])
		}
	}
}

func TestReleasesStartWithDifferentUsers(t *testing.T) {
	first, second, shared := Decimal.Window("first", 50, false), Decimal.Window("second", 50, false), 0
	for id := range 1000 {
		if key := strconv.Itoa(id); first.Contains(key) && second.Contains(key) {
			shared++
		}
	}
	if shared > 25 {
		t.Errorf("%d of 50 users are in both", shared)
	}
}

func TestLiteralsStayText(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		keys := rapid.SliceOfN(rapid.StringMatching(`[a.*|()\\\[$]{1,128}`), 1, 20).Draw(t, "keys")
		var patterns []*regexp.Regexp
		for _, pattern := range Decimal.Literals(keys) {
			patterns = append(patterns, whole(t, pattern))
		}
		for _, key := range append(keys, "", "a", "aa", "b") {
			if slices.ContainsFunc(patterns, func(p *regexp.Regexp) bool { return p.MatchString(key) }) != slices.Contains(keys, key) {
				t.Fatalf("%v is wrong about %q", patterns, key)
			}
		}
	})
}
