package admission

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// admitPod returns a pod as the webhook leaves it, with a cache that may lag behind the API server.
func admitPod(t *testing.T, pod string, cached, live []client.Object) string {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		t.Fatal(err)
	}
	viewOf := func(objects []client.Object) view {
		reader := fake.NewClientBuilder().WithScheme(scheme).WithObjects(objects...).Build()
		return view{reader, lookup.NewResolver(reader, nil)}
	}
	response := admission.WithDefaulter[*corev1.Pod](scheme, podAdmission{cached: viewOf(cached), live: viewOf(live), schedulerName: "usc"}).Handle(t.Context(),
		admission.Request{AdmissionRequest: admissionv1.AdmissionRequest{Namespace: "shop", Operation: admissionv1.Create, Object: runtime.RawExtension{Raw: []byte(pod)}}})
	if !response.Allowed {
		t.Fatal(response.Result.Message)
	}
	var patch jsonpatch.Patch
	if err := json.Unmarshal(response.Patch, &patch); err != nil {
		t.Fatal(err)
	}
	patched, err := patch.Apply([]byte(pod))
	if err != nil {
		t.Fatal(err)
	}
	return string(patched)
}

func payContext() *v1alpha1.SchedulingContext {
	return &v1alpha1.SchedulingContext{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "pay"}, Spec: v1alpha1.SchedulingContextSpec{
		ComputeProfile: "go", Constraints: []v1alpha1.Constraint{{Key: "env", Operator: v1alpha1.OperatorExists}},
	}}
}

func goProfile() *v1alpha1.ComputeProfile {
	return &v1alpha1.ComputeProfile{ObjectMeta: metav1.ObjectMeta{Name: "go"}, Spec: v1alpha1.ComputeProfileSpec{
		Tolerations: []corev1.Toleration{{Key: "pool"}}, GoRuntime: &v1alpha1.GoRuntime{MemoryLimitPercent: 90},
	}}
}

func TestPodKeepsFieldsOfANewerKubernetes(t *testing.T) {
	objects := []client.Object{payContext(), goProfile()}
	got := admitPod(t, `{"apiVersion":"v1","kind":"Pod","metadata":{"labels":{"usc.io/context":"pay"}},"spec":{"future":1,
		"tolerations":[{"key":"own","future":2}],
		"affinity":{"nodeAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":{"nodeSelectorTerms":[{"future":3,"matchExpressions":[{"key":"own","operator":"Exists","future":4}]}]}}},
		"containers":[{"name":"c","future":5,"env":[{"name":"OWN","future":6}],"resources":{"limits":{"cpu":"2"}}}]}}`, objects, objects)
	if strings.Count(got, `"future"`) != 6 || !strings.Contains(got, `"pool"`) || !strings.Contains(got, "GOMAXPROCS") || !strings.Contains(got, `"key":"env"`) {
		t.Errorf("got %s", got)
	}
}

func TestPodSeesWhatTheCacheHasNotYet(t *testing.T) {
	replicaSet := func(generation int64, replicas int32) *appsv1.ReplicaSet {
		return &appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "pay-1", UID: "set", Generation: generation},
			Spec:       appsv1.ReplicaSetSpec{Replicas: &replicas}, Status: appsv1.ReplicaSetStatus{Replicas: 2},
		}
	}
	scaled := replicaSet(2, 5)
	got := admitPod(t, `{"apiVersion":"v1","kind":"Pod","metadata":{"labels":{"usc.io/context":"pay"},
		"ownerReferences":[{"apiVersion":"apps/v1","kind":"ReplicaSet","name":"pay-1","uid":"set","controller":true}]},"spec":{}}`,
		[]client.Object{replicaSet(1, 2)}, []client.Object{scaled, payContext(), goProfile()})
	if !strings.Contains(got, tracing.OfGeneration(scaled).ID()) || !strings.Contains(got, `"pool"`) {
		t.Errorf("want the scale-out's trace and the profile's toleration, got %s", got)
	}
}
