// Package metricsapi serves the pod metrics of metrics.k8s.io, as metrics-server does, for simulated pods.
package metricsapi

import (
	"encoding/json"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	corelisters "k8s.io/client-go/listers/core/v1"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/usc-scheduler/usc/test/sandbox/workload"
)

const (
	// Prefix is the path under which the API is served.
	Prefix = "/apis/metrics.k8s.io/v1beta1"

	idleMilliCPU = 1
	memoryBytes  = 64 << 20
)

type api struct {
	pods corelisters.PodLister
	cpu  func(*corev1.Pod) (float64, bool)
}

// Handler serves the API. cpu gives the cores that a pod is using, or false if it has no metrics.
func Handler(pods corelisters.PodLister, cpu func(*corev1.Pod) (float64, bool)) http.Handler {
	a := api{pods: pods, cpu: cpu}
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+Prefix, discover)
	mux.HandleFunc("GET "+Prefix+"/pods", a.list)
	mux.HandleFunc("GET "+Prefix+"/namespaces/{namespace}/pods", a.list)
	mux.HandleFunc("GET "+Prefix+"/namespaces/{namespace}/pods/{name}", a.get)
	return mux
}

func discover(w http.ResponseWriter, _ *http.Request) {
	respond(w, &metav1.APIResourceList{
		TypeMeta:     metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"},
		GroupVersion: metrics.SchemeGroupVersion.String(),
		APIResources: []metav1.APIResource{{Name: "pods", Kind: "PodMetrics", Namespaced: true, Verbs: []string{"get", "list"}}},
	})
}

func (a api) list(w http.ResponseWriter, r *http.Request) {
	selector, err := labels.Parse(r.URL.Query().Get("labelSelector"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	pods, _ := a.pods.Pods(r.PathValue("namespace")).List(selector) // Listers don't fail.
	list := &metrics.PodMetricsList{TypeMeta: typeMeta("PodMetricsList"), Items: []metrics.PodMetrics{}}
	for _, pod := range pods {
		if item := a.measure(pod); item != nil {
			list.Items = append(list.Items, *item)
		}
	}
	respond(w, list)
}

func (a api) get(w http.ResponseWriter, r *http.Request) {
	if pod, err := a.pods.Pods(r.PathValue("namespace")).Get(r.PathValue("name")); err == nil {
		if item := a.measure(pod); item != nil {
			respond(w, item)
			return
		}
	}
	http.NotFound(w, r)
}

// measure charges all of a pod's use to its first container.
func (a api) measure(pod *corev1.Pod) *metrics.PodMetrics {
	cores, found := a.cpu(pod)
	if !found {
		return nil
	}
	return &metrics.PodMetrics{
		TypeMeta:   typeMeta("PodMetrics"),
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, Labels: pod.Labels},
		Timestamp:  metav1.Now(),
		Window:     metav1.Duration{Duration: workload.CPUWindow},
		Containers: []metrics.ContainerMetrics{{Name: pod.Spec.Containers[0].Name, Usage: corev1.ResourceList{
			corev1.ResourceCPU:    *resource.NewMilliQuantity(idleMilliCPU+int64(cores*1000), resource.DecimalSI),
			corev1.ResourceMemory: *resource.NewQuantity(memoryBytes, resource.BinarySI),
		}}},
	}
}

func typeMeta(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: metrics.SchemeGroupVersion.String(), Kind: kind}
}

func respond(w http.ResponseWriter, object runtime.Object) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(object) // The caller has gone.
}
