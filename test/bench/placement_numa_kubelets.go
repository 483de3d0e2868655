package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox/kubelet"
	"github.com/usc-scheduler/usc/test/sandbox/machine"
)

// kubelets admits pods in the order of its watch, and does nothing else that a node does.
type kubelets struct {
	ctx    context.Context
	logf   func(string, ...any)
	pods   corev1client.PodInterface
	lister corelisters.PodLister

	mu       sync.Mutex
	machines map[string]*machine.Machine
	// ending holds the pods that were seen bound, and whether they are terminating.
	ending map[types.UID]bool
	tally  tally
}

type tally struct {
	placed, refused int
	lastEvent       time.Time
}

func startKubelets(r *harness.Runner, clientset kubernetes.Interface, machines map[string]*machine.Machine) *kubelets {
	factory := informers.NewSharedInformerFactoryWithOptions(clientset, 0, informers.WithNamespace(metav1.NamespaceDefault))
	pods := factory.Core().V1().Pods()
	k := &kubelets{
		ctx: r.Context(), logf: r.Logf, pods: clientset.CoreV1().Pods(metav1.NamespaceDefault), lister: pods.Lister(),
		machines: machines, ending: map[types.UID]bool{},
	}
	_, err := pods.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		UpdateFunc: func(_, pod any) { k.sync(pod.(*corev1.Pod)) }, //nolint:forbidigo // The signature is client-go's.
	})
	r.Must(err)
	stop := make(chan struct{})
	r.Cleanup(func() { close(stop) })
	factory.Start(stop)
	factory.WaitForCacheSync(stop)
	return k
}

func (k *kubelets) sync(pod *corev1.Pod) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.tally.lastEvent = time.Now()
	m := k.machines[pod.Spec.NodeName]
	switch ending, seen := k.ending[pod.UID]; {
	case m == nil || ending:
	case !seen:
		k.admit(m, pod)
	case pod.DeletionTimestamp != nil:
		k.ending[pod.UID] = true
		k.later(func() error {
			k.mu.Lock()
			m.Remove(pod.UID)
			k.mu.Unlock()
			// A kubelet frees a pod some time before the API server hears of it.
			k.later(func() error { return k.remove(pod.Name, pod.UID) })
			return nil
		})
	}
}

func (k *kubelets) admit(m *machine.Machine, pod *corev1.Pod) {
	k.tally.placed++
	result := m.Admit(pod)
	if k.ending[pod.UID] = !result.Admit; !result.Admit {
		if k.tally.refused++; pod.Spec.SchedulerName != corev1.DefaultSchedulerName {
			k.logf("%s refused %s: %s", pod.Spec.NodeName, pod.Name, result.Message)
		}
		k.later(func() error { return k.remove(pod.Name, pod.UID) })
		return
	}
	k.later(func() error {
		started := fmt.Appendf(nil, `{"status":{"startTime":%q}}`, time.Now().UTC().Format(time.RFC3339))
		_, err := k.pods.Patch(k.ctx, pod.Name, types.MergePatchType, started, metav1.PatchOptions{}, "status")
		return err
	})
}

// later acts after 100 to 600 ms, as a kubelet takes time to start or stop a pod.
func (k *kubelets) later(act func() error) {
	time.AfterFunc(100*time.Millisecond+rand.N(500*time.Millisecond), func() {
		if err := act(); err != nil && k.ctx.Err() == nil {
			k.logf("a kubelet's write failed: %v", err)
		}
	})
}

func (k *kubelets) remove(name string, uid types.UID) error {
	return client.IgnoreNotFound(k.pods.Delete(k.ctx, name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &uid}}))
}

func (k *kubelets) counts() tally {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.tally
}

// list returns the wanted pods, by name.
func (k *kubelets) list(wanted func(*corev1.Pod) bool) []*corev1.Pod {
	pods, _ := k.lister.List(labels.Everything()) // A lister never fails.
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !wanted(pod) })
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	return pods
}

func (k *kubelets) reports() (reports []*nrt.NodeResourceTopology) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for name, m := range k.machines {
		reports = append(reports, m.Report(name))
	}
	return reports
}

// admitsInTurn returns those of pods that pass a kubelet's checks of totals and zones, and leaves the node as it was.
func (k *kubelets) admitsInTurn(name string, pods []*corev1.Pod) (admitted []*corev1.Pod) {
	k.mu.Lock()
	defer k.mu.Unlock()
	m := k.machines[name]
	defer m.Keep(m.Pods())
	node := &corev1.Node{Status: corev1.NodeStatus{Capacity: m.Capacity()}}
	for _, pod := range pods {
		trial := *pod
		trial.UID = uuid.NewUUID()
		if kubelet.FitsResources(node, pod, m.Pods()) == nil && m.Admit(&trial).Admit {
			admitted = append(admitted, pod)
		}
	}
	return admitted
}
