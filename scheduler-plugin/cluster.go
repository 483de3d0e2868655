package schedulerplugin

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/lru"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/nodeindex"
	"github.com/usc-scheduler/usc/internal/packing"
	"github.com/usc-scheduler/usc/internal/resolve"
	"github.com/usc-scheduler/usc/internal/units"
)

const maxPools = 1024

// cluster is a digest of the scheduler's snapshot. Being derived from nothing else, it counts assumed
// pods and those of other schedulers, and has no ledger that a failed binding or a restart could spoil.
// Only the scheduling cycle uses it.
type cluster struct {
	gpuResource corev1.ResourceName

	// nodes is in the snapshot's order, by which the index knows them too.
	nodes     []*node
	index     *nodeindex.Index
	pools     *lru.Cache
	revisions map[revision]*placed
}

// node is a NodeInfo as of one generation.
type node struct {
	info       fwk.NodeInfo
	generation int64

	object      *corev1.Node
	allocatable packing.Resources
	free        packing.Resources
	// used has default requests for containers without any, as the stock scorers do.
	used packing.Resources
	// discouraged is true with a PreferNoSchedule taint.
	discouraged bool
	// revisions has an item for each pod of a context, unless it is terminating.
	revisions []revision
}

// revision identifies the pods that are spread together.
type revision struct {
	Namespace, Context, Hash string
	Owner                    types.UID
}

func revisionOf(pod *corev1.Pod) revision {
	r := revision{
		Namespace: pod.Namespace,
		Context:   pod.Labels[v1alpha1.LabelContext],
		Hash:      cmp.Or(pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey], pod.Labels[appsv1.ControllerRevisionHashLabelKey]),
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		r.Owner = owner.UID
	}
	return r
}

// placed counts a revision's pods.
type placed struct {
	byNode     map[*node]int
	byLocation map[v1alpha1.Location]int
}

func newCluster(gpuResource corev1.ResourceName) *cluster {
	return &cluster{gpuResource: gpuResource, index: nodeindex.New(nil), pools: lru.New(maxPools), revisions: map[revision]*placed{}}
}

// sync catches up with the snapshot, reading only the nodes that changed.
func (c *cluster) sync(infos []fwk.NodeInfo) {
	relabelled := false
	if !slices.EqualFunc(c.nodes, infos, func(n *node, info fwk.NodeInfo) bool { return n.info == info }) {
		c.reorder(infos)
		relabelled = true
	}
	for _, n := range c.nodes {
		if n.generation == n.info.GetGeneration() {
			continue
		}
		before := n.object
		c.read(n)
		relabelled = relabelled || before != n.object && !maps.Equal(before.Labels, n.object.Labels)
	}
	if relabelled {
		labels := make([]map[string]string, len(c.nodes))
		for i, n := range c.nodes {
			labels[i] = n.object.Labels
		}
		c.index = nodeindex.New(labels)
		c.pools.Clear()
	}
}

func (c *cluster) reorder(infos []fwk.NodeInfo) {
	gone := make(map[fwk.NodeInfo]*node, len(c.nodes))
	for _, n := range c.nodes {
		gone[n.info] = n
	}
	c.nodes = make([]*node, len(infos))
	for i, info := range infos {
		if c.nodes[i] = gone[info]; c.nodes[i] == nil {
			c.nodes[i] = &node{info: info}
			c.read(c.nodes[i])
		}
		delete(gone, info)
	}
	for _, n := range gone {
		c.count(n, -1)
	}
}

func (c *cluster) read(n *node) {
	c.count(n, -1)
	n.generation, n.object = n.info.GetGeneration(), n.info.Node()
	n.allocatable, n.used = c.resources(n.info.GetAllocatable()), c.resources(n.info.GetNonZeroRequested())
	n.free = n.allocatable.Minus(c.resources(n.info.GetRequested()))
	n.discouraged = slices.ContainsFunc(n.object.Spec.Taints, func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectPreferNoSchedule })
	n.revisions = n.revisions[:0]
	for _, info := range n.info.GetPods() {
		if pod := info.GetPod(); pod.Labels[v1alpha1.LabelContext] != "" && pod.DeletionTimestamp == nil {
			n.revisions = append(n.revisions, revisionOf(pod))
		}
	}
	c.count(n, +1)
}

func (c *cluster) resources(r fwk.Resource) packing.Resources {
	return packing.Resources{MilliCPU: r.GetMilliCPU(), Memory: r.GetMemory(), GPUs: r.GetScalarResources()[c.gpuResource]}
}

// count adds a node's pods to their revisions, or takes them away.
func (c *cluster) count(n *node, change int) {
	for _, r := range n.revisions {
		p := c.revisions[r]
		if p == nil {
			p = &placed{byNode: map[*node]int{}, byLocation: map[v1alpha1.Location]int{}}
			c.revisions[r] = p
		}
		p.byLocation[units.Locate(n.object.Labels)] += change
		if p.byNode[n] += change; p.byNode[n] == 0 {
			delete(p.byNode, n)
		}
		if len(p.byNode) == 0 {
			delete(c.revisions, r)
		}
	}
}

// siblings returns where the other pods of a pod's revision are.
func (c *cluster) siblings(pod *corev1.Pod) *placed {
	return cmp.Or(c.revisions[revisionOf(pod)], &placed{})
}

func (c *cluster) pool(context *resolve.Resolved) *nodeindex.Pool {
	cached, _ := c.pools.Get(context)
	pool, ok := cached.(*nodeindex.Pool)
	if !ok {
		pool = c.index.Pool(context)
		c.pools.Add(context, pool)
	}
	return pool
}
