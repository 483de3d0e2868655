package topology

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/usc-scheduler/usc/internal/numa"
	schedulerplugin "github.com/usc-scheduler/usc/scheduler-plugin"
)

// reservedKey is in the state of a pod that holds a place in its node's queue.
const reservedKey = Name + "/reserved"

// Reserve queues the pod for its node, so that the rest of a burst sees it.
func (p *Plugin) Reserve(_ context.Context, state fwk.CycleState, _ *corev1.Pod, nodeName string) *fwk.Status {
	c := cycleOf(state)
	if c == nil {
		return nil
	}
	p.nodes.change(nodeName, func(node *numa.Node) bool {
		reserved := (node.Strict() || c.preferred || needsReport(c.claim)) && node.Reserve(c.claim, time.Now())
		if reserved {
			state.Write(reservedKey, c)
		}
		return reserved
	})
	if _, err := state.Read(reservedKey); err != nil && c.claim.Bandwidth > 0 {
		return fwk.AsStatus(fmt.Errorf("node %s has lost its NodeResourceTopology", nodeName))
	}
	return nil
}

// Unreserve frees the place of a pod that wasn't bound.
func (p *Plugin) Unreserve(_ context.Context, state fwk.CycleState, pod *corev1.Pod, nodeName string) {
	if _, err := state.Read(reservedKey); err == nil {
		p.nodes.change(nodeName, func(node *numa.Node) bool {
			node.Unreserve(pod.UID, time.Now())
			return true
		})
	}
}

// Bind waits for the pod's turn on its node and judges it once more. The Binding carries the
// reservation onto the pod, so that no crash can part the two.
func (p *Plugin) Bind(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodeName string) *fwk.Status {
	if _, err := state.Read(reservedKey); err != nil {
		return fwk.NewStatus(fwk.Skip)
	}
	stamps, err := p.nodes.commit(ctx, cycleOf(state).claim, nodeName)
	if err != nil {
		return fwk.AsStatus(err)
	}
	return fwk.AsStatus(p.handle.ClientSet().CoreV1().Pods(pod.Namespace).Bind(ctx, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Annotations: schedulerplugin.Stamp(state, stamps)},
		Target:     corev1.ObjectReference{Kind: "Node", Name: nodeName},
	}, metav1.CreateOptions{}))
}

func (n *nodes) commit(ctx context.Context, claim *numa.Claim, name string) (map[string]string, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for {
		known := n.byName[name]
		if !known.usable() {
			return nil, fmt.Errorf("node %s has lost its NodeResourceTopology", name)
		}
		if wait := known.Wait(claim.UID, time.Now()); wait > 0 {
			if err := n.sleep(ctx, known, wait); err != nil {
				return nil, err
			}
			continue
		}
		stamps, verdict := known.Commit(claim, n.annotations(name), time.Now())
		n.announce(name, false)
		if verdict.Refusal != "" {
			return nil, fmt.Errorf("node %s changed while the pod waited to be bound: %s", name, verdict.Refusal)
		}
		return stamps, nil
	}
}

// sleep lets go of the lock until a node changes, or for wait at most.
func (n *nodes) sleep(ctx context.Context, known *node, wait time.Duration) error {
	if known.changed == nil {
		known.changed = make(chan struct{})
	}
	changed := known.changed
	n.mu.Unlock()
	defer n.mu.Lock()
	select {
	case <-changed:
	case <-time.After(wait):
	case <-ctx.Done():
	}
	return ctx.Err()
}
