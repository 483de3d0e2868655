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
	contexts    *Contexts
	gpuResource corev1.ResourceName

	// These are in the snapshot's order, by which the index and the packer know nodes too.
	versions []version
	nodes    []*node
	room     []packing.Node
	// scratch has room for every node, and saves a large allocation for each pod.
	scratch []candidate

	index     *nodeindex.Index
	pools     *lru.Cache
	revisions map[revision]*placed
	packer    packing.Packer
	observed  *lru.Cache
}

// version is a NodeInfo as of one generation. The snapshot updates its NodeInfos in place.
type version struct {
	info       fwk.NodeInfo
	generation int64
}

type node struct {
	info   fwk.NodeInfo
	object *corev1.Node
	// used has default requests for containers without any, as the stock scorers do.
	used       packing.Resources
	softTaints []corev1.Taint
	images     map[string]*fwk.ImageStateSummary
	// revisions has an item for each pod of a context, unless it is terminating.
	revisions []revision
	gpuPods   []types.UID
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

func newCluster(contexts *Contexts, gpuResource corev1.ResourceName) *cluster {
	return &cluster{
		contexts: contexts, gpuResource: gpuResource, index: nodeindex.New(nil), revisions: map[revision]*placed{},
		pools: lru.New(maxPools), observed: lru.New(maxObserved),
	}
}

// sync catches up with the snapshot, reading only the nodes that changed.
func (c *cluster) sync(infos []fwk.NodeInfo) {
	reindex := !slices.EqualFunc(c.versions, infos, func(v version, info fwk.NodeInfo) bool { return v.info == info })
	if reindex {
		c.reorder(infos)
	}
	for position, info := range infos {
		if c.versions[position].generation != info.GetGeneration() {
			n := c.nodes[position]
			reindex = reindex || n.object != info.Node() && !maps.Equal(n.object.Labels, info.Node().Labels)
			c.read(position)
		}
	}
	if reindex {
		labels := make([]map[string]string, len(c.nodes))
		for position, n := range c.nodes {
			labels[position] = n.object.Labels
		}
		c.index = nodeindex.New(labels)
		c.pools.Clear()
	}
}

// reorder follows the coming and going of nodes, and keeps what is known of those that stay.
func (c *cluster) reorder(infos []fwk.NodeInfo) {
	versions, nodes, room := c.versions, c.nodes, c.room
	unclaimed := make(map[fwk.NodeInfo]int, len(nodes))
	for position, v := range versions {
		unclaimed[v.info] = position
	}
	c.versions, c.nodes, c.room = make([]version, len(infos)), make([]*node, len(infos)), make([]packing.Node, len(infos))
	c.scratch = slices.Grow(c.scratch, len(infos))
	for position, info := range infos {
		if before, known := unclaimed[info]; known {
			c.versions[position], c.nodes[position], c.room[position] = versions[before], nodes[before], room[before]
			delete(unclaimed, info)
			continue
		}
		c.nodes[position] = &node{info: info}
		c.read(position)
	}
	for _, position := range unclaimed {
		c.count(nodes[position], -1)
	}
}

func (c *cluster) read(position int) {
	n := c.nodes[position]
	c.count(n, -1)
	c.versions[position] = version{n.info, n.info.GetGeneration()}
	allocatable := c.resources(n.info.GetAllocatable())
	c.room[position] = packing.Node{Allocatable: allocatable, Free: allocatable.Minus(c.resources(n.info.GetRequested()))}
	n.object, n.images, n.used = n.info.Node(), n.info.GetImageStates(), c.resources(n.info.GetNonZeroRequested())
	n.softTaints = slices.DeleteFunc(slices.Clone(n.object.Spec.Taints), func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule })
	n.revisions = n.revisions[:0]
	for _, info := range n.info.GetPods() {
		if pod := info.GetPod(); pod.Labels[v1alpha1.LabelContext] != "" && pod.DeletionTimestamp == nil {
			n.revisions = append(n.revisions, revisionOf(pod))
		}
	}
	c.count(n, +1)
	if allocatable.GPUs > 0 {
		c.observeRunning(n)
	}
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
