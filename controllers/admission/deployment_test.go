package admission

import (
	"fmt"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// deploymentRefusal admits a Deployment, which is new if old is empty, and returns why it was refused.
func deploymentRefusal(t *testing.T, release *v1alpha1.Release, old, updated string) string {
	t.Helper()
	scheme := runtime.NewScheme()
	if err := (&runtime.SchemeBuilder{appsv1.AddToScheme, v1alpha1.AddToScheme}).AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	sc := &v1alpha1.SchedulingContext{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "pay"}, Spec: v1alpha1.SchedulingContextSpec{Release: release}}
	holder := deploymentHolder{live: fake.NewClientBuilder().WithScheme(scheme).WithObjects(sc).Build()}
	response := admission.WithDefaulter[*appsv1.Deployment](scheme, holder).Handle(t.Context(), admission.Request{AdmissionRequest: admissionv1.AdmissionRequest{
		Namespace: "shop", OldObject: runtime.RawExtension{Raw: []byte(old)}, Object: runtime.RawExtension{Raw: []byte(updated)},
	}})
	if response.Allowed {
		return ""
	}
	return response.Result.Message
}

func TestPodFieldThatUSCDoesNotKnowIsNotReleased(t *testing.T) {
	const (
		joined    = `"labels":{"usc.io/context":"pay"}`
		relabeled = `"labels":{"usc.io/context":"pay","biz-version":"v2"}`
		restarted = joined + `,"annotations":{"kubectl.kubernetes.io/restartedAt":"now"}`
		newer     = `,"newerField":true`
	)
	pay := func(metadata, container string) string {
		return fmt.Sprintf(`{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"pay","uid":"1"},
			"spec":{"template":{"metadata":{%s},"spec":{"containers":[{"name":"app"%s}]}}}}`, metadata, container)
	}
	for name, test := range map[string]struct {
		release      *v1alpha1.Release
		old, updated string
		refused      bool
	}{
		"the only change":   {&v1alpha1.Release{}, pay(joined, ""), pay(joined, newer), true},
		"in a new version":  {&v1alpha1.Release{}, pay(joined, newer), pay(relabeled, newer), true},
		"its removal":       {&v1alpha1.Release{}, pay(joined, newer), pay(joined, ""), true},
		"a restart":         {&v1alpha1.Release{}, pay(joined, newer), pay(restarted, newer), false},
		"leaving":           {&v1alpha1.Release{}, pay(joined, ""), pay("", newer), false},
		"without a release": {nil, pay(joined, ""), pay(joined, newer), false},
	} {
		got := deploymentRefusal(t, test.release, test.old, test.updated)
		if (got != "") != test.refused || (test.refused && !strings.Contains(got, "containers[0].newerField")) {
			t.Errorf("%s: the refusal is %q", name, got)
		}
	}
}

func TestDeploymentWithAGeneratedNameMayRecreateWithoutARelease(t *testing.T) {
	const generated = `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"generateName":"pay-"},
		"spec":{"strategy":{"type":"Recreate"},"template":{"metadata":{"labels":{"usc.io/context":"pay"}}}}}`
	if got := deploymentRefusal(t, nil, "", generated); got != "" {
		t.Error(got)
	}
}

func TestPodRemovalThatTheOlderChartSendsIsAllowed(t *testing.T) {
	response := deploymentHolder{}.escapes(clientscheme.Scheme).Handle(t.Context(), admission.Request{AdmissionRequest: admissionv1.AdmissionRequest{
		Operation: admissionv1.Delete, Resource: metav1.GroupVersionResource{Version: "v1", Resource: "pods"},
		OldObject: runtime.RawExtension{Raw: []byte(`{"apiVersion":"v1","kind":"Pod"}`)},
	}})
	if !response.Allowed {
		t.Error(response.Result.Message)
	}
}
