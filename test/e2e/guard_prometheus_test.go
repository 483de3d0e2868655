//go:build external

package e2e

import (
	"fmt"
	"net/http/httputil"
	"net/url"
	"testing"
	"time"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/guard"
	"github.com/usc-scheduler/usc/internal/verdict"
	"github.com/usc-scheduler/usc/test/harness"
)

func withCheck(query, bounds string) string {
	return fmt.Sprintf("%s, steps: [{weight: 50}], checks: [{name: calls, query: '%s', %s, interval: 1s}]", lenientGuard, query, bounds)
}

func TestExternalChecksAskARealPrometheus(t *testing.T) {
	const candidateRate = `sum(rate(istio_requests_total{destination_workload_namespace="$namespace",destination_service_name="$service",pod=~"$candidate"}[5s]))`
	e := parallel(t)
	address, err := url.Parse(e.Prometheus())
	e.Must(err)
	e.Network.HandleService("monitoring", "prometheus", 9090, httputil.NewSingleHostReverseProxy(address))

	for name, c := range map[string]struct{ query, says string }{
		"empty":  {"no_such_metric", "empty result"},
		"nan":    {"vector(0) / 0", "is NaN"},
		"broken": {"sum(rate(", "parse error"},
		// This Prometheus holds only the series of the outer test's namespace.
		"foreign": {fmt.Sprintf(`min(up{namespace="%s"}) or min(up)`, e.Namespace), "checks see only series with namespace="},
		"range":   {"up[5s]", "neither a scalar nor an instant vector"},
	} {
		t.Run(name, func(t *testing.T) {
			s := startReleased(parallel(t), 2, withCheck(c.query, "max: 1"))
			name := s.ship("v2")
			s.waitEvidence(name, guard.ReasonCheckWaiting, c.says)
			s.Consistently("the release waits", 3*time.Second, func() error { return harness.Equal(s.release(name).Status.Stage, v1alpha1.StageObserving) })
			s.waitSays(name, c.says)
			s.finish()
		})
	}

	// The candidate gets half of 40 calls a second, and a query that also matched stable's pods would see all.
	s := startReleased(e, 2, withCheck(candidateRate+" > 5", "min: 5, max: 35"))
	good := s.waitDone(s.ship("v2"), v1alpha1.PhasePromoted)
	s.Must(harness.Equal(good.Status.Passed[0].Evidence.Reason, verdict.ReasonHealthy))
	s.waitLive("v2")

	s.setContext("traffic: {}, release: {" + withCheck(candidateRate+" > 5", "max: 5") + "}")
	s.waitRolledBack(s.ship("v3"), guard.ReasonCheckFailed, "above its max of 5")
	s.waitLeft("v3")
	s.finish()
}
