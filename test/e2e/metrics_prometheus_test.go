//go:build external

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/rollout"
	"github.com/usc-scheduler/usc/test/demo"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
	"github.com/usc-scheduler/usc/test/sandbox/load"
)

// chartObject has the fields of a ServiceMonitor, a PrometheusRule and a dashboard's ConfigMap.
type chartObject struct {
	Kind string
	Data map[string]string
	Spec struct {
		Groups    json.RawMessage
		JobLabel  string
		Selector  struct{ MatchLabels map[string]string }
		Endpoints []struct {
			Port, Scheme string
			HonorLabels  bool
			TLSConfig    struct{ InsecureSkipVerify bool }
		}
	}
}

// monitored is a real Prometheus that is set up from the chart's objects, as the operator would.
type monitored struct {
	*harness.Env
	promv1.API
	dashboards []string
}

func startMonitoring(e *harness.Env) *monitored {
	m := &monitored{Env: e}
	manifests, err := renderMonitoring(e, withOperator, "--set=monitoring.alerts.USCConstraintMismatch.for=2s")
	e.Must(err)
	token, rules := e.MetricsToken(), filepath.Join(e.Dir, "state", e.Name("rules.yaml"))
	var config []string
	for documents := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifests)); ; {
		var object chartObject
		err := documents.Decode(&object)
		if errors.Is(err, io.EOF) {
			break
		}
		e.Must(err)
		switch object.Kind {
		case "ServiceMonitor":
			config = append(config, m.scrapeJob(object, token))
		case "PrometheusRule":
			e.Must(os.WriteFile(rules, fmt.Appendf(nil, `{"groups": %s}`, object.Spec.Groups), 0o600))
		case "ConfigMap":
			for _, dashboard := range object.Data {
				m.dashboards = append(m.dashboards, dashboard)
			}
		}
	}
	client, err := api.NewClient(api.Config{Address: e.Prometheus(append(config, fmt.Sprintf("rule_files: [%q]", rules))...)})
	e.Must(err)
	m.API = promv1.NewAPI(client)
	return m
}

// scrapeJob follows a ServiceMonitor through the installed Service to the replicas' ports.
func (m *monitored) scrapeJob(monitor chartObject, token string) string {
	services, err := m.Clientset.CoreV1().Services(sandbox.Namespace).List(m.T.Context(), metav1.ListOptions{LabelSelector: labels.FormatLabels(monitor.Spec.Selector.MatchLabels)})
	m.Must(errors.Join(err, harness.Equal(len(services.Items), 1)))
	service, endpoint := services.Items[0], monitor.Spec.Endpoints[0]
	port := service.Spec.Ports[slices.IndexFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Name == endpoint.Port })]
	targets := m.Component("usc-" + service.Spec.Selector["app.kubernetes.io/component"]).Addrs(port.TargetPort.StrVal)
	return fmt.Sprintf("  - {job_name: %s, scheme: %s, honor_labels: %t, tls_config: {insecure_skip_verify: %t}, authorization: {credentials: %q},"+
		" static_configs: [{targets: ['%s'], labels: {namespace: %s}}]}", service.Labels[monitor.Spec.JobLabel], endpoint.Scheme,
		endpoint.HonorLabels, endpoint.TLSConfig.InsecureSkipVerify, token, strings.Join(targets, "', '"), sandbox.Namespace)
}

// waitData waits until a query, in which $namespace is the test's, gives a number.
func (m *monitored) waitData(query string) {
	m.T.Helper()
	query = strings.ReplaceAll(query, "$namespace", m.Namespace)
	m.Eventually(query+" has data", func() error {
		result, _, err := m.Query(m.T.Context(), query, time.Time{})
		if vector, _ := result.(model.Vector); err == nil && !slices.ContainsFunc(vector, func(s *model.Sample) bool { return !math.IsNaN(float64(s.Value)) }) {
			err = fmt.Errorf("it gives %q", result)
		}
		return err
	})
}

func (m *monitored) firing(name model.LabelValue) (alerts []promv1.Alert) {
	all, err := m.Alerts(m.T.Context())
	m.Must(err)
	return slices.DeleteFunc(all.Alerts, func(alert promv1.Alert) bool {
		return alert.State != promv1.AlertStateFiring || alert.Labels["alertname"] != name || string(alert.Labels["namespace"]) != m.Namespace
	})
}

func TestExternalAlertLeadsToTheFixOfAForgottenVersion(t *testing.T) {
	m := startMonitoring(parallel(t))
	m.Node("a", harness.NodeLabel("env", "prod"))
	demo.PlaySale(m.Env, t.Output(), func(firing bool) (string, error) {
		alerts := m.firing("USCConstraintMismatch")
		if !firing {
			return "The alert has ended.", harness.Equal(len(alerts), 0)
		}
		if len(alerts) != 1 {
			return "", fmt.Errorf("the alerts are %v", alerts)
		}
		says := fmt.Sprint(alerts[0].Annotations["summary"], ". ", alerts[0].Annotations["description"])
		return says, lacksAny(says, "12% of the pods", "biz-version In [v1.8.2, v1.8.3]", "kubectl usc explain cart -n "+m.Namespace)
	})
}

var (
	panelQuery    = regexp.MustCompile(`"expr": (".*")`)
	variableQuery = regexp.MustCompile(`"query": "label_values\((.*), \w+\)"`)
)

func (m *monitored) dashboardQueries() (queries []string) {
	variables := strings.NewReplacer("$context", "pay", "$__rate_interval", "5m")
	add := func(quoted string) {
		query, err := strconv.Unquote(quoted)
		m.Must(err)
		queries = append(queries, variables.Replace(query))
	}
	for _, dashboard := range m.dashboards {
		for _, match := range panelQuery.FindAllStringSubmatch(dashboard, -1) {
			add(match[1])
		}
		for _, match := range variableQuery.FindAllStringSubmatch(dashboard, -1) {
			add(`"` + match[1] + `"`)
		}
	}
	return queries
}

func TestExternalDashboardsAndRulesHaveDataFromARelease(t *testing.T) {
	m := startMonitoring(parallel(t))
	s := &released{Env: m.Env}
	s.Node("east", harness.Region(s.Name("east")))
	s.Node("north", harness.Region(s.Name("north")))
	s.Apply(eastAndNorth)
	s.setContext("constraints: [{key: biz-version, operator: In, values: [v1, v2]}], traffic: {unitMap: $NS}, release: {" + oneApproval + "}")
	m.waitData(`usc_release_outcomes_total{namespace="$namespace"}`)
	s.deploy(2)
	name := s.ship("v2")
	s.waitReason(name, 1, "AwaitingApproval")

	// Keys that fill the buckets and the release's window evenly.
	s.run = s.Load("pay", load.Spec{Rate: 40, Headers: func(i int) map[string]string {
		return map[string]string{"x-user-id": strconv.Itoa(100000 + i*7919%100000)}
	}})
	m.waitData(`usc:traffic_planned:ratio{namespace="$namespace", unit="east", track="candidate"} == 0.3`)
	m.waitData(`count(abs(usc:traffic_observed:ratio{namespace="$namespace"} - usc:traffic_planned:ratio) < 0.04) == 4`)

	release := s.release(name)
	s.Update(release, func() { release.Spec.Action = v1alpha1.ActionAbort })
	s.Eventually("the rollback's alert fires", func() error { return harness.Equal(len(m.firing("USCReleaseRolledBack")), 1) })
	m.waitData(`sum(usc_release_outcomes_total{namespace="$namespace"}) == 1`)
	exemplars, err := m.QueryExemplars(t.Context(), `usc_release_outcomes_total{namespace="`+s.Namespace+`"}`, time.Now().Add(-time.Hour), time.Now())
	s.Must(errors.Join(err, lacksAny(fmt.Sprint(exemplars), rollout.Trace(release).ID())))

	s.ship("v3") // It is refused, which fills the panels that show trouble.
	queries := m.dashboardQueries()
	for _, query := range queries {
		m.waitData(query)
	}
	t.Logf("%d queries of %d dashboards have data", len(queries), len(m.dashboards))
	s.Must(harness.Equal(len(m.dashboards) == 2 && len(queries) > 20, true))
	m.checkRules()
}

// What each alert compares with its threshold. test/monitoring makes them fire.
var alertInputs = []string{
	`usc_context_condition{namespace="$namespace", condition="Routed", status="True"}`,
	`count(leader_election_master_status{job="usc-controller"} == 1) == 1`,
	`count(leader_election_master_status{job="usc-scheduler"} == 1) == 1`,
	`count(histogram_quantile(0.99, sum by (job, instance, le) (rate(go_sched_latencies_seconds_bucket{job=~"usc-.+"}[5m]))) >= 0) == 4`,
}

func (m *monitored) checkRules() {
	for _, query := range alertInputs {
		m.waitData(query)
	}
	rules, err := m.Rules(m.T.Context(), nil)
	m.Must(err)
	for _, group := range rules.Groups {
		for _, rule := range group.Rules {
			switch rule := rule.(type) {
			case promv1.RecordingRule:
				m.waitData(rule.Name + `{namespace="$namespace"}`)
			case promv1.AlertingRule:
				m.Must(harness.Equal(rule.Name+" is "+string(rule.Health)+rule.LastError, rule.Name+" is ok"))
			}
		}
	}
}
