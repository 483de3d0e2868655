package constraint

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// Limits on all of a context's constraints together. Each pod carries the values, and each step may
// run for every character of every node's label.
const (
	maxValueBytes = 64 << 10
	maxSteps      = 2000
	// wideClassSteps is charged once for a class such as [^-] or \D, which takes milliseconds to compile.
	wideClassSteps = 50
)

// beyondASCII finds what no label can match, and what takes long even to parse.
var beyondASCII = regexp.MustCompile(`[^\x00-\x7f]|\\[pP]|\\x\{`)

// Cost returns about how many instructions the patterns compile to, without compiling them. It stops at the
// first constraint that is past the limits. Compile doesn't apply those, so that what is stored keeps working.
func Cost(constraints []v1alpha1.Constraint, path *field.Path) (steps int, _ *field.Error) {
	var valueBytes, patternBytes int
	for i, c := range constraints {
		values, valuesPath := valuesOf(c, path.Index(i))
		for _, value := range values {
			if valueBytes += len(value); valueBytes > maxValueBytes {
				return steps, field.Forbidden(valuesPath, fmt.Sprintf("a context's constraints may have %d bytes of values in all", maxValueBytes))
			}
			if c.Operator != v1alpha1.OperatorMatchRegex {
				continue
			}
			if patternBytes += len(value); patternBytes > maxPatternBytes {
				return steps, field.Forbidden(valuesPath, fmt.Sprintf("a context's constraints may have %d bytes of patterns in all", maxPatternBytes))
			}
			if beyondASCII.MatchString(value) {
				return steps, field.Invalid(valuesPath, value, `labels hold only ASCII, so a pattern may have no other character, nor \p or \x{`)
			}
			if parsed, err := syntax.Parse(value, syntax.Perl); err == nil { // Compile says what is wrong with it.
				steps += stepsOf(parsed, 1)
			}
			if steps > maxSteps {
				return steps, field.Forbidden(valuesPath, fmt.Sprintf("a context's patterns may have %d steps in all; lower the repeat counts, or list names with In", maxSteps))
			}
		}
	}
	return steps, nil
}

// stepsOf counts a tree that is repeated some times. The parser keeps that at 1,000 or fewer.
func stepsOf(tree *syntax.Regexp, times int) int {
	steps := times
	switch tree.Op {
	case syntax.OpLiteral:
		steps *= len(tree.Rune)
	case syntax.OpCharClass:
		if len(tree.Rune) > 0 && tree.Rune[len(tree.Rune)-1] == unicode.MaxRune {
			steps += wideClassSteps
		}
	case syntax.OpConcat:
		steps = 0
	case syntax.OpCapture, syntax.OpStar:
		steps *= 2
	case syntax.OpAlternate:
		steps *= len(tree.Sub)
	case syntax.OpRepeat:
		steps *= max(tree.Max-tree.Min, 2)
		times *= max(tree.Min, tree.Max, 1)
	}
	for _, sub := range tree.Sub {
		steps += stepsOf(sub, times)
	}
	return steps
}
