package otlp

import (
	"context"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/usc-scheduler/usc/internal/tracing"
)

var (
	parent = tracing.Derive("test")
	root   = tracing.Span{ID: parent.SpanID(), Name: "scale out", Start: time.Unix(10, 5), End: time.Unix(11, 0)}
)

type receiver struct {
	collector.UnimplementedTraceServiceServer
	heard chan string
}

func (r *receiver) Export(ctx context.Context, request *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	for _, span := range request.ResourceSpans[0].ScopeSpans[0].Spans {
		r.heard <- fmt.Sprintln(metadata.ValueFromIncomingContext(ctx, "authorization"), hex.EncodeToString(span.TraceId), hex.EncodeToString(span.SpanId),
			hex.EncodeToString(span.ParentSpanId), span.StartTimeUnixNano, span.Status.Message)
	}
	return &collector.ExportTraceServiceResponse{}, nil
}

func TestSpansKeepTheirIDsAndTimesOverTLSWithHeaders(t *testing.T) {
	r, service := &receiver{heard: make(chan string, 2)}, grpc.NewServer()
	collector.RegisterTraceServiceServer(service, r)
	server := httptest.NewUnstartedServer(service)
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	authority := filepath.Join(t.TempDir(), "ca.crt")
	if err := os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("OTEL_EXPORTER_OTLP_CERTIFICATE", authority)
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer%20abc")

	exporter, err := New(t.Context(), server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer exporter.Close()
	child := root
	child.ID, child.ParentID, child.Refusal = "00000000000000ab", root.ID, "no room"
	for _, span := range []tracing.Span{root, child} {
		exporter.Export(parent.ID(), span)
	}
	for _, span := range []tracing.Span{root, child} {
		want := fmt.Sprintln([]string{"Bearer abc"}, parent.ID(), span.ID, span.ParentID, span.Start.UnixNano(), span.Refusal)
		select {
		case got := <-r.heard:
			if got != want {
				t.Errorf("got %swant %s", got, want)
			}
		case <-time.After(time.Minute):
			t.Fatal("nothing arrived")
		}
	}
}

func TestASilentCollectorBlocksNothingAndGrowsNothing(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	exporter, err := New(t.Context(), "http://"+silent.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	heapAfter := func(spans int) int {
		for range spans {
			exporter.Export(parent.ID(), root)
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	if full, later := heapAfter(2*queueSize), heapAfter(8*queueSize); later > full+full/2 {
		t.Errorf("the heap grew from %d to %d bytes after the queue was full", full, later)
	}
	if exporter.Close() == nil {
		t.Error("Close claims that the spans were sent")
	}
}

func TestAnEndpointNeedsASchemeAndAPort(t *testing.T) {
	for _, endpoint := range []string{"collector:4317", "grpc://collector:4317", "http://collector", "http://collector:4318/v1/traces", "https://a:b@collector:4317"} {
		if _, err := New(t.Context(), endpoint); err == nil || !strings.Contains(err.Error(), "http://HOST:PORT") {
			t.Errorf("%s: got %v, want a refusal", endpoint, err)
		}
	}
}
