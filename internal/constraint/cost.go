package constraint

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// Limits on all of a context's constraints together. Each pod carries the values, steps take memory, and
// tries take the scheduler's time, for every node, while all other pods wait.
const (
	maxValueBytes = 64 << 10
	maxSteps      = 2000
	maxTries      = 10000
	// wideClassSteps is charged once for a class such as [^-] or \D, which takes milliseconds to compile.
	wideClassSteps = 50
)

// beyondASCII finds what no label can match, and what takes long even to parse.
var beyondASCII = regexp.MustCompile(`[^\x00-\x7f]|\\[pP]|\\x\{`)

// Cost returns about how many instructions the patterns compile to, without compiling them. It stops at the
// first constraint that is past the limits. Compile doesn't apply those, so that what is stored keeps working.
func Cost(constraints []v1alpha1.Constraint, path *field.Path) (steps int, _ *field.Error) {
	var valueBytes, patternBytes, tries int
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
			parsed, err := syntax.Parse(value, syntax.Perl)
			if err != nil {
				continue // Compile says what is wrong with it.
			}
			if steps += stepsOf(parsed, 1); steps > maxSteps {
				return steps, field.Forbidden(valuesPath, fmt.Sprintf("a context's patterns may have %d steps in all; lower the repeat counts, or list names with In", maxSteps))
			}
			if onPod(c) {
				continue
			}
			more, _ := triesOf(parsed.Simplify(), reach{})
			if tries += more; tries > maxTries {
				return steps, field.Forbidden(valuesPath, fmt.Sprintf("a context's patterns may take %d tries on a node's labels; use fewer choices after a part of varying length, such as .*, or list names with In", maxTries))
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

// reach is the first and the last place in a label that a match can have come to.
type reach struct{ first, last int }

// triesOf counts the places in the longest label at which each part of a simplified tree can be tried.
// A literal counts as one part, as a label seldom has more than its start.
func triesOf(tree *syntax.Regexp, from reach) (tries int, to reach) {
	const end = validation.LabelValueMaxLength
	places := func() int { return max(min(from.last, end)-from.first+1, 0) }
	switch tree.Op {
	case syntax.OpLiteral:
		return places(), reach{from.first + len(tree.Rune), from.last + len(tree.Rune)}
	case syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return places(), reach{from.first + 1, from.last + 1}
	case syntax.OpConcat, syntax.OpCapture:
		if tree.Op == syntax.OpCapture {
			tries = 2 * places()
		}
		for _, sub := range tree.Sub {
			more, after := triesOf(sub, from)
			tries, from = tries+more, after
		}
		return tries, from
	case syntax.OpAlternate:
		to.first = end + 1
		for _, sub := range tree.Sub {
			more, after := triesOf(sub, from)
			tries, to = tries+places()+more, reach{min(to.first, after.first), max(to.last, after.last)}
		}
		return tries, to
	case syntax.OpStar, syntax.OpPlus:
		from.last = end
		fallthrough
	case syntax.OpQuest:
		tries, to = triesOf(tree.Sub[0], from)
		return tries + places(), reach{from.first, to.last}
	}
	return places(), from
}
