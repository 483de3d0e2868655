package tracing

import (
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

func FuzzATraceparentIsReadAsOpenTelemetryDoes(f *testing.F) {
	valid := string(Derive("a"))
	for _, seed := range []string{valid, valid + "\n", strings.ToUpper(valid), "ff" + valid[2:], valid[:36] + "0000000000000000-01", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got := Parse(text)
		if got != "" {
			text = text[:53] + "01" // USC reads no flags, and OpenTelemetry refuses those that it doesn't know.
		}
		want := trace.SpanContextFromContext(propagation.TraceContext{}.Extract(t.Context(), propagation.MapCarrier{"traceparent": text}))
		if got == "" && want.IsValid() && len(text) == len(valid) && strings.HasPrefix(text, "00-") ||
			got != "" && (!want.IsValid() || got.ID() != want.TraceID().String() || got.SpanID() != want.SpanID().String()) {
			t.Fatalf("%q was read as %q, want %v", text, got, want)
		}
	})
}

func FuzzAStampRunsForwardAndSurvivesARewrite(f *testing.F) {
	for _, seed := range []string{"2026-03-01T10:00:00.123456Z 0.412ms", "2026-03-01T10:00:00+08:00 1h", "2026-03-01T10:00:00Z -1ms", " "} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		stamp, ok := ParseStamp(text)
		if stamp.End.Before(stamp.Start) {
			t.Fatalf("%q runs backward", text)
		}
		if year := stamp.Start.UTC().Year(); !ok || year < 1 || year > 9999 || stamp.End.Sub(stamp.Start) > 1000*time.Hour {
			return
		}
		if again, ok := ParseStamp(stamp.String()); !ok || max(again.Start.Sub(stamp.Start).Abs(), again.End.Sub(stamp.End).Abs()) > 2*time.Microsecond {
			t.Fatalf("%q became %q, then %q", text, stamp, again)
		}
	})
}
