package harness

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/util/retry"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Create creates objects, in the test's namespace unless they name another.
func (e *Env) Create(objects ...client.Object) {
	e.T.Helper()
	for _, object := range objects {
		e.Must(e.TryCreate(object))
	}
}

// TryCreate is Create for an object that may be refused.
func (e *Env) TryCreate(object client.Object) error {
	e.adopt(object)
	if service, ok := object.(*corev1.Service); ok && e.AppProtocol != "" {
		service.Spec.Ports[0].AppProtocol = new(e.AppProtocol)
	}
	return e.Client.Create(e.T.Context(), object)
}

// Get reads the named object into object.
func (e *Env) Get(name string, object client.Object) {
	e.T.Helper()
	e.Must(e.TryGet(name, object))
}

// TryGet is Get for use in Eventually.
func (e *Env) TryGet(name string, object client.Object) error {
	return e.Client.Get(e.T.Context(), client.ObjectKey{Namespace: cmp.Or(object.GetNamespace(), e.Namespace), Name: name}, object)
}

// Update reads object afresh, calls change, and writes it back. It starts over after a conflict.
func (e *Env) Update(object client.Object, change func()) {
	e.T.Helper()
	e.Must(e.TryUpdate(object, change))
}

// TryUpdate is Update for a change that may be refused.
func (e *Env) TryUpdate(object client.Object, change func()) error {
	patience := retry.DefaultRetry
	patience.Steps = 50
	return retry.RetryOnConflict(patience, func() error {
		if err := e.TryGet(object.GetName(), object); err != nil {
			return err
		}
		change()
		return e.Client.Update(e.T.Context(), object)
	})
}

// Annotate sets an annotation, such as workload.ErrorRateAnnotation on a pod.
func (e *Env) Annotate(object client.Object, key, value string) {
	e.T.Helper()
	e.Update(object, func() { object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{key: value})) })
}

// Delete deletes objects, without waiting for them to go.
func (e *Env) Delete(objects ...client.Object) {
	e.T.Helper()
	for _, object := range objects {
		e.Must(e.Client.Delete(e.T.Context(), object))
	}
}

// Pods lists the namespace's pods that match a selector such as "app=pay", apart from those being deleted.
func (e *Env) Pods(selector string) []corev1.Pod {
	e.T.Helper()
	list, err := e.Clientset.CoreV1().Pods(e.Namespace).List(e.T.Context(), metav1.ListOptions{LabelSelector: selector})
	e.Must(err)
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
}

// ReadyPods is Pods without the unready ones.
func (e *Env) ReadyPods(selector string) []corev1.Pod {
	e.T.Helper()
	return slices.DeleteFunc(e.Pods(selector), func(pod corev1.Pod) bool { return !podutil.IsPodReady(&pod) })
}

// Apply runs `kubectl apply` on YAML text, in which $NS stands for the namespace.
func (e *Env) Apply(manifests string) {
	e.T.Helper()
	e.Must(e.TryApply(manifests))
}

// TryApply is Apply for manifests that may be refused. The error holds kubectl's message.
func (e *Env) TryApply(manifests string) error {
	manifests = strings.ReplaceAll(manifests, "$NS", e.Namespace)
	if e.Provider != "" && !strings.Contains(manifests, "provider:") {
		manifests = strings.ReplaceAll(manifests, "traffic: {", "traffic: {provider: "+string(e.Provider)+", ")
	}
	for documents := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifests)); ; {
		object := &metav1.PartialObjectMetadata{}
		if documents.Decode(object) != nil { // kubectl reports what is malformed.
			break
		}
		e.adopt(object)
	}
	return e.Sandbox.Apply(e.T.Context(), manifests, "--namespace", e.Namespace)
}

// Kubectl runs the real kubectl in the namespace, and returns its output.
func (e *Env) Kubectl(args ...string) string {
	e.T.Helper()
	output, err := e.TryKubectl(args...)
	e.Must(err)
	return output
}

// TryKubectl is Kubectl for a command that may fail. The error holds kubectl's message.
func (e *Env) TryKubectl(args ...string) (string, error) {
	// The flag goes last, because kubectl finds no plugin behind a flag.
	return e.Sandbox.Kubectl(e.T.Context(), append(slices.Clip(args), "--namespace", e.Namespace)...)
}
