package spans

import (
	"slices"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// EdgeSite derives a trace for each decision that a site made offline.
func (c *Change) EdgeSite(old, site *v1alpha1.EdgeSite) {
	for _, decision := range site.Status.OfflineDecisions {
		if old != nil && slices.ContainsFunc(old.Status.OfflineDecisions, func(known v1alpha1.OfflineDecision) bool { return known.Traceparent == decision.Traceparent }) {
			continue
		}
		s := c.about(tracing.Parse(decision.Traceparent), decision.Namespace, decision.Context, "EdgeSite/"+site.Name)
		s.begin("decide offline", decision.Time.Time, attributes{"site": site.Name, "rulesAge": decision.RulesAge.Duration.String()})
		if decision.Pod != "" {
			s.template.Object = "Pod/" + decision.Pod
		}
		s.add(step{layer: tracing.LayerPlacement, name: "filter nodes", start: decision.Time.Time, refusal: decision.Refusal, attributes: attributes{
			"generation": number(decision.Generation), "nodes": number(decision.Nodes), "allowed": number(decision.Allowed),
		}})
	}
}
