package guard

import (
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
)

// confine rewrites a query so that each of its selectors matches only series with the given label and
// value, whatever else it asks for. Functions that read series without a selector are experimental, and don't parse.
func confine(query, label, value string) (string, error) {
	expression, err := parser.ParseExpr(query)
	if err != nil {
		return "", err
	}
	parser.Inspect(expression, func(node parser.Node, _ []parser.Node) error {
		if selector, ok := node.(*parser.VectorSelector); ok {
			selector.LabelMatchers = append(selector.LabelMatchers, labels.MustNewMatcher(labels.MatchEqual, label, value))
		}
		return nil
	})
	return expression.String(), nil
}
