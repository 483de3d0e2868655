package topology

import (
	"context"
	"errors"
	"fmt"
	"time"

	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	nrtclient "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/generated/clientset/versioned"
	nrtinformers "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/generated/informers/externalversions/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
)

const (
	podsByNode = "usc.io/node"
	// crdPoll is how often the plugin looks for the NodeResourceTopology CRD while that is missing.
	crdPoll = 2 * time.Second
)

func watchNodes(ctx context.Context, handle fwk.Handle) (*nodes, error) {
	core := handle.SharedInformerFactory().Core().V1()
	pods := core.Pods().Informer()
	n := &nodes{
		pods: pods.GetIndexer(), objects: core.Nodes().Lister(),
		activate: func(pods map[string]*corev1.Pod) { handle.Activate(klog.FromContext(ctx), pods) },
		byName:   map[string]*node{}, waiting: map[types.UID]*waiter{},
		outdated: workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]()),
	}
	go n.correctPods(ctx, handle.ClientSet().CoreV1())
	return n, errors.Join(n.watchPods(pods), n.watchReports(ctx, handle.KubeConfig()))
}

// waitForSync keeps a restarted scheduler from placing pods before it knows those that are there.
func (n *nodes) waitForSync(ctx context.Context) bool {
	for _, synced := range n.synced {
		if !synced() && !cache.WaitForCacheSync(ctx.Done(), synced) {
			return false
		}
	}
	return true
}

// watchPods sees a finished pod as deleted, since the scheduler's informer leaves those out.
//
//nolint:forbidigo // The informer's signatures.
func (n *nodes) watchPods(informer cache.SharedIndexInformer) error {
	if err := informer.AddIndexers(cache.Indexers{podsByNode: func(item any) ([]string, error) {
		return []string{item.(*corev1.Pod).Spec.NodeName}, nil
	}}); err != nil {
		return err
	}
	registration, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(item any) { n.podChanged(item.(*corev1.Pod), false) },
		UpdateFunc: func(before, after any) {
			old, current := before.(*corev1.Pod), after.(*corev1.Pod)
			if old.UID != current.UID {
				n.podChanged(old, true)
			}
			n.podChanged(current, false)
		},
		DeleteFunc: func(item any) {
			if tombstone, ok := item.(cache.DeletedFinalStateUnknown); ok {
				item = tombstone.Obj
			}
			if pod, ok := item.(*corev1.Pod); ok {
				n.podChanged(pod, true)
			}
		},
	})
	if err == nil {
		n.synced = append(n.synced, registration.HasSynced)
	}
	return err
}

// watchReports stays out of the scheduler's own informer factory, where a missing CRD would stop all scheduling.
func (n *nodes) watchReports(ctx context.Context, config *rest.Config) error {
	config = rest.CopyConfig(config)
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	client, err := nrtclient.NewForConfig(config)
	if err != nil {
		return err
	}
	informer := nrtinformers.NewNodeResourceTopologyInformer(client, 0, nil)
	registration, err := informer.AddEventHandler(n.reportHandler())
	if err != nil {
		return err
	}
	list := func(ctx context.Context) error {
		_, err := client.TopologyV1alpha2().NodeResourceTopologies().List(ctx, metav1.ListOptions{Limit: 1})
		return err
	}
	if err := list(ctx); err == nil {
		n.synced = append(n.synced, registration.HasSynced)
	} else if !apierrors.IsNotFound(err) {
		return fmt.Errorf("listing NodeResourceTopologies: %w", err)
	}
	go func() {
		if wait.PollUntilContextCancel(ctx, crdPoll, true, func(ctx context.Context) (bool, error) { return list(ctx) == nil, nil }) == nil {
			informer.RunWithContext(ctx)
		}
	}()
	return nil
}

//nolint:forbidigo // The informer's signatures.
func (n *nodes) reportHandler() cache.ResourceEventHandler {
	return cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(item any, atStart bool) {
			report, now := item.(*nrt.NodeResourceTopology), time.Now()
			written := now
			if atStart {
				written = lastWrite(report)
			}
			n.reportChanged(report, written, now)
		},
		UpdateFunc: func(before, after any) {
			old, current := before.(*nrt.NodeResourceTopology), after.(*nrt.NodeResourceTopology)
			if old.UID != current.UID || old.Generation != current.Generation {
				now := time.Now()
				n.reportChanged(current, now, now)
			}
		},
		DeleteFunc: func(item any) {
			if name, err := cache.DeletionHandlingObjectToName(item); err == nil {
				n.reportGone(name.Name)
			}
		},
	}
}

func lastWrite(report *nrt.NodeResourceTopology) time.Time {
	last := report.CreationTimestamp.Time
	for _, entry := range report.ManagedFields {
		if entry.Time != nil && entry.Time.After(last) {
			last = entry.Time.Time
		}
	}
	return last
}
