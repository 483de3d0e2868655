package istio

import (
	"testing"
	"time"

	istio "istio.io/client-go/pkg/apis/networking/v1beta1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"github.com/usc-scheduler/usc/internal/mesh"
	"github.com/usc-scheduler/usc/internal/plan"
)

// The annotations and names are a stored format: an upgrade must find its waits and rollbacks in them.
func TestStoredObjectsAreReadAndLeftAsTheyAre(t *testing.T) {
	const meta = `metadata: {namespace: shop, labels: {app.kubernetes.io/managed-by: usc}, annotations: {usc.io/owner: shop/pay`
	scheme, m := runtime.NewScheme(), &Mesh{RootNamespace: "istio-system", Domain: "cluster.local"}
	if err := istio.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	builder := fake.NewClientBuilder().WithScheme(scheme).WithIndex(m.Kinds()[0], mesh.Index, m.Keys).WithIndex(m.Kinds()[1], mesh.Index, m.Keys)
	for text, object := range map[string]client.Object{
		meta + `, usc.io/service: pay, usc.io/memory: '{"routes":{"(others)":[{"subset":"s","weight":100}]},"rolledBack":["uid"]}'}, name: pay-usc}
spec: {exportTo: ["*"], http: [{name: (others), route: [{destination: {host: pay.shop.svc.cluster.local, subset: s}, weight: 100}]}]}`: &istio.VirtualService{},
		meta + `}, name: pay-usc-root}
spec: {hosts: [pay.shop.svc.cluster.local], http: [{delegate: {name: pay-usc, namespace: shop}}]}`: &istio.VirtualService{},
		meta + `, usc.io/declared: '{"s":"2027-01-01T00:00:00Z"}'}, name: pay-usc}
spec: {host: pay.shop.svc.cluster.local, subsets: [{name: s, labels: {a: b}}]}`: &istio.DestinationRule{},
	} {
		if err := yaml.Unmarshal([]byte(text), object); err != nil {
			t.Fatal(err)
		}
		builder.WithObjects(object)
	}
	m.Client = builder.Build()

	s, err := m.Read(t.Context(), mesh.Owner{Namespace: "shop", Name: "pay"})
	if err != nil {
		t.Fatal(err)
	}
	service, memory := s.Written().Recall()
	if err := s.Survey(t.Context(), mesh.Service{Name: service}); err != nil {
		t.Fatal(err)
	}
	c, next := &mesh.Changes{}, &plan.Plan{Subsets: s.Written().Declared, Memory: memory, Routes: []plan.Route{{Name: "(others)", Destinations: memory.Routes["(others)"]}}}
	s.Declare(c, next, mesh.Waits{})
	s.Route(c, next, false, mesh.Waits{})
	if !c.Empty() || len(memory.RolledBack) != 1 || !next.Subsets[0].Since.Equal(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)) {
		t.Errorf("read %+v, and would write %+v", next, c)
	}
}
