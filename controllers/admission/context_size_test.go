package admission

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

func TestLimitsRefuseOnlyWhatAddsToAContext(t *testing.T) {
	matching := func(namespace, name string, pattern v1alpha1.Text, uscid string) *v1alpha1.SchedulingContext {
		sc := &v1alpha1.SchedulingContext{}
		sc.Namespace, sc.Name, sc.UID = namespace, name, types.UID(name)
		sc.Spec.USCID, sc.Spec.Constraints = uscid, []v1alpha1.Constraint{{Key: "k", Operator: v1alpha1.OperatorMatchRegex, Value: &pattern}}
		return sc
	}
	const large, tooLarge = "a{999}b{990}", "a{999}b{999}c{999}"
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	stored := fake.NewClientBuilder().WithScheme(scheme)
	for i := range 500 {
		stored.WithObjects(matching("full", fmt.Sprint(i), large, ""))
	}
	sizes := contextSizes{cached: stored.Build(), remembered: lru.New(sizesRemembered)}
	for name, c := range map[string]struct {
		old, sc *v1alpha1.SchedulingContext
		refused bool
	}{
		"one more in a full namespace":     {nil, matching("full", "new", "a", ""), true},
		"one more in another":              {nil, matching("shop", "new", large, ""), false},
		"a longer one in a full namespace": {matching("full", "0", large, ""), matching("full", "0", large, "x"), true},
		"a shorter one":                    {matching("full", "0", large, ""), matching("full", "0", "a", ""), false},
		"new patterns past the limit":      {matching("shop", "a", large, ""), matching("shop", "a", tooLarge, ""), true},
		"stored patterns past the limit":   {matching("shop", "a", tooLarge, ""), matching("shop", "a", tooLarge, "x"), false},
	} {
		if err := sizes.check(t.Context(), c.old, c.sc, field.NewPath("spec")); (err != nil) != c.refused {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
