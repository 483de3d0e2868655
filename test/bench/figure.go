package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"text/tabwriter"
	"time"
)

// Figure is one result. Without a target it is only reported.
type Figure struct {
	Key    string
	Value  float64
	Target *Target
}

// Target bounds a figure.
type Target struct {
	bound float64
	floor bool
}

// AtMost is a target that a lower figure meets.
func AtMost(bound float64) *Target { return &Target{bound: bound} }

// AtLeast is a target that a higher figure meets.
func AtLeast(bound float64) *Target { return &Target{bound: bound, floor: true} }

func (t *Target) describe(value float64) string {
	if t == nil {
		return "\t"
	}
	sign, met := "≤", value <= t.bound
	if t.floor {
		sign, met = "≥", value >= t.bound
	}
	verdict := "MISSED"
	if met {
		verdict = "met"
	}
	return fmt.Sprintf("%s %g\t%s", sign, t.bound, verdict)
}

// Percentile returns the nearest-rank percentile of samples. 50 is the median.
func Percentile[V cmp.Ordered](samples []V, percent float64) V {
	rank := int(math.Ceil(percent / 100 * float64(len(samples))))
	return slices.Sorted(slices.Values(samples))[max(rank, 1)-1]
}

// Milliseconds keeps a duration's fraction.
func Milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func printFigures(w io.Writer, figures []Figure) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "KEY\tMEASURED\tTARGET\t")
	for _, figure := range figures {
		measured := strconv.FormatFloat(math.Round(figure.Value*1000)/1000, 'f', -1, 64)
		fmt.Fprintf(table, "%s\t%s\t%s\n", figure.Key, measured, figure.Target.describe(figure.Value))
	}
	return table.Flush()
}

func saveFigures(name string, figures []Figure) error {
	flat := map[string]float64{}
	for _, figure := range figures {
		flat[figure.Key] = figure.Value
	}
	content, err := json.MarshalIndent(flat, "", "  ")
	if err != nil {
		return err
	}
	dir := filepath.Join(".sandbox", "bench")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, name+".json"), append(content, '\n'), 0o600)
}
