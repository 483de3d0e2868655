// Package nodeindex answers which nodes a context's pods may use, and in what order to try them.
package nodeindex

import (
	"github.com/bits-and-blooms/bitset"

	"github.com/usc-scheduler/usc/internal/constraint"
)

// Index holds the labels of a fixed list of nodes, which it knows by their positions. A rule runs
// once for each distinct value of its label, however many nodes have it. It isn't safe for concurrent use.
type Index struct {
	labels  []map[string]string
	columns map[string]*column
}

// column is one label across all nodes. It is built when a rule first reads that label.
type column struct {
	// values[0] stands for a missing label.
	values []string
	// codes holds each node's index into values.
	codes []int32
}

// New indexes the nodes that have these labels.
func New(labels []map[string]string) *Index {
	return &Index{labels: labels, columns: map[string]*column{}}
}

// Matching returns the nodes that satisfy every rule.
func (x *Index) Matching(rules ...*constraint.Rule) *bitset.BitSet {
	nodes := bitset.New(uint(len(x.labels))).SetAll()
	for _, rule := range rules {
		column := x.column(rule.Label)
		holds := make([]bool, len(column.values))
		for code, value := range column.values {
			holds[code] = rule.MatchesValue(value, code != 0)
		}
		for node, code := range column.codes {
			if !holds[code] {
				nodes.Clear(uint(node))
			}
		}
	}
	return nodes
}

func (x *Index) column(label string) *column {
	if built := x.columns[label]; built != nil {
		return built
	}
	c := &column{values: []string{""}, codes: make([]int32, len(x.labels))}
	known := map[string]int32{}
	for node, labels := range x.labels {
		value, present := labels[label]
		if present && known[value] == 0 {
			known[value] = int32(len(c.values))
			c.values = append(c.values, value)
		}
		if present {
			c.codes[node] = known[value]
		}
	}
	x.columns[label] = c
	return c
}
