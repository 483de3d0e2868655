package e2e

import (
	"errors"
	"strings"
	"testing"
	"time"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox/envoy"
)

func TestAReleaseKeepsATeamsRouteSettingsAndTakesItsOwnRoutesAway(t *testing.T) {
	s := startReleased(parallel(t), 4, "allow: [{cookie: tester, values: [qa]}], steps: [{weight: 25, mirror: 10, approval: true}]")
	s.Apply(`{apiVersion: networking.istio.io/v1beta1, kind: VirtualService, metadata: {name: team}, spec: {hosts: [pay], http: [
  {match: [{uri: {prefix: /}}], rewrite: {uri: /}, timeout: 7s, retries: {attempts: 4}, delegate: {name: pay-usc}}]}}`)
	s.waitCondition(v1alpha1.ConditionRouted, metav1.ConditionTrue, "")
	name := s.ship("v2")
	s.waitParked(name, 1)
	hash := s.release(name).Spec.Candidate.Hash

	expect := func(headers map[string]string, candidateShare float64, mirrored bool) {
		call := sidecarCall(s.Env, s.Namespace, harness.Port)
		call.headers = headers
		waitEnvoy(s.Env, "the sidecar has the route", call, func(_ *envoy.Config, route *routev3.Route, shares map[string]float64) error {
			action, share := route.GetRoute(), 0.0
			for cluster, part := range shares {
				if strings.Contains(cluster, hash) {
					share += part
				}
			}
			mirrors := action.GetRequestMirrorPolicies()
			return errors.Join(
				harness.Equal(share, candidateShare), harness.Equal(len(mirrors) == 1 && strings.Contains(mirrors[0].Cluster, hash), mirrored),
				harness.Equal(action.GetTimeout().AsDuration(), 7*time.Second), harness.Equal(action.GetRetryPolicy().GetNumRetries().GetValue(), 4),
				harness.Equal(action.GetPrefixRewrite(), "/"),
			)
		})
	}
	tester := map[string]string{":method": "GET", "cookie": "a=b; tester=qa"}
	expect(map[string]string{":method": "POST"}, 0.25, false)
	expect(map[string]string{":method": "GET"}, 0.25, true)
	expect(tester, 1, false)
	istiodAccepts(s.Env)

	s.act(name, v1alpha1.ActionAbort)
	s.waitDone(name, v1alpha1.PhaseRolledBack)
	expect(tester, 0, false)
	s.finish()
}
