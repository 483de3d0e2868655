package scrape

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/usc-scheduler/usc/internal/verdict"
)

// maxCount is the highest whole number that a float64 holds exactly.
const maxCount = 1 << 53

type labels []*dto.LabelPair

func (l labels) get(name string) string {
	for _, pair := range l {
		if pair.GetName() == name {
			return pair.GetValue()
		}
	}
	return ""
}

type sample struct {
	labels labels
	value  float64
}

func (s *Source) parse(body io.Reader, durations bool) (verdict.Totals, error) {
	names := []string{s.counter}
	if durations {
		names = append(names, s.histogram+"_bucket", s.histogram+"_sum")
	}
	samples, err := s.samples(body, names)
	if err != nil {
		return verdict.Totals{}, err
	}
	var totals verdict.Totals
	for _, sample := range samples[s.counter] {
		failed, err := s.failed(sample.labels)
		if err != nil {
			return verdict.Totals{}, err
		}
		if totals.Calls += int64(sample.value); totals.Calls > maxCount {
			return verdict.Totals{}, fmt.Errorf("%s adds up to more than any counter can", s.counter)
		}
		if failed {
			totals.Errors += int64(sample.value)
		}
		if failed && s.unretried(sample.labels) {
			totals.Unretried += int64(sample.value)
		}
	}
	if durations {
		totals.Durations, err = s.durations(samples[s.histogram+"_bucket"], samples[s.histogram+"_sum"])
	}
	return totals, err
}

// samples parses only the lines with the given names. Without their TYPE lines, all come out untyped.
func (s *Source) samples(body io.Reader, names []string) (map[string][]sample, error) {
	var wanted bytes.Buffer
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxBody+1)
	for lines.Scan() {
		line := bytes.TrimLeft(lines.Bytes(), " \t")
		if end := bytes.IndexAny(line, "{ \t"); end > 0 && slices.Contains(names, string(line[:end])) {
			wanted.Write(line)
			wanted.WriteByte('\n')
		}
	}
	if err := lines.Err(); err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(&wanted)
	if err != nil {
		return nil, err
	}
	samples := map[string][]sample{}
	for name, family := range families {
		for _, metric := range family.GetMetric() {
			value := metric.GetUntyped().GetValue()
			if math.IsNaN(value) || value < 0 || value > maxCount {
				return nil, fmt.Errorf("%s is %g, which no counter can be", name, value)
			}
			if s.counts(metric.GetLabel()) {
				samples[name] = append(samples[name], sample{metric.GetLabel(), value})
			}
		}
	}
	return samples, nil
}

func (s *Source) durations(buckets, sums []sample) (*verdict.Durations, error) {
	var d verdict.Durations
	for _, sum := range sums {
		d.Sum += sum.value * s.toMilliseconds
	}
	upTo := map[float64]float64{}
	for _, bucket := range buckets {
		bound, err := strconv.ParseFloat(bucket.labels.get("le"), 64)
		if err != nil || !(math.Abs(bound) <= maxCount || math.IsInf(bound, 1)) {
			return nil, fmt.Errorf("a bucket of %s has no bound", s.histogram)
		}
		upTo[bound*s.toMilliseconds] += bucket.value
	}
	lower := 0.0
	for _, upper := range slices.Sorted(maps.Keys(upTo)) {
		calls, middle := upTo[upper]-d.Count, (lower+upper)/2
		if math.IsInf(upper, 1) {
			middle = 2 * lower
		}
		d.Count, d.Middles, d.Squares = upTo[upper], d.Middles+calls*middle, d.Squares+calls*middle*middle
		lower = upper
	}
	return &d, nil
}
