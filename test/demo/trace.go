package demo

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	istio "istio.io/client-go/pkg/apis/networking/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/tracing"
)

const routes = Service + "-usc"

func traceID(object metav1.Object) string { return tracing.Of(object).ID() }

// ledger remembers what was stamped with each trace-id, since later decisions overwrite routes and remove pods.
type ledger struct {
	mu          sync.Mutex
	routeWrites map[string]int
	pods        map[string]*corev1.Pod
}

func (s *story) keepLedger() {
	s.ledger.routeWrites, s.ledger.pods = map[string]int{}, map[string]*corev1.Pod{}
	for _, list := range []client.ObjectList{&corev1.PodList{}, &istio.VirtualServiceList{}} {
		changes, err := s.Client.Watch(s.T.Context(), list, &client.ListOptions{Namespace: s.Namespace, Raw: &metav1.ListOptions{ResourceVersion: "0"}})
		s.Must(err)
		go func() {
			for change := range changes.ResultChan() {
				s.ledger.record(change.Object)
			}
		}()
	}
}

func (l *ledger) record(object runtime.Object) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch object := object.(type) {
	case *corev1.Pod:
		l.pods[object.Name] = object
	case *istio.VirtualService:
		if object.Name == routes {
			l.routeWrites[traceID(object)]++
		}
	}
}

// layers says what placement, traffic and units did under a trace-id, or which of them doesn't carry it.
func (l *ledger) layers(id string) (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	nodes, units := map[string]int{}, map[string]int{}
	for _, pod := range l.pods {
		if unit := pod.Labels[v1alpha1.LabelUnit]; traceID(pod) == id && unit != "" {
			nodes[pod.Spec.NodeName]++
			units[unit]++
		}
	}
	switch {
	case len(nodes) == 0:
		return "", errors.New("no registered pod carries it")
	case l.routeWrites[id] == 0:
		return "", fmt.Errorf("the routes were written only under %v", l.routeWrites)
	}
	return fmt.Sprintf("  placement  pods bound: %s\n  traffic    writes of VirtualService %s: %d\n  units      pods registered: %s\n",
		list(nodes, "on"), routes, l.routeWrites[id], list(units, "in")), nil
}

func list(counts map[string]int, preposition string) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s %s", counts[name], preposition, name))
	}
	return strings.Join(parts, ", ")
}

// showTrace prints what the layers did under the trace-id of an object, and fails unless each carries it.
func (s *story) showTrace(origin metav1.Object) {
	id := traceID(origin)
	var layers string
	s.Eventually("trace-id "+id+" of "+origin.GetName()+" links the layers", func() (err error) {
		layers, err = s.ledger.layers(id)
		return err
	})
	s.say("trace-id %s\n%s", id, layers)
}
