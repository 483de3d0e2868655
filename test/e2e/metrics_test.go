package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
)

func TestMetricsOfContextsNeedTheRoleComeOnceAndGoWithTheirContext(t *testing.T) {
	p := newPlacing(t, "{}")
	token, own := p.MetricsToken(), `namespace="`+p.Namespace+`"`
	count := func(want int, parts ...string) func() error {
		return func() error {
			lines, err := p.Metrics(sandbox.Controller, token, append(parts, own)...)
			if err == nil && len(lines) != want {
				err = fmt.Errorf("the replicas serve %q", lines)
			}
			return err
		}
	}
	p.Eventually("one replica reports the context", count(1, "usc_context_match_ratio"))

	p.Kubectl("create", "serviceaccount", "tenant")
	for status, other := range map[string]string{"401": "", "403": strings.TrimSpace(p.Kubectl("create", "token", "tenant"))} {
		_, err := p.Metrics(sandbox.Controller, other)
		p.mustRefuse(err, ": "+status+" ")
	}
	for _, addr := range p.Component(sandbox.Controller).Addrs("metrics") {
		open, err := harness.Fetch(t.Context(), "http://"+addr+"/metrics", "")
		p.Must(err)
		p.Must(lacksAny(open, "go_sched_latencies_seconds_bucket", "usc_admission_refusals_total"))
		p.Must(harness.Equal(strings.Contains(open, p.Namespace), false))
	}

	p.Kubectl("delete", "schedulingcontext", "app")
	p.Eventually("its series are gone", count(0))
}

func TestRefusalsAreCountedByReason(t *testing.T) {
	p := newPlacing(t, "{constraints: [{key: env, operator: Equal, value: $NS}, {key: biz-version, operator: Equal, value: v1}]}")
	token := p.MetricsToken()
	// Other tests add to the same counters, so each is only seen to rise.
	rises := func(component, series string, act func()) {
		total := func() (sum float64) {
			lines, err := p.Metrics(component, token, series)
			p.Must(err)
			for _, line := range lines {
				var value float64
				_, err := fmt.Sscan(strings.TrimPrefix(line, series), &value)
				p.Must(err)
				sum += value
			}
			return sum
		}
		before := total()
		act()
		p.Eventually(series+" rises", func() error { return harness.Equal(total() > before, true) })
	}
	for reason, option := range map[string]harness.PodOption{"ContextNotFound": harness.InContext("typo"), "ConstraintFailed": harness.Version("v2")} {
		rises(sandbox.Controller, `usc_admission_refusals_total{kind="Pod",reason="`+reason+`"}`, func() {
			p.mustRefuse(p.TryCreate(harness.Pod("p", harness.InContext("app"), option)), "denied")
		})
	}
	rises(sandbox.Controller, `usc_admission_refusals_total{kind="SchedulingContext",reason="Invalid"}`, func() {
		p.mustRefuse(p.TryApply(releaseContext("bad", "constraints: [{key: a, operator: MatchRegex, value: '('}]")), "RE2")
	})
	rises(sandbox.Scheduler, `usc_scheduler_refusals_total{reason="NodeResourcesFit"}`, func() {
		p.Node("a", harness.NodeLabel("env", p.Namespace))
		p.pod("huge", harness.Requests(corev1.ResourceCPU, "4000"))
	})
	rises(sandbox.Scheduler, `usc_scheduler_refusals_total{reason="NoNodeInPool"}`, func() {
		p.context("{constraints: [{key: env, operator: Equal, value: $NS-other}]}")
	})
}

// renderMonitoring returns the chart's objects for monitoring.
func renderMonitoring(e *harness.Env, args ...string) (string, error) {
	return e.Helm(e.T.Context(), append([]string{"template", "usc", sandbox.Chart, "--namespace", sandbox.Namespace, "--show-only=templates/monitoring.yaml"}, args...)...)
}

const withOperator = "--api-versions=monitoring.coreos.com/v1/ServiceMonitor"

func TestChartMakesTheOperatorsObjectsOnlyWhereItIsAndRefusesUnknownSettings(t *testing.T) {
	p := placing{scheduling{parallel(t)}}
	for args, want := range map[string]string{
		"":           "0 monitors, 0 alerts",
		withOperator: "2 monitors, 7 alerts",
		withOperator + " --set=monitoring.operator=false":                                                       "0 monitors, 0 alerts",
		"--set=monitoring.operator=true,topology.enabled=true,monitoring.alerts.USCSharesOffPlan.enabled=false": "3 monitors, 6 alerts",
	} {
		text, err := renderMonitoring(p.Env, strings.Fields(args)...)
		p.Must(err)
		p.Must(harness.Equal(fmt.Sprint(strings.Count(text, "kind: ServiceMonitor"), " monitors, ", strings.Count(text, "alert: "), " alerts"), want))
	}
	for setting, cause := range map[string]string{"monitoring.operator=yes": "monitoring.operator", "monitoring.alerts.Typo.for=1m": "no alert named Typo"} {
		_, err := renderMonitoring(p.Env, "--set="+setting)
		p.mustRefuse(err, cause)
	}
}
