package istio

import (
	"cmp"
	"context"
	"fmt"

	istio "istio.io/client-go/pkg/apis/networking/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/internal/mesh"
)

// HasOwnRetryOn reports whether a route that delegates to a context's plan chooses for itself which
// failures are retried. It is for a cache that has mesh.Index.
func HasOwnRetryOn(ctx context.Context, cache client.Reader, key client.ObjectKey) (bool, error) {
	var services istio.VirtualServiceList
	if err := cache.List(ctx, &services, client.MatchingFields{mesh.Index: ofContext + key.String()}, client.UnsafeDisableDeepCopy); err != nil {
		return false, fmt.Errorf("listing VirtualServices: %w", err)
	}
	for _, vs := range services.Items {
		for _, route := range vs.Spec.Http {
			if route.GetRetries().GetRetryOn() == "" {
				continue
			}
			if name, _, _ := mesh.ParseName(route.Delegate.GetName()); name == key.Name && cmp.Or(route.Delegate.GetNamespace(), vs.Namespace) == key.Namespace {
				return true, nil
			}
		}
	}
	return false, nil
}
