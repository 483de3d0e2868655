// Package harness gives a test or a benchmark its own namespace and nodes on a sandbox.
// Its methods fail the test rather than return errors, except those whose names start with Try.
package harness

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"strings"
	"sync"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/sandbox"
)

// OwnerLabel is on a test's nodes, with its namespace as the value.
const OwnerLabel = "sandbox.usc.io/namespace"

// NodeSelectorAnnotation on a namespace makes the API server add a node selector to each of its pods.
const NodeSelectorAnnotation = "scheduler.alpha.kubernetes.io/node-selector"

// T is the part of testing.T that the harness needs. Benchmarks have it too.
type T interface {
	Name() string
	Context() context.Context
	Helper()
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
	Failed() bool
	Cleanup(func())
}

// Env is one test's part of a sandbox.
type Env struct {
	*sandbox.Sandbox
	T T
	// Namespace is unique, so it also makes names for cluster-scoped objects and regions; see Name.
	Namespace string
	// Provider is added by Apply to each `traffic: {` of manifests that name no provider.
	Provider v1alpha1.Provider
	// AppProtocol is given by Create to a Service's first port.
	AppProtocol string

	mu            sync.Mutex
	clusterScoped []client.Object
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// New makes a namespace whose pods can land only on the nodes of Env.Node. When the test ends, everything
// that it made through the Env is deleted, after a dump if it failed.
func New(t T, s *sandbox.Sandbox) *Env {
	t.Helper()
	name := notInName.ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "-")
	return NewNamed(t, s, strings.Trim(name[:min(len(name), 24)], "-")+"-"+rand.String(4))
}

// NewNamed is New with a given namespace.
func NewNamed(t T, s *sandbox.Sandbox, namespace string) *Env {
	t.Helper()
	e := &Env{Sandbox: s, T: t, Namespace: namespace}
	t.Cleanup(e.finish)
	e.Must(s.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: namespace, Annotations: map[string]string{NodeSelectorAnnotation: OwnerLabel + "=" + namespace},
	}}))
	return e
}

// Name returns NAMESPACE-suffix, which no other test uses.
func (e *Env) Name(suffix string) string { return e.Namespace + "-" + suffix }

// Must fails the test on an error.
func (e *Env) Must(err error) {
	e.T.Helper()
	if err != nil {
		e.T.Fatalf("%v", err)
	}
}

func (e *Env) finish() {
	ctx := context.WithoutCancel(e.T.Context())
	if e.T.Failed() {
		e.dump(ctx)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: e.Namespace}}
	for _, object := range append([]client.Object{namespace}, e.clusterScoped...) {
		if err := e.Client.Delete(ctx, object); client.IgnoreNotFound(err) != nil && !errors.Is(err, syscall.ECONNREFUSED) { // A benchmark may have closed its sandbox.
			e.T.Logf("cleaning up %s: %v", object.GetName(), err)
		}
	}
}

// adopt puts an object in the namespace, or notes a cluster-scoped one for deletion.
func (e *Env) adopt(object client.Object) {
	if namespaced, err := e.Client.IsObjectNamespaced(object); err != nil || namespaced {
		object.SetNamespace(cmp.Or(object.GetNamespace(), e.Namespace))
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.clusterScoped = append(e.clusterScoped, object)
}
