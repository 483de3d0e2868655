package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/internal/tracing"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
)

// toReplica sends the dashboard's requests to one replica, where the Service would pick any.
type toReplica struct {
	addr           string
	direct, others http.RoundTripper
}

func (r toReplica) RoundTrip(request *http.Request) (*http.Response, error) {
	_, path, proxied := strings.Cut(request.URL.Path, ":https/proxy")
	if !proxied {
		return r.others.RoundTrip(request)
	}
	request = request.Clone(request.Context())
	request.URL.Host, request.URL.Path = r.addr, path
	return r.direct.RoundTrip(request)
}

// onReplicas reads a trace from every replica's store, and fails unless all have the same spans.
func onReplicas(e *harness.Env) traced {
	var secret corev1.Secret
	e.Must(e.Client.Get(e.T.Context(), client.ObjectKey{Namespace: sandbox.Namespace, Name: "usc-webhook"}, &secret))
	authority := x509.NewCertPool()
	authority.AppendCertsFromPEM(secret.Data["ca.crt"])
	direct := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: authority, ServerName: "usc-webhook." + sandbox.Namespace + ".svc"}}
	e.T.Cleanup(direct.CloseIdleConnections)

	return traced{&released{Env: e}, func(id string) (spans []tracing.Span, err error) {
		var answers []string
		for _, addr := range e.Component(sandbox.Controller).Addrs("dashboard") {
			config := rest.CopyConfig(e.Config)
			config.Wrap(func(others http.RoundTripper) http.RoundTripper { return toReplica{addr, direct, others} })
			trace, err := dashboardOf(e, config).Trace(e.T.Context(), id)
			if err != nil {
				return nil, err
			}
			var ids []string
			for _, span := range trace.Spans {
				ids = append(ids, span.Name+" "+span.ID)
			}
			slices.Sort(ids)
			spans, answers = trace.Spans, append(answers, strings.Join(ids, ", "))
		}
		if len(answers) != 2 || answers[0] != answers[1] {
			return nil, fmt.Errorf("the replicas have %q", answers)
		}
		return spans, nil
	}}
}

func TestEachKindOfDecisionIsOneTraceOnEveryReplica(t *testing.T) {
	t.Parallel()
	for name, decide := range decisions {
		t.Run(name, func(t *testing.T) { decide(onReplicas(parallel(t))) })
	}
}

func TestTracesSurviveARestartOfEveryReplica(t *testing.T) {
	s := onReplicas(serial(t))
	scaleOut, refusal := s.restart()
	s.Must(harness.Equal(len(s.waitTrace(scaleOut, "cause create pods Deployment/pay", "placement schedule .*node:", "placement ready")), 9))
	s.waitTrace(refusal, "placement admit Deployment/next .*refusal=.*biz-version")
}
