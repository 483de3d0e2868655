package main

import "github.com/grafana/grafana-foundation-sdk/go/dashboard"

// overview covers all contexts, and USC's own programs.
func overview() *dashboard.DashboardBuilder {
	pods := func(state string) string {
		return `sum(max by (namespace, context) (usc_context_pods{state="` + state + `"}))`
	}
	latency := func(quantile string) string {
		return `histogram_quantile(` + quantile + `, sum by (layer, step, le) (rate(usc_decision_duration_seconds_bucket[$__rate_interval])))`
	}
	return newBoard("usc-overview", "USC / Overview").
		WithRow(dashboard.NewRowBuilder("Needs attention")).
		WithPanel(number("Lowest match rate", "percentunit", `min(usc_context_match_ratio)`, "red", 1, "green")).
		WithPanel(trouble("Contexts not ready", `count(max by (namespace, context) (usc_context_condition{condition="Ready", status="False"})) or vector(0)`)).
		WithPanel(trouble("Pods refused", pods("refused"))).
		WithPanel(trouble("Pods without a node", pods("unplaced"))).
		WithPanel(list("Constraints that pods fail", "Match rate", "percentunit",
			`sort(min by (namespace, context, constraint) (usc_constraint_match_ratio) < 1)`, "Every pod matches").DataLinks(toContext())).
		WithPanel(list("Contexts not ready", "", "none",
			`max by (namespace, context, reason) (usc_context_condition{condition="Ready", status="False"})`, "All are ready").DataLinks(toContext())).
		WithRow(dashboard.NewRowBuilder("Decisions")).
		WithPanel(graph("Decision latency, median", "s", query(latency("0.5"), "{{layer}}: {{step}}"))).
		WithPanel(graph("Decision latency, 99th percentile", "s", query(latency("0.99"), "{{layer}}: {{step}}").Exemplar(true))).
		WithPanel(graph("Refusals by reason", "ops",
			query(`sum by (kind, reason) (rate(usc_admission_refusals_total[$__rate_interval]))`, "admission of {{kind}}: {{reason}}").Exemplar(true),
			query(`sum by (reason) (rate(usc_scheduler_refusals_total[$__rate_interval]))`, "scheduler: {{reason}}"))).
		WithPanel(graph("Releases that ended in the last hour", "short",
			query(`round(sum by (outcome) (increase(usc_release_outcomes_total[1h])))`, "{{outcome}}").Exemplar(true))).
		WithRow(dashboard.NewRowBuilder("USC's programs")).
		WithPanel(graph("Go scheduler latency, 99th percentile of the worst replica", "s",
			query(`max by (job) (histogram_quantile(0.99, sum by (job, instance, le) (rate(go_sched_latencies_seconds_bucket{job=~"usc-.+"}[$__rate_interval]))))`, "{{job}}"))).
		WithPanel(graph("Reconcile errors", "ops",
			query(`sum by (controller) (rate(controller_runtime_reconcile_errors_total{job="usc-controller"}[$__rate_interval]))`, "{{controller}}"))).
		WithPanel(graph("CPU cores, of the busiest replica", "short", query(`max by (job) (rate(process_cpu_seconds_total{job=~"usc-.+"}[$__rate_interval]))`, "{{job}}"))).
		WithPanel(graph("Memory, of the largest replica", "bytes", query(`max by (job) (process_resident_memory_bytes{job=~"usc-.+"})`, "{{job}}")))
}

// oneContext follows a context through the layers.
func oneContext() *dashboard.DashboardBuilder {
	const chosen = `{namespace="$namespace", context="$context"}`
	return newBoard("usc-context", "USC / Context").
		WithVariable(choice("namespace", "usc_context_condition")).
		WithVariable(choice("context", `usc_context_condition{namespace="$namespace"}`)).
		WithRow(dashboard.NewRowBuilder("Placement")).
		WithPanel(graph("Match rate by constraint", "percentunit", query(`min by (constraint) (usc_constraint_match_ratio`+chosen+`)`, "{{constraint}}")).Max(1)).
		WithPanel(list("Offending values", "Pods", "short", `max by (key, value, workload, source, field) (usc_constraint_offending_pods`+chosen+`)`, "None").
			Description("For the fix, run: kubectl usc explain $context -n $namespace")).
		WithPanel(graph("Pods", "short", query(`max by (state) (usc_context_pods`+chosen+`)`, "{{state}}"))).
		WithPanel(list("Conditions", "", "none", `max by (condition, status, reason) (usc_context_condition`+chosen+`)`, "None")).
		WithRow(dashboard.NewRowBuilder("Traffic and units")).
		WithPanel(graph("Planned and observed shares", "percentunit",
			query(`usc:traffic_planned:ratio`+chosen, "planned {{unit}} {{track}}"),
			query(`usc:traffic_observed:ratio`+chosen, "observed {{unit}} {{track}}")).
			Description("Observed shares need USC's recording rules, and Istio's counters with the labels namespace and pod.")).
		WithPanel(graph("Calls", "reqps", query(`usc:traffic_calls:rate2m`+chosen, "{{unit}} {{track}}"))).
		WithRow(dashboard.NewRowBuilder("Releases")).
		WithPanel(list("Latest release", "", "none", `max by (release, version, phase, reason) (usc_release_info`+chosen+`)`, "None")).
		WithPanel(graph("Releases that ended in the last hour", "short",
			query(`round(sum by (outcome) (increase(usc_release_outcomes_total`+chosen+`[1h])))`, "{{outcome}}").Exemplar(true)))
}
