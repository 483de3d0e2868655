package topology

import (
	"sync"
	"time"

	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/usc-scheduler/usc/internal/numa"
)

// nodes holds the nodes that have a NodeResourceTopology, and the pods that wait for one of them to change.
type nodes struct {
	pods     cache.Indexer
	objects  corelisters.NodeLister
	activate func(map[string]*corev1.Pod)
	synced   []cache.InformerSynced
	// outdated holds the nodes where a pod's annotation needs correcting.
	outdated workqueue.TypedRateLimitingInterface[string]

	mu      sync.Mutex
	byName  map[string]*node
	waiting map[types.UID]*waiter
}

type node struct {
	// Node is nil if the report is unusable, and then flaw says why.
	*numa.Node
	flaw error
	// changed, if anybody waits, is closed at the next change.
	changed chan struct{}
}

func (n *node) usable() bool { return n != nil && n.Node != nil }

func (n *node) wake() {
	if n != nil && n.changed != nil {
		close(n.changed)
		n.changed = nil
	}
}

// waiter is a pod that some nodes were refused for.
type waiter struct {
	pod   *corev1.Pod
	claim *numa.Claim
	nodes sets.Set[string]
}

func (n *nodes) empty() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.byName) == 0
}

// forecast judges a pod on a node. It notes a refusal under the same lock, so no wake-up can slip by.
func (n *nodes) forecast(pod *corev1.Pod, c *cycle, object *corev1.Node) numa.Verdict {
	n.mu.Lock()
	defer n.mu.Unlock()
	verdict := n.judge(c, object.Name, object.Annotations)
	if verdict.Refusal == "" {
		return verdict
	}
	if n.waiting[pod.UID] == nil {
		if _, exists, _ := n.pods.Get(pod); !exists { // An informer's store never fails.
			return verdict
		}
		n.waiting[pod.UID] = &waiter{nodes: sets.New[string]()}
	}
	w := n.waiting[pod.UID]
	w.pod, w.claim = pod, c.claim
	w.nodes.Insert(object.Name)
	return verdict
}

func (n *nodes) judge(c *cycle, name string, annotations map[string]string) numa.Verdict {
	switch known := n.byName[name]; {
	case known.usable():
		return known.Forecast(c.claim, annotations, c.without, c.ahead)
	case !needsReport(c.claim):
		return numa.Verdict{}
	case known != nil:
		return numa.Verdict{Final: true, Refusal: "node(s) had an unusable NodeResourceTopology: " + known.flaw.Error()}
	default:
		return numa.Verdict{Final: true, Refusal: "node(s) had no NodeResourceTopology, so their NUMA zones are unknown"}
	}
}

// claimOf returns the claim of a nominated pod.
func (n *nodes) claimOf(pod *corev1.Pod) *numa.Claim {
	n.mu.Lock()
	defer n.mu.Unlock()
	if w := n.waiting[pod.UID]; w != nil {
		return w.claim
	}
	return &numa.Claim{UID: pod.UID, Demand: numa.DemandOf(pod)}
}

// change applies a change to a node with a usable report. apply returns whether anything changed.
func (n *nodes) change(name string, apply func(*numa.Node) bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if known := n.byName[name]; known.usable() && apply(known.Node) {
		n.announce(name, false)
	}
}

// announce wakes the pods that wait for their turn on a node, and retries the refused ones that it
// would now take. A new report may also show whom a pod could preempt.
func (n *nodes) announce(name string, newReport bool) {
	known := n.byName[name]
	known.wake()
	if known.usable() && len(known.Corrections()) > 0 {
		n.outdated.Add(name)
	}
	retry := map[string]*corev1.Pod{}
	for uid, w := range n.waiting {
		if !w.nodes.Has(name) {
			continue
		}
		verdict := n.judge(&cycle{claim: w.claim}, name, n.annotations(name))
		if verdict.Refusal == "" || newReport && !verdict.Final && corev1helpers.PodPriority(w.pod) > 0 {
			w.nodes.Delete(name)
			retry[string(uid)] = w.pod
		}
	}
	if len(retry) > 0 {
		n.activate(retry)
	}
}

func (n *nodes) annotations(name string) map[string]string {
	if object, err := n.objects.Get(name); err == nil {
		return object.Annotations
	}
	return nil
}

func (n *nodes) podChanged(pod *corev1.Pod, gone bool) {
	if pod.Spec.NodeName == "" && !gone {
		return
	}
	n.mu.Lock()
	delete(n.waiting, pod.UID)
	n.mu.Unlock()
	n.change(pod.Spec.NodeName, func(node *numa.Node) bool {
		if gone {
			return node.Remove(pod.UID, time.Now())
		}
		return node.Observe(pod, time.Now())
	})
}

func (n *nodes) reportChanged(object *nrt.NodeResourceTopology, written, now time.Time) {
	report, flaw := numa.ParseReport(object, written)
	n.mu.Lock()
	defer n.mu.Unlock()
	defer n.announce(object.Name, true)
	if n.byName[object.Name] == nil {
		n.byName[object.Name] = &node{}
	}
	known := n.byName[object.Name]
	if known.flaw = flaw; flaw != nil {
		known.Node = nil
	} else if known.Node == nil || !known.Update(report, now) {
		known.Node = numa.NewNode(report, now)
		for _, pod := range n.podsOn(object.Name) {
			known.Observe(pod, now)
		}
	}
}

func (n *nodes) reportGone(name string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.byName[name].wake()
	delete(n.byName, name)
	n.announce(name, false)
}
