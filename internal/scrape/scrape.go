// Package scrape reads a pod's request counters: its Istio sidecar's, or its own.
package scrape

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/verdict"
)

const (
	timeout = 2 * time.Second
	maxBody = 8 << 20

	sidecarPort = 15090
	// The default errors of an application: HTTP's 5xx, and the gRPC codes that blame the server, as Go and Java spell them.
	defaultErrors = `(?i)5\d\d|5xx|unknown|deadline_?exceeded|unimplemented|internal|unavailable|data_?loss`
)

// Source says where a pod's counters are, and what they mean.
type Source struct {
	port                  int32
	path                  string
	query, histogramQuery string
	counter, histogram    string
	// toMilliseconds converts the histogram's unit.
	toMilliseconds float64
	// counts says whether a series is about the calls that the pod answered.
	counts func(labels) bool
	failed func(labels) (bool, error)
	// unretried says whether a failed call is of a kind that the mesh does not retry.
	unretried func(labels) bool
}

// NewSource returns the source that counters describes, or the sidecar's if it is nil.
func NewSource(counters *v1alpha1.Counters) (*Source, error) {
	if counters == nil {
		return sidecar, nil
	}
	pattern, err := regexp.Compile(cmp.Or(counters.ErrorPattern, defaultErrors))
	if err != nil {
		return nil, fmt.Errorf("errorPattern: %w", err)
	}
	pattern.Longest()
	path := cmp.Or(counters.Path, "/metrics")
	source := &Source{
		port: counters.Port, path: path,
		counter: counters.Metric, histogram: counters.LatencyMetric, toMilliseconds: 1000,
		// Many applications count the guard's own readings, which alone would earn a Pass.
		counts: func(l labels) bool {
			return path == "/" || !slices.ContainsFunc(l, func(pair *dto.LabelPair) bool { return pair.GetValue() == path })
		},
		failed: func(l labels) (bool, error) {
			status := l.get(counters.StatusLabel)
			if status == "" { // A misspelt label would make every call a success.
				return false, fmt.Errorf("a series of %s has no label %q", counters.Metric, counters.StatusLabel)
			}
			return pattern.FindString(status) == status, nil
		},
		unretried: func(labels) bool { return false }, // Nothing is known of what is in front of the application.
	}
	if strings.HasSuffix(source.histogram, "_milliseconds") || strings.HasSuffix(source.histogram, "_ms") {
		source.toMilliseconds = 1
	}
	return source, nil
}

var sidecar = &Source{
	port: sidecarPort, path: "/stats/prometheus",
	query:          "usedonly&filter=istio_requests_total",
	histogramQuery: "usedonly&filter=" + url.QueryEscape("istio_requests_total|istio_request_duration_milliseconds"),
	counter:        "istio_requests_total", histogram: "istio_request_duration_milliseconds", toMilliseconds: 1,
	counts: func(l labels) bool { return l.get("reporter") == "destination" },
	failed: func(l labels) (bool, error) {
		// Code 0 is a call that got no answer, which is all that shows of a version that hangs.
		if code := l.get("response_code"); code != "200" {
			return code == "0" || strings.HasPrefix(code, "5"), nil
		}
		switch l.get("grpc_response_status") {
		case "2", "4", "12", "13", "14", "15": // As in defaultErrors.
			return true, nil
		}
		return false, nil
	},
	// Istio's default retries UNAVAILABLE, calls that break off and, in older versions, 503.
	unretried: func(l labels) bool {
		code := l.get("response_code")
		return code != "0" && code != "503" && l.get("grpc_response_status") != "14"
	},
}

func (s *Source) String() string { return fmt.Sprintf("%s at :%d%s", s.counter, s.port, s.path) }

// NewClient returns a client for addresses that users choose. It follows no redirect, as that could lead anywhere.
func NewClient(timeout time.Duration) *http.Client {
	return &http.Client{
		Timeout:       timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy:                  http.ProxyFromEnvironment,
			MaxIdleConnsPerHost:    64, // Behind a proxy, all pods are one host.
			IdleConnTimeout:        10 * time.Second,
			DisableCompression:     true,
			MaxResponseHeaderBytes: 64 << 10,
		},
	}
}

// IsHTTP reports whether address is an http or https URL.
func IsHTTP(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && parsed.Host != "" && (parsed.Scheme == "http" || parsed.Scheme == "https")
}

// Scraper reads pods over connections that it keeps open.
type Scraper struct{ client *http.Client }

// New returns a Scraper.
func New() *Scraper { return &Scraper{client: NewClient(timeout)} }

// Read returns the totals of the pod at ip. Durations cost a sidecar more, so they are read only on request.
func (s *Scraper) Read(ctx context.Context, source *Source, ip string, durations bool) (verdict.Totals, error) {
	address := url.URL{Scheme: "http", Host: net.JoinHostPort(ip, strconv.Itoa(int(source.port))), Path: source.path, RawQuery: source.query}
	if durations {
		address.RawQuery = source.histogramQuery
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return verdict.Totals{}, err
	}
	request.Header.Set("Accept", "text/plain;version=0.0.4")
	response, err := s.client.Do(request)
	if err != nil {
		return verdict.Totals{}, errors.Unwrap(err) // The outer error only repeats the address.
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return verdict.Totals{}, fmt.Errorf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	totals, err := source.parse(http.MaxBytesReader(nil, response.Body, maxBody), durations)
	if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong {
		err = fmt.Errorf("its answer is longer than %d MiB", maxBody>>20)
	}
	return totals, err
}
