package harness

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/usc-scheduler/usc/test/sandbox"
	"github.com/usc-scheduler/usc/test/sandbox/process"
)

// USC's programs sign their own certificates, and listen on loopback.
var metricsClient = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}

// Fetch returns the page at a URL. It sends the bearer token, if there is one.
func Fetch(ctx context.Context, url, token string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := metricsClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %.300s", url, response.Status, body)
	}
	return string(body), err
}

// MetricsToken returns the token of a new ServiceAccount that has the chart's role for reading metrics.
func (e *Env) MetricsToken() string {
	e.T.Helper()
	e.Apply(`
apiVersion: v1
kind: ServiceAccount
metadata: {name: metrics}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: $NS-metrics}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: usc-metrics-reader}
subjects: [{kind: ServiceAccount, name: metrics, namespace: $NS}]`)
	// USC would remember a denial.
	e.Eventually("the role is in force", func() error {
		_, err := e.Sandbox.Kubectl(e.T.Context(), "auth", "can-i", "get", "/metrics", "--as=system:serviceaccount:"+e.Namespace+":metrics")
		return err
	})
	return strings.TrimSpace(e.Kubectl("create", "token", "metrics"))
}

// Metrics returns the lines that hold all the parts, from the guarded metrics of each replica of sandbox.Controller or Scheduler.
func (e *Env) Metrics(component, token string, parts ...string) (lines []string, err error) {
	port := map[string]string{sandbox.Controller: "secure-metrics", sandbox.Scheduler: "https"}[component]
	for _, addr := range e.Component(component).Addrs(port) {
		page, err := Fetch(e.T.Context(), "https://"+addr+"/metrics", token)
		if err != nil {
			return nil, err
		}
		for line := range strings.SplitSeq(page, "\n") {
			if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
				lines = append(lines, line)
			}
		}
	}
	return lines, nil
}

// Leader waits until just one of two controller replicas says that it leads, and returns both.
func (e *Env) Leader() (leader, standby *process.Process) {
	e.T.Helper()
	e.Eventually("one controller leads", func() error {
		leader, standby = nil, nil
		for _, replica := range e.Component(sandbox.Controller).Replicas() {
			page, err := Fetch(e.T.Context(), "http://"+replica.Addrs["metrics"]+"/metrics", "")
			if err != nil {
				return err
			}
			if strings.Contains(page, `leader_election_master_status{name="usc-controller"} 1`) {
				leader = replica
			} else {
				standby = replica
			}
		}
		return Equal(leader != nil && standby != nil, true)
	})
	return leader, standby
}
