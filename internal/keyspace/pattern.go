package keyspace

import (
	"regexp"
	"slices"
	"strings"
)

// Istio allows 1,024 bytes for a regex. The rest is room for the names of two cookies and a
// second pattern as long as this one.
const maxLiteralsBytes = 360

// Pattern matches the well-formed keys whose bucket is among the ascending buckets.
func (s Space) Pattern(buckets []int) string {
	return s.caseless(s.anyPrefix() + s.twoDigits(buckets) + s.orOneDigit(buckets))
}

// Literals matches the given keys as plain text, in as few patterns as Istio's limit allows.
func (s Space) Literals(keys []string) []string {
	var patterns, batch []string
	size := 0
	for i, key := range keys {
		batch = append(batch, regexp.QuoteMeta(key))
		size += len(batch[len(batch)-1]) + 1
		if i == len(keys)-1 || size+len(regexp.QuoteMeta(keys[i+1])) > maxLiteralsBytes {
			patterns = append(patterns, s.caseless(strings.Join(batch, "|")))
			batch, size = nil, 0
		}
	}
	return patterns
}

func (s Space) caseless(pattern string) string {
	if s == Hex {
		return "(?i:" + pattern + ")"
	}
	return "(?:" + pattern + ")"
}

func (s Space) anyPrefix() string {
	if s == Hex {
		return "[-0-9a-f]*"
	}
	return "[0-9]*"
}

// twoDigits matches buckets written with both digits. High digits that take the same low ones share a branch.
func (s Space) twoDigits(buckets []int) string {
	lows := make([][]int, s)
	for _, bucket := range buckets {
		lows[bucket/int(s)] = append(lows[bucket/int(s)], bucket%int(s))
	}
	var branches []string
	for high := range lows {
		if lows[high] == nil {
			continue
		}
		highs := []int{high}
		for other := high + 1; other < len(lows); other++ {
			if slices.Equal(lows[other], lows[high]) {
				highs, lows[other] = append(highs, other), nil
			}
		}
		branches = append(branches, s.class(highs)+s.class(lows[high]))
	}
	return group(branches)
}

// orOneDigit adds the keys of a single digit, whose bucket has a leading zero.
func (s Space) orOneDigit(buckets []int) string {
	count, _ := slices.BinarySearch(buckets, int(s))
	if count == 0 {
		return ""
	}
	return "|" + s.class(buckets[:count])
}

// class matches one of the ascending digits.
func (s Space) class(digits []int) string {
	if len(digits) == 1 {
		return s.digit(digits[0])
	}
	// In ASCII, 9 and a aren't neighbours.
	letters, _ := slices.BinarySearch(digits, 10)
	var class strings.Builder
	for _, r := range append(runs(digits[:letters]), runs(digits[letters:])...) {
		class.WriteString(s.digit(r.low))
		if r.high > r.low+1 {
			class.WriteString("-")
		}
		if r.high > r.low {
			class.WriteString(s.digit(r.high))
		}
	}
	return "[" + class.String() + "]"
}

func group(branches []string) string {
	if len(branches) == 1 {
		return branches[0]
	}
	return "(?:" + strings.Join(branches, "|") + ")"
}
