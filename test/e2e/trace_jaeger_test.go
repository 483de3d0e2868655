//go:build external

package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/usc-scheduler/usc/internal/tracing"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox/process"
)

// otlpAddr is where USC exports to. Nothing listens there until the test below starts Jaeger.
var otlpAddr string

func init() {
	var err error
	if otlpAddr, err = process.FreeAddr(); err != nil {
		panic(err)
	}
	traceValues = append(traceValues, "tracing.endpoint=http://"+otlpAddr)
}

// jaeger is the URL of a Jaeger's API.
type jaeger string

func startJaeger(e *harness.Env) jaeger {
	args := []string{"--collector.otlp.enabled", "--collector.otlp.grpc.host-port=" + otlpAddr}
	var addr string
	for _, flag := range []string{
		"admin.http.", "collector.grpc-server.", "collector.http-server.", "collector.otlp.http.", "http-server.", "processor.jaeger-binary.server-",
		"processor.jaeger-compact.server-", "processor.zipkin-compact.server-", "query.grpc-server.", "query.http-server.",
	} {
		var err error
		addr, err = process.FreeAddr()
		e.Must(err)
		args = append(args, "--"+flag+"host-port="+addr)
	}
	// Jaeger would send spans of its own to a fixed port.
	running, err := e.Run(process.Spec{Name: "jaeger", Instance: e.Namespace, Args: args, Env: []string{"JAEGER_DISABLED=true"}})
	e.Must(err)
	e.T.Cleanup(func() { running.Stop(0) })
	return jaeger("http://" + addr + "/api")
}

type jaegerTrace struct {
	TraceID string
	Spans   []struct {
		SpanID, OperationName string
		StartTime, Duration   int64
		References            []struct{ SpanID string }
		Tags                  []struct {
			Key   string
			Value json.RawMessage
		}
	}
}

func (j jaeger) get(path string) ([]jaegerTrace, error) {
	body, err := harness.Fetch(context.Background(), string(j)+path, "")
	if err != nil {
		return nil, err
	}
	var answer struct{ Data []jaegerTrace }
	return answer.Data, json.Unmarshal([]byte(body), &answer)
}

func (j jaeger) spans(id string) (spans []tracing.Span, err error) {
	traces, err := j.get("/traces/" + id)
	if err != nil {
		return nil, err
	}
	for _, stored := range traces[0].Spans {
		tags, attributes := map[string]string{}, map[string]string{}
		for _, tag := range stored.Tags {
			var text string
			_ = json.Unmarshal(tag.Value, &text) // All of USC's are strings.
			tags[tag.Key] = text
			if key, ours := strings.CutPrefix(tag.Key, "usc."); ours && !slices.Contains([]string{"layer", "object", "context"}, key) {
				attributes[key] = text
			}
		}
		span := tracing.Span{
			ID: stored.SpanID, Name: stored.OperationName, Start: time.UnixMicro(stored.StartTime), End: time.UnixMicro(stored.StartTime + stored.Duration),
			Layer: tracing.Layer(tags["usc.layer"]), Object: tags["usc.object"], USCID: tags["uscid"], Refusal: tags["otel.status_description"], Attributes: attributes,
		}
		for _, parent := range stored.References {
			span.ParentID = parent.SpanID
		}
		spans = append(spans, span)
	}
	slices.SortStableFunc(spans, func(a, b tracing.Span) int { return a.Start.Compare(b.Start) })
	return spans, nil
}

// startExporting returns once spans reach a new Jaeger. Those from while it was away may be lost.
func startExporting(e *harness.Env) jaeger {
	j, s, attempt := startJaeger(e), &released{Env: harness.New(e.T, e.Sandbox)}, 0
	e.Eventually("spans arrive", func() error {
		attempt++
		s.setContext(fmt.Sprintf("uscid: attempt-%d", attempt))
		traces, err := j.get("/traces?service=usc&limit=1")
		return cmp.Or(err, harness.Equal(len(traces), 1))
	})
	return j
}

func TestExternalJaegerGetsEachKindOfDecisionAndExemplarsLeadThere(t *testing.T) {
	e := parallel(t)
	j, began := startExporting(e), time.Now()
	prometheus := startMonitoring(e)

	t.Run("all", func(t *testing.T) {
		for name, decide := range decisions {
			t.Run(name, func(t *testing.T) { decide(traced{&released{Env: parallel(t)}, j.spans}) })
		}
	})

	found, err := j.get("/traces?service=usc&operation=autoscale&tags=" + url.QueryEscape(`{"uscid":"pay-7a2f"}`))
	e.Must(cmp.Or(err, harness.Equal(len(found), 1)))
	for layer, step := range map[string]string{"placement": "schedule", "traffic": "route", "units": "hold fence", "release": "observe"} {
		e.Eventually("an exemplar of "+layer+" leads to its span", func() error {
			series, err := prometheus.QueryExemplars(t.Context(), fmt.Sprintf("usc_decision_duration_seconds_bucket{layer=%q,step=%q}", layer, step), began, time.Now())
			for _, bucket := range series {
				for _, exemplar := range bucket.Exemplars {
					spans, _ := j.spans(string(exemplar.Labels["trace_id"])) // Another may do.
					if slices.ContainsFunc(spans, func(span tracing.Span) bool {
						return strings.HasSuffix(span.Name, step) && math.Abs(span.End.Sub(span.Start).Seconds()-float64(exemplar.Value)) < 1e-5
					}) {
						return nil
					}
				}
			}
			return cmp.Or(err, fmt.Errorf("none of %v does", series))
		})
	}
}

func TestExternalNewLeaderExportsNothingTwice(t *testing.T) {
	e := serial(t)
	s := traced{&released{Env: e}, startExporting(e).spans}
	scaleOut, refusal := s.restart()
	for id, want := range map[string]int{scaleOut: 9, refusal: 2} {
		e.Must(harness.Equal(len(s.waitTrace(id)), want))
	}
}
