package monitor

import (
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// family is a gauge whose first labels are a context's namespace and name.
type family struct {
	desc   *prometheus.Desc
	labels []string
}

func describe(name, help string, labels ...string) family {
	labels = append([]string{"namespace", "context"}, labels...)
	return family{prometheus.NewDesc(name, help, labels, nil), labels}
}

// series writes the metrics of one context.
type series struct {
	sc  *v1alpha1.SchedulingContext
	out chan<- prometheus.Metric
	// pairs holds each label of a scrape once. A scrape is in memory whole, and a constant metric's own labels are most of it.
	pairs map[[2]string]*dto.LabelPair
}

func (c series) gauge(f family, value float64, labels ...string) {
	g := gauge{desc: f.desc, value: value, labels: make([]*dto.LabelPair, len(f.labels))}
	for i, text := range append([]string{c.sc.Namespace, c.sc.Name}, labels...) {
		key := [2]string{f.labels[i], text}
		if c.pairs[key] == nil {
			c.pairs[key] = &dto.LabelPair{Name: &f.labels[i], Value: new(text)}
		}
		g.labels[i] = c.pairs[key]
	}
	slices.SortFunc(g.labels, func(a, b *dto.LabelPair) int { return strings.Compare(a.GetName(), b.GetName()) })
	c.out <- g
}

type gauge struct {
	desc   *prometheus.Desc
	labels []*dto.LabelPair
	value  float64
}

func (g gauge) Desc() *prometheus.Desc { return g.desc }

func (g gauge) Write(out *dto.Metric) error {
	out.Label, out.Gauge = g.labels, &dto.Gauge{Value: new(g.value)}
	return nil
}
