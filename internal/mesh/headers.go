package mesh

import (
	"maps"
	"regexp"

	"github.com/usc-scheduler/usc/internal/plan"
)

// HeaderPatterns turns a match's conditions into one pattern for each header's whole value. It
// returns two alternatives for a pair of cookies, which can come in either order.
func HeaderPatterns(match plan.Match) []map[string]string {
	headers := map[string]string{}
	var cookies []string
	for _, condition := range match.Conditions {
		if condition.Header != "" {
			headers[condition.Header] = condition.Pattern
		} else {
			cookies = append(cookies, regexp.QuoteMeta(condition.Cookie)+`="?`+condition.Pattern+`"?`)
		}
	}
	with := func(cookies string) map[string]string {
		all := maps.Clone(headers)
		all["cookie"] = `(?:.*;)? *` + cookies + ` *(?:;.*)?`
		return all
	}
	const between = ` *;(?:.*;)? *`
	switch len(cookies) {
	case 0:
		return []map[string]string{headers}
	case 1:
		return []map[string]string{with(cookies[0])}
	}
	return []map[string]string{with(cookies[0] + between + cookies[1]), with(cookies[1] + between + cookies[0])}
}
