// Package capacity gives each pod its capacity score.
package capacity

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/constraint"
)

const (
	// DefaultScore is the score of an ordinary pod.
	DefaultScore int32 = 100
	maxScore     int64 = 10000
)

// Scorer scores pods by their node. The zero value gives every node DefaultScore.
type Scorer struct {
	rules []rule
}

type rule struct {
	nodes constraint.Rules
	score int32
}

// Compile compiles a profile's capacity rules.
func Compile(rules []v1alpha1.CapacityRule, aliases constraint.Aliases, path *field.Path) (Scorer, field.ErrorList) {
	var scorer Scorer
	var errs field.ErrorList
	for i, r := range rules {
		constraintsPath := path.Index(i).Child("constraints")
		set, setErrs := constraint.Compile(r.Constraints, aliases, constraintsPath)
		errs = append(errs, setErrs...)
		if len(set.Pod)+len(set.Preferred) > 0 {
			errs = append(errs, field.Forbidden(constraintsPath, "a score depends on the node alone, so pod constraints and preferences have no meaning here"))
		}
		scorer.rules = append(scorer.rules, rule{nodes: set.Required, score: r.Score})
	}
	return scorer, errs
}

// Score returns a pod's score: its valid override, else that of the first rule that its node matches.
func (s Scorer) Score(podAnnotations, nodeLabels map[string]string) int32 {
	if text, ok := podAnnotations[v1alpha1.AnnotationScoreOverride]; ok {
		if score, err := ParseScore(text); err == nil {
			return score
		}
	}
	for _, r := range s.rules {
		if r.nodes.FirstFailed(nodeLabels) == nil {
			return r.score
		}
	}
	return DefaultScore
}

// Scores returns every score that a node can give, in ascending order.
func (s Scorer) Scores() []int32 {
	scores := []int32{DefaultScore}
	for _, r := range s.rules {
		scores = append(scores, r.score)
	}
	slices.Sort(scores)
	return slices.Compact(scores)
}

// ParseScore reads a score from a label or an annotation.
func ParseScore(text string) (int32, error) {
	score, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
	if err != nil || score < 1 || score > maxScore {
		return 0, fmt.Errorf("%q is not a whole number from 1 to %d", text, maxScore)
	}
	return int32(score), nil
}
