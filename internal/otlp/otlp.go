// Package otlp sends finished spans to an OpenTelemetry collector.
package otlp

import (
	"context"
	"errors"
	"net/url"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/usc-scheduler/usc/internal/tracing"
)

const (
	// queueSize holds a scale-out of 2,000 pods. While it is full, new spans are dropped.
	queueSize = 8192
	// flushTimeout is all that a dead collector adds to a shutdown.
	flushTimeout = time.Second
)

// Exporter never blocks. It reads headers and certificates from the standard OTEL_EXPORTER_OTLP_* variables.
type Exporter struct {
	provider *sdk.TracerProvider
	tracer   trace.Tracer
}

// New returns an Exporter for a collector's gRPC port. It connects when it first has spans.
func New(ctx context.Context, endpoint string) (*Exporter, error) {
	if u, err := url.Parse(endpoint); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Port() == "" || len(u.Path) > 1 || u.User != nil {
		return nil, errors.New("must be http://HOST:PORT or https://HOST:PORT of a collector's gRPC port, such as 4317")
	}
	reconnect := backoff.DefaultConfig
	reconnect.MaxDelay = 5 * time.Second // The default would lose two minutes of spans after an outage.
	client, err := otlptracegrpc.New(ctx, otlptracegrpc.WithEndpointURL(endpoint),
		otlptracegrpc.WithDialOption(grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 10 * time.Second})))
	if err != nil {
		return nil, err
	}
	provider := sdk.NewTracerProvider(
		sdk.WithBatcher(client, sdk.WithMaxQueueSize(queueSize), sdk.WithBatchTimeout(time.Second)),
		sdk.WithIDGenerator(givenIDs{}),
		sdk.WithSampler(sdk.AlwaysSample()),
		sdk.WithResource(resource.NewSchemaless(attribute.String("service.name", "usc"))),
	)
	return &Exporter{provider, provider.Tracer("usc.io")}, nil
}

// Export queues a span.
func (e *Exporter) Export(traceID string, span tracing.Span) {
	// Derived ids are well-formed, and a root's parent is meant to be zero.
	var ids givenIDs
	ids.trace, _ = trace.TraceIDFromHex(traceID)
	ids.span, _ = trace.SpanIDFromHex(span.ID)
	parent, _ := trace.SpanIDFromHex(span.ParentID)
	ctx := trace.ContextWithSpanContext(context.WithValue(context.Background(), givenIDs{}, ids), trace.NewSpanContext(trace.SpanContextConfig{TraceID: ids.trace, SpanID: parent}))

	var attributes []attribute.KeyValue
	for key, value := range map[string]string{
		"usc.layer": string(span.Layer), "k8s.namespace.name": span.Namespace, "usc.context": span.Context, "uscid": span.USCID, "usc.object": span.Object,
	} {
		if value != "" {
			attributes = append(attributes, attribute.String(key, value))
		}
	}
	for key, value := range span.Attributes {
		attributes = append(attributes, attribute.String("usc."+key, value))
	}
	_, started := e.tracer.Start(ctx, span.Name, trace.WithTimestamp(span.Start), trace.WithAttributes(attributes...))
	if span.Refusal != "" {
		started.SetStatus(codes.Error, span.Refusal)
	}
	started.End(trace.WithTimestamp(span.End))
}

// Close sends what is queued, if the collector takes it at once.
func (e *Exporter) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	return e.provider.Shutdown(ctx)
}

// givenIDs makes the SDK use a span's own ids. Its zero value is their key in a context.
type givenIDs struct {
	trace trace.TraceID
	span  trace.SpanID
}

func (givenIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	ids, _ := ctx.Value(givenIDs{}).(givenIDs)
	return ids.trace, ids.span
}

func (g givenIDs) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	_, id := g.NewIDs(ctx)
	return id
}
