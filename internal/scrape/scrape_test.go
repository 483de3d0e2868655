package scrape

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/verdict"
)

func TestSidecarErrorsAreThoseThatBlameThePod(t *testing.T) {
	for labels, want := range map[string]verdict.Counts{
		`reporter="destination",response_code="200",grpc_response_status=""`:    {Calls: 7},
		`reporter="destination",response_code="404"`:                            {Calls: 7},
		`reporter="destination",response_code="429",grpc_response_status="14"`:  {Calls: 7},
		`reporter="destination",response_code="200",grpc_response_status="5"`:   {Calls: 7},
		`reporter="destination",response_code="200",grpc_response_status="13"`:  {Calls: 7, Errors: 7},
		`reporter="destination",response_code="503"`:                            {Calls: 7, Errors: 7},
		`reporter="destination",response_code="0"`:                              {Calls: 7, Errors: 7},
		`reporter="source",response_code="503"`:                                 {},
		`a="\",response_code=\"503",reporter="destination",response_code="200"`: {Calls: 7},
	} {
		text := "# TYPE istio_requests_total counter\nistio_requests_total_other 9\nnot metrics at all\nistio_requests_total{" + labels + "} 7\n"
		if got, err := sidecar.parse(strings.NewReader(text), false); err != nil || got.Counts != want {
			t.Errorf("%s: got %+v, %v; want %+v", labels, got, err, want)
		}
	}
}

func TestErrorsThatIstioRetriesAreToldApart(t *testing.T) {
	var text string
	for i, status := range [][2]string{{"500", ""}, {"200", "13"}, {"503", ""}, {"200", "14"}, {"502", "14"}, {"0", ""}, {"200", "0"}} {
		text += fmt.Sprintf("istio_requests_total{reporter=\"destination\",response_code=%q,grpc_response_status=%q} %d\n", status[0], status[1], 1<<i)
	}
	if got, err := sidecar.parse(strings.NewReader(text), false); err != nil || got.Errors != 63 || got.Unretried != 1+2 {
		t.Errorf("got %+v, %v", got, err)
	}
}

// read reads an application that handler plays.
func read(t *testing.T, counters v1alpha1.Counters, handler http.HandlerFunc) (verdict.Totals, error) {
	server := httptest.NewServer(handler)
	defer server.Close()
	address := netip.MustParseAddrPort(server.Listener.Addr().String())
	counters.Port, counters.Metric, counters.StatusLabel = int32(address.Port()), "calls", "code"
	source, err := NewSource(&counters)
	if err != nil {
		t.Fatal(err)
	}
	return New().Read(t.Context(), source, address.Addr().String(), counters.LatencyMetric != "")
}

func serving(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}

func TestErrorPatternMatchesWholeStatuses(t *testing.T) {
	var text string
	for i, code := range []string{"200", "503", "15030", "Internal", "DEADLINE_EXCEEDED", "NotFound", "fail", "failed"} {
		text += fmt.Sprintf("calls{code=%q} %d\n", code, 1<<i)
	}
	for pattern, want := range map[string]int64{"": 2 + 8 + 16, "fail": 64, "fail|failed": 64 + 128} {
		if got, err := read(t, v1alpha1.Counters{ErrorPattern: pattern}, serving(text)); err != nil || got.Counts != (verdict.Counts{Calls: 255, Errors: want}) {
			t.Errorf("%q: got %+v, %v; want %d errors", pattern, got, err, want)
		}
	}
}

func TestTheGuardsOwnReadingsAreNoCalls(t *testing.T) {
	got, err := read(t, v1alpha1.Counters{}, serving("calls{code=\"200\",uri=\"/metrics\"} 300\ncalls{code=\"200\",uri=\"/pay\"} 2\n"))
	if err != nil || got.Calls != 2 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestHistogramsAreSummedInMilliseconds(t *testing.T) {
	got, err := read(t, v1alpha1.Counters{LatencyMetric: "took_seconds"}, serving(`# TYPE took_seconds histogram
took_seconds_bucket{m="a",le="0.01"} 2
took_seconds_bucket{m="a",le="+Inf"} 3
took_seconds_sum{m="a"} 0.5
took_seconds_bucket{m="b",le="0.01"} 1
took_seconds_bucket{m="b",le="+Inf"} 1
took_seconds_sum{m="b"} 0.25
`))
	if want := (verdict.Durations{Count: 4, Sum: 750, Middles: 3*5 + 20, Squares: 3*25 + 400}); err != nil || *got.Durations != want {
		t.Errorf("got %+v, %v; want %+v", got.Durations, err, want)
	}
}

func TestBadAnswersSayWhy(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"302 Found":           func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/elsewhere", http.StatusFound) },
		"longer than 8 MiB":   serving(strings.Repeat("other 1\n", maxBody/8+1)),
		`has no label "code"`: serving("calls{status=\"500\"} 1\n"),
		"calls is NaN":        serving("calls{code=\"200\"} NaN\n"),
		"calls is -1":         serving("calls{code=\"200\"} -1\n"),
		"parsing error":       serving("calls{code=\n"),
	} {
		if _, err := read(t, v1alpha1.Counters{}, handler); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
