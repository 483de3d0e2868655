// Package kubelet stands in for the kubelet of every node. Pods on users' nodes are simulated.
// Pods on HostNode are run as local processes.
package kubelet

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/usc-scheduler/usc/test/sandbox/network"
)

// HostNode is the node name of pods that run as local processes. No Node object has it, so those pods
// take no room on users' nodes and no scheduler counts them.
const HostNode = "sandbox-host"

const (
	workers = 16
	byNode  = "node"
)

// Config is what the kubelet works with.
type Config struct {
	Client  kubernetes.Interface
	Network *network.Network
	Log     *slog.Logger
	Host    Host
	// Admitters are asked after the built-in ones.
	Admitters []Admitter
}

// Kubelet runs the pods of all nodes.
type Kubelet struct {
	Config
	nodes               corelisters.NodeLister
	pods                corelisters.PodLister
	podIndex            cache.Indexer
	nodeQueue, podQueue workqueue.TypedRateLimitingInterface[cache.ObjectName]
	background          sync.WaitGroup

	mu   sync.Mutex
	runs map[cache.ObjectName]*podRun
}

// New registers the kubelet's informers with factory. With hostOnly it leaves Nodes and their pods alone.
func New(config Config, factory informers.SharedInformerFactory, hostOnly bool) (*Kubelet, error) {
	pods := factory.Core().V1().Pods()
	k := &Kubelet{
		Config: config, pods: pods.Lister(), podIndex: pods.Informer().GetIndexer(),
		nodeQueue: newQueue(), podQueue: newQueue(), runs: map[cache.ObjectName]*podRun{},
	}
	err := pods.Informer().AddIndexers(cache.Indexers{byNode: indexByNode})
	err = errors.Join(err, enqueueChanges(pods.Informer(), k.podQueue))
	if !hostOnly {
		nodes := factory.Core().V1().Nodes()
		k.nodes = nodes.Lister()
		err = errors.Join(err, enqueueChanges(nodes.Informer(), k.nodeQueue))
	}
	return k, err
}

// Run works until ctx ends, and then stops every pod.
func (k *Kubelet) Run(ctx context.Context) {
	var working sync.WaitGroup
	for range workers {
		working.Go(func() { k.work(ctx, k.nodeQueue, k.syncNode) })
		working.Go(func() { k.work(ctx, k.podQueue, k.syncPod) })
	}
	<-ctx.Done()
	k.nodeQueue.ShutDown()
	k.podQueue.ShutDown()
	working.Wait()
	for name := range k.runs {
		k.forget(name)
	}
	k.background.Wait()
}

func (k *Kubelet) work(ctx context.Context, queue workqueue.TypedRateLimitingInterface[cache.ObjectName],
	syncOne func(context.Context, cache.ObjectName) error,
) {
	for {
		name, closed := queue.Get()
		if closed {
			return
		}
		err := syncOne(ctx, name)
		// After a conflict, the event of the newer version brings the object back.
		if err == nil || apierrors.IsConflict(err) || apierrors.IsNotFound(err) || ctx.Err() != nil {
			queue.Forget(name)
		} else {
			k.Log.Error("sync failed", "object", name.String(), "error", err)
			queue.AddRateLimited(name)
		}
		queue.Done(name)
	}
}

func (k *Kubelet) podsOn(node string) []*corev1.Pod {
	objects, _ := k.podIndex.ByIndex(byNode, node) // Only a missing index fails.
	pods := make([]*corev1.Pod, len(objects))
	for i, object := range objects {
		pods[i] = object.(*corev1.Pod)
	}
	return pods
}

func newQueue() workqueue.TypedRateLimitingInterface[cache.ObjectName] {
	return workqueue.NewTypedRateLimitingQueue(
		workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](10*time.Millisecond, 2*time.Second))
}

//nolint:forbidigo // The signature is client-go's.
func indexByNode(object any) ([]string, error) {
	return []string{object.(*corev1.Pod).Spec.NodeName}, nil
}

//nolint:forbidigo // The signatures are client-go's.
func enqueueChanges(informer cache.SharedIndexInformer, queue workqueue.TypedInterface[cache.ObjectName]) error {
	enqueue := func(object any) {
		if name, err := cache.DeletionHandlingObjectToName(object); err == nil {
			queue.Add(name)
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: enqueue, DeleteFunc: enqueue, UpdateFunc: func(_, object any) { enqueue(object) },
	})
	return err
}
