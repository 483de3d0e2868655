package guard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"golang.org/x/time/rate"

	"github.com/usc-scheduler/usc/internal/scrape"
)

const (
	// queriesPerSecond is shared by all releases.
	queriesPerSecond = 20
	queryTimeout     = 10 * time.Second
	maxResult        = 1 << 20
)

type prometheus struct {
	// api is nil when the chart names no Prometheus.
	api            promv1.API
	limiter        *rate.Limiter
	namespaceLabel string
	// turns holds a channel for each namespace.
	turns sync.Map
}

func newPrometheus(address, namespaceLabel string) (*prometheus, error) {
	if address == "" {
		return &prometheus{}, nil
	}
	if !scrape.IsHTTP(address) {
		return nil, errors.New("it is not an http or https URL")
	}
	httpClient := scrape.NewClient(queryTimeout + time.Second)
	httpClient.Transport = boundedBodies{httpClient.Transport}
	client, err := api.NewClient(api.Config{Address: address, Client: httpClient})
	if err != nil {
		return nil, err
	}
	return &prometheus{api: promv1.NewAPI(client), limiter: rate.NewLimiter(queriesPerSecond, queriesPerSecond), namespaceLabel: namespaceLabel}, nil
}

// queryIn is query, on the series of one namespace.
func (p *prometheus) queryIn(ctx context.Context, namespace, query string) ([]float64, error) {
	if p.api == nil {
		return nil, errors.New("USC's chart names no Prometheus in prometheus.url")
	}
	if err := p.awaitTurn(ctx, namespace); err != nil {
		return nil, err
	}
	if p.namespaceLabel == "" {
		return p.query(ctx, query)
	}
	confined, err := confine(query, p.namespaceLabel, namespace)
	if err != nil {
		return nil, err
	}
	values, err := p.query(ctx, confined)
	if err == nil && len(values) == 0 {
		err = fmt.Errorf("it has an empty result; checks see only series with %s=%q", p.namespaceLabel, namespace)
	}
	return values, err
}

// awaitTurn lets one query of a namespace queue for the shared rate, so that its many checks delay only its own.
func (p *prometheus) awaitTurn(ctx context.Context, namespace string) error {
	known, _ := p.turns.LoadOrStore(namespace, make(chan struct{}, 1))
	turn := known.(chan struct{})
	select {
	case <-ctx.Done():
		return ctx.Err()
	case turn <- struct{}{}:
	}
	defer func() { <-turn }()
	return p.limiter.Wait(ctx)
}

// query returns the value of each series in an instant query's result.
func (p *prometheus) query(ctx context.Context, query string) ([]float64, error) {
	result, _, err := p.api.Query(ctx, query, time.Time{}, promv1.WithTimeout(queryTimeout))
	if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong {
		return nil, fmt.Errorf("its result is longer than %d MiB; aggregate it", maxResult>>20)
	}
	if failure, quotesURL := errors.AsType[*url.Error](err); quotesURL {
		return nil, fmt.Errorf("asking Prometheus: %w", failure.Err)
	}
	if err != nil {
		return nil, err
	}
	switch result := result.(type) {
	case *model.Scalar:
		return []float64{float64(result.Value)}, nil
	case model.Vector:
		values := make([]float64, len(result))
		for i, sample := range result {
			if sample.Histogram != nil {
				return nil, errors.New("its result is a histogram, not a number")
			}
			values[i] = float64(sample.Value)
		}
		return values, nil
	}
	return nil, errors.New("its result is neither a scalar nor an instant vector")
}

type boundedBodies struct{ http.RoundTripper }

func (b boundedBodies) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := b.RoundTripper.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxResult)
	}
	return response, err
}
