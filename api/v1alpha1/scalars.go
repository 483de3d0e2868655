package v1alpha1

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Text is a string that may be written as a bare integer, as in `value: 8`.
// +kubebuilder:validation:XIntOrString
// +kubebuilder:validation:Type=""
type Text string

// UnmarshalJSON accepts a string or a number.
func (t *Text) UnmarshalJSON(data []byte) error { return unmarshalScalar(data, (*string)(t)) }

// Strings converts a list of Text.
func Strings(texts []Text) []string {
	out := make([]string, len(texts))
	for i, text := range texts {
		out[i] = string(text)
	}
	return out
}

// Percent is a percentage from 0 to 100 in steps of 0.1, written as 5, 0.5, "0.5" or 5%.
// Its fields are schemaless, as no OpenAPI type covers those forms; admission validates them.
type Percent string

// UnmarshalJSON accepts a string or a number.
func (p *Percent) UnmarshalJSON(data []byte) error { return unmarshalScalar(data, (*string)(p)) }

// Permille returns the value in tenths of a percent.
func (p Percent) Permille() (int32, error) {
	percent, err := parseFinite(strings.TrimSuffix(string(p), "%"))
	permille := math.Round(percent * 10)
	if err != nil || percent < 0 || percent > 100 || math.Abs(percent*10-permille) > 1e-9 {
		return 0, fmt.Errorf("%q is not a percentage from 0 to 100 in steps of 0.1", string(p))
	}
	return int32(permille), nil
}

// FormatPermille writes tenths of a percent as a percentage, such as 5% or 0.5%.
func FormatPermille[N int32 | float64](permille N) string {
	return strconv.FormatFloat(math.Round(float64(permille))/10, 'f', -1, 64) + "%"
}

// Rate is a share of calls, such as 1% or 0.25%. The sign is required, as 0.2 could mean 20% or 0.2%.
// +kubebuilder:validation:MaxLength=12
// +kubebuilder:validation:XValidation:rule="self.matches('^(100([.]0+)?|[0-9]{1,2}([.][0-9]+)?|[.][0-9]+) ?%$')",message="must be a percentage from 0% to 100% with its sign, such as 1% or 0.25%"
type Rate string

// Fraction returns the rate as a number from 0 to 1.
func (r Rate) Fraction() (float64, error) {
	percent, err := parseFinite(strings.TrimSuffix(string(r), "%"))
	return percent / 100, err
}

// Number is a decimal number, quoted or not. Its fields are schemaless; admission validates them.
type Number string

// UnmarshalJSON accepts a string or a number.
func (n *Number) UnmarshalJSON(data []byte) error { return unmarshalScalar(data, (*string)(n)) }

// Float returns the value.
func (n Number) Float() (float64, error) { return parseFinite(string(n)) }

// unmarshalScalar keeps whatever isn't a string as its JSON text, so that one bad stored value
// fails its own validation instead of every list of its kind.
func unmarshalScalar(data []byte, into *string) error {
	if data[0] == '"' || string(data) == "null" {
		return json.Unmarshal(data, into)
	}
	*into = string(data)
	return nil
}

func parseFinite(text string) (float64, error) {
	value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return 0, fmt.Errorf("%q is not a number", text)
	}
	return value, nil
}
