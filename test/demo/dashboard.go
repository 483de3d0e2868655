package demo

import (
	"context"

	"k8s.io/client-go/rest"

	"github.com/usc-scheduler/usc/internal/dashboard/access"
	"github.com/usc-scheduler/usc/test/harness"
)

// ServeDashboard keeps the dashboard on a loopback port until ctx ends, as `kubectl usc dashboard` does.
// It returns the address once the page loads from there.
func ServeDashboard(ctx context.Context, config *rest.Config) (string, error) {
	client, err := access.NewClient(config)
	if err != nil {
		return "", err
	}
	proxy, err := client.Listen(ctx, 0)
	if err != nil {
		return "", err
	}
	go func() { _ = proxy.Serve(ctx) }() // The fetch below shows whether it serves.
	_, err = harness.Fetch(ctx, proxy.URL(), "")
	return proxy.URL(), err
}
