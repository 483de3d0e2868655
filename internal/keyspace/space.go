// Package keyspace sorts users' keys into buckets, both by arithmetic and as RE2 patterns that a
// proxy can match.
package keyspace

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// Space is the set of keys of one format. Its value is the base of their digits.
type Space int

// The key spaces.
const (
	Decimal Space = 10
	Hex     Space = 16
)

const bucketDigits = 2

// Of returns the space of a format.
func Of(format v1alpha1.KeyFormat) Space {
	if format == v1alpha1.KeyFormatHex {
		return Hex
	}
	return Decimal
}

// Canonical returns key with its format filled in and its header in lower case, or nil for nil.
func Canonical(key *v1alpha1.Key) *v1alpha1.Key {
	if key == nil {
		return nil
	}
	return &v1alpha1.Key{Source: CanonicalSource(key.Source), Format: cmp.Or(key.Format, v1alpha1.KeyFormatDecimal)}
}

// CanonicalSource returns source with its header in lower case.
func CanonicalSource(source v1alpha1.Source) v1alpha1.Source {
	return v1alpha1.Source{Header: strings.ToLower(source.Header), Cookie: source.Cookie}
}

// Fold returns the spelling by which keys are compared: hex keys ignore case.
func (s Space) Fold(key string) string {
	if s == Hex {
		return strings.ToLower(key)
	}
	return key
}

// Buckets returns the number of buckets.
func (s Space) Buckets() int { return int(s * s) }

// Bucket returns the value of a key's last two digits, or false if the key is malformed.
func (s Space) Bucket(key string) (int, bool) {
	digits, ok := s.lastDigits(key, bucketDigits)
	return digits[1]*int(s) + digits[0], ok
}

// lastDigits returns a key's last n digits, the last one first. A short key has leading zeros.
func (s Space) lastDigits(key string, n int) ([]int, bool) {
	digits := make([]int, n)
	for place := range len(key) {
		char := key[len(key)-1-place]
		if char == '-' && s == Hex && place >= n {
			continue
		}
		digit, err := strconv.ParseUint(string(rune(char)), int(s), 8)
		if err != nil {
			return digits, false
		}
		if place < n {
			digits[place] = int(digit)
		}
	}
	return digits, key != ""
}

// ParseRange returns the buckets of a range such as "00-59", or of a single bucket.
func (s Space) ParseRange(text string) ([]int, error) {
	lowText, highText, isRange := strings.Cut(text, "-")
	if !isRange {
		highText = lowText
	}
	low, lowErr := strconv.ParseUint(strings.TrimSpace(lowText), int(s), 8)
	high, highErr := strconv.ParseUint(strings.TrimSpace(highText), int(s), 8)
	if lowErr != nil || highErr != nil || low > high || int(high) >= s.Buckets() {
		return nil, fmt.Errorf("must be a bucket or a rising range of buckets within 00-%s", s.Name(s.Buckets()-1))
	}
	buckets := make([]int, 0, high-low+1)
	for bucket := low; bucket <= high; bucket++ {
		buckets = append(buckets, int(bucket))
	}
	return buckets, nil
}

// Ranges writes ascending buckets as the fewest ranges.
func (s Space) Ranges(buckets []int) []string {
	var ranges []string
	for _, r := range runs(buckets) {
		if r.low == r.high {
			ranges = append(ranges, s.Name(r.low))
		} else {
			ranges = append(ranges, s.Name(r.low)+"-"+s.Name(r.high))
		}
	}
	return ranges
}

// Name writes a bucket as two digits.
func (s Space) Name(bucket int) string {
	return s.digit(bucket/int(s)) + s.digit(bucket%int(s))
}

func (s Space) digit(value int) string { return strconv.FormatInt(int64(value), int(s)) }

type run struct{ low, high int }

func runs(ascending []int) []run {
	var out []run
	for _, value := range ascending {
		if last := len(out) - 1; last >= 0 && out[last].high == value-1 {
			out[last].high = value
		} else {
			out = append(out, run{value, value})
		}
	}
	return out
}
