package istio

import (
	"encoding/json"
	"testing"
	"time"

	networking "istio.io/api/networking/v1alpha3"
	istio "istio.io/client-go/pkg/apis/networking/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/internal/mesh"
)

func FuzzASubsetIsDeclaredOnlySinceATimeThatWasStored(f *testing.F) {
	for _, seed := range []string{`{"s":"2027-01-01T00:00:00Z","gone":"2027-01-01T00:00:00Z"}`, `{"s":5}`, `{"s":null}`, `[]`, ``} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, stored string) {
		rule := &istio.DestinationRule{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{mesh.AnnotationDeclared: stored}}}
		rule.Spec.Subsets = []*networking.Subset{{Name: "s"}}
		var texts map[string]string
		err := json.Unmarshal([]byte(stored), &texts)
		for _, subset := range declaredBy(rule) {
			// A time that was made up would cut short the wait for proxies to learn of the subset.
			if since, timeErr := time.Parse(time.RFC3339, texts[subset.Name]); err != nil || timeErr != nil || !since.Equal(subset.Since) {
				t.Fatalf("%s was read as %+v", stored, subset)
			}
		}
	})
}
