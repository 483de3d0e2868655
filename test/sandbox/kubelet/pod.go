package kubelet

import (
	"context"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"

	"github.com/usc-scheduler/usc/test/sandbox/network"
)

// runtime runs the containers of one pod.
type runtime interface {
	network.Host
	// sync starts the pod or brings it in step with its object, and reports on it.
	sync(ctx context.Context, pod *corev1.Pod, ip string) state
	// drain is how long the pod keeps serving after it is told to end.
	drain(pod *corev1.Pod) time.Duration
	// stop returns when the pod has ended, which it is made to after grace.
	stop(grace time.Duration)
}

// podRun is an admitted pod. Only the worker that holds the pod's name changes it.
type podRun struct {
	runtime
	uid         types.UID
	ip          string
	last        state
	terminating bool
	terminated  atomic.Bool
}

func (k *Kubelet) syncPod(ctx context.Context, name cache.ObjectName) error {
	pod, err := k.pods.Pods(name.Namespace).Get(name.Name)
	run := k.lookup(name)
	if run != nil && (err != nil || pod.UID != run.uid || podutil.IsPodTerminal(pod)) {
		k.forget(name)
		run = nil
	}
	if err != nil || pod.Spec.NodeName == "" {
		return err
	}
	var node *corev1.Node
	if pod.Spec.NodeName != HostNode {
		if node, err = k.nodes.Get(pod.Spec.NodeName); err != nil {
			return k.collectOrphan(ctx, pod, run)
		}
	}

	switch {
	case node != nil && isDown(node):
		return k.suspend(ctx, pod, run)
	case run == nil && pod.DeletionTimestamp != nil:
		return k.remove(ctx, pod)
	case podutil.IsPodTerminal(pod):
		return nil
	case pod.DeletionTimestamp != nil:
		return k.terminate(ctx, pod, run)
	case run == nil:
		return k.start(ctx, node, pod)
	default:
		return k.keepRunning(ctx, pod, run)
	}
}

func (k *Kubelet) start(ctx context.Context, node *corev1.Node, pod *corev1.Pod) error {
	run, refusal := k.take(node, pod)
	if refusal == nil {
		return k.keepRunning(ctx, pod, run)
	}
	refused := pod.DeepCopy()
	refused.Status.Phase, refused.Status.Reason = corev1.PodFailed, refusal.Reason
	refused.Status.Message = "Pod was rejected: " + refusal.Message
	return k.writeStatus(ctx, pod, refused)
}

// take admits a pod and gives it an address. node is nil for HostNode.
func (k *Kubelet) take(node *corev1.Node, pod *corev1.Pod) (*podRun, *Refusal) {
	k.mu.Lock()
	defer k.mu.Unlock()
	run := &podRun{uid: pod.UID}
	if node == nil {
		run.runtime = &program{host: k.Host, client: k.Client}
	} else {
		if refusal := k.admit(node, pod); refusal != nil {
			return nil, refusal
		}
		run.runtime = newSimulated(pod)
	}
	var err error
	if run.ip, err = k.Network.Attach(pod, run); err != nil {
		return nil, &Refusal{Reason: "NetworkNotReady", Message: err.Error()}
	}
	k.runs[cache.MetaObjectToName(pod)] = run
	return run, nil
}

func (k *Kubelet) keepRunning(ctx context.Context, pod *corev1.Pod, run *podRun) error {
	run.last = run.sync(ctx, pod, run.ip)
	if run.last.recheckIn > 0 {
		k.podQueue.AddAfter(cache.MetaObjectToName(pod), run.last.recheckIn)
	}
	return k.writeStatus(ctx, pod, withStatus(pod, run.ip, run.last))
}

// suspend takes a pod down with its node. It comes back, or finishes terminating, when the node does.
func (k *Kubelet) suspend(ctx context.Context, pod *corev1.Pod, run *podRun) error {
	if run == nil {
		return nil
	}
	run.stop(0)
	run.last.ready = false
	return k.writeStatus(ctx, pod, withStatus(pod, run.ip, run.last))
}

func (k *Kubelet) terminate(ctx context.Context, pod *corev1.Pod, run *podRun) error {
	if run.terminated.Load() {
		ended := state{restarts: run.last.restarts, exitCode: new(int32(0))}
		if pod.Spec.RestartPolicy != corev1.RestartPolicyAlways {
			ended.exitCode = new(int32(143)) // A Job's work was cut short by SIGTERM.
		}
		return k.writeStatus(ctx, pod, withStatus(pod, run.ip, ended))
	}
	if !run.terminating {
		run.terminating = true
		grace := time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second
		drain := min(run.drain(pod), grace)
		k.background.Go(func() {
			select {
			case <-time.After(drain):
			case <-ctx.Done():
			}
			run.stop(grace - drain)
			run.terminated.Store(true)
			k.podQueue.Add(cache.MetaObjectToName(pod))
		})
	}
	return nil
}

// collectOrphan does the pod garbage collector's work, which is off because it would take HostNode's pods too.
// A pod that was never started may just be ahead of its Node.
func (k *Kubelet) collectOrphan(ctx context.Context, pod *corev1.Pod, run *podRun) error {
	if run == nil && pod.DeletionTimestamp == nil && !podutil.IsPodTerminal(pod) {
		return nil
	}
	return k.remove(ctx, pod)
}

func (k *Kubelet) remove(ctx context.Context, pod *corev1.Pod) error {
	return k.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID)),
	})
}

func (k *Kubelet) writeStatus(ctx context.Context, pod, next *corev1.Pod) error {
	if equality.Semantic.DeepEqual(pod.Status, next.Status) {
		return nil
	}
	_, err := k.Client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, next, metav1.UpdateOptions{})
	return err
}

func (k *Kubelet) lookup(name cache.ObjectName) *podRun {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.runs[name]
}

// forget ends a pod at once and frees what it held.
func (k *Kubelet) forget(name cache.ObjectName) {
	k.mu.Lock()
	run := k.runs[name]
	delete(k.runs, name)
	k.mu.Unlock()
	k.Network.Detach(run.ip)
	run.stop(0)
}

// CPU is the cores that a simulated pod is using. It reports false for any other pod.
func (k *Kubelet) CPU(pod *corev1.Pod) (float64, bool) {
	if run := k.lookup(cache.MetaObjectToName(pod)); run != nil {
		if s, ok := run.runtime.(simulated); ok {
			return s.CPU(), true
		}
	}
	return 0, false
}
