package istio

import (
	"testing"

	istio "istio.io/client-go/pkg/apis/networking/v1beta1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"github.com/usc-scheduler/usc/internal/mesh"
)

func TestOwnRetryOnIsFoundForTheContextThatARouteDelegatesTo(t *testing.T) {
	scheme, gateway := runtime.NewScheme(), &istio.VirtualService{}
	if err := istio.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	if err := yaml.Unmarshal([]byte(`
metadata: {name: front, namespace: edge}
spec:
  http:
    - {delegate: {name: pay-usc-8080, namespace: shop}, retries: {retryOn: 5xx}}
    - {delegate: {name: feed-usc}, retries: {retryOn: 5xx}}
    - {delegate: {name: cart-usc, namespace: shop}}`), gateway); err != nil {
		t.Fatal(err)
	}
	cache := fake.NewClientBuilder().WithScheme(scheme).WithIndex(gateway, mesh.Index, (&Mesh{}).Keys).WithObjects(gateway).Build()
	for key, want := range map[client.ObjectKey]bool{
		{Namespace: "shop", Name: "pay"}:  true,
		{Namespace: "edge", Name: "feed"}: true,
		{Namespace: "shop", Name: "feed"}: false,
		{Namespace: "shop", Name: "cart"}: false,
	} {
		if got, err := HasOwnRetryOn(t.Context(), cache, key); got != want || err != nil {
			t.Errorf("%s: got %t, %v, want %t", key, got, err, want)
		}
	}
}
