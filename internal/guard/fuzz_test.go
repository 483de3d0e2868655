package guard

import (
	"slices"
	"testing"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
)

// Prometheus runs the text and not the tree, so the text is read again.
func FuzzAConfinedQueryIsTheSameQueryOnOneNamespace(f *testing.F) {
	for _, seed := range []string{
		`up{namespace="bank"}`, `{__name__=~".+"} # all`, `sum by (a) (rate(b[1m] offset 5m)) / on () group_left (c) -d @ start()`,
		`topk(scalar(a), max_over_time((b)[5m:1m]))`, `label_replace({"a.b", "c\"d"="}"}, "x", "\") or up #", "y", "z")`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, query string) {
		confined, err := confine(query, "namespace", "shop")
		if err != nil {
			return
		}
		again, err := parser.ParseExpr(confined)
		if err != nil {
			t.Fatalf("%q became %q: %v", query, confined, err)
		}
		parser.Inspect(again, func(node parser.Node, _ []parser.Node) error {
			if selector, ok := node.(*parser.VectorSelector); ok {
				at := slices.IndexFunc(selector.LabelMatchers, func(m *labels.Matcher) bool { return m.String() == `namespace="shop"` })
				if at < 0 {
					t.Fatalf("%q became %q, where %s sees every namespace", query, confined, selector)
				}
				selector.LabelMatchers = slices.Delete(selector.LabelMatchers, at, at+1)
			}
			return nil
		})
		if original, _ := parser.ParseExpr(query); again.String() != original.String() {
			t.Fatalf("%q became %q", query, confined)
		}
	})
}
