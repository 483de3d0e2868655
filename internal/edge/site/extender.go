package site

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// These types are the fields of k8s.io/kube-scheduler/extender/v1 that a decision needs.

const maxExtenderScore = 10

type extenderPod struct {
	Metadata struct {
		Name, Namespace, UID string
		Labels               map[string]string
		OwnerReferences      []struct {
			UID        string
			Controller bool
		}
	}
}

// nodeList keeps nodes as they came, to hand the allowed ones back.
type nodeList struct {
	Items []json.RawMessage `json:"items"`
}

type extenderArgs struct {
	Pod       extenderPod
	Nodes     *nodeList
	NodeNames []string
}

type filterResult struct {
	Nodes                      *nodeList `json:",omitempty"`
	NodeNames                  []string
	FailedAndUnresolvableNodes map[string]string `json:",omitempty"`
	Error                      string            `json:",omitempty"`
}

type hostPriority struct {
	Host  string
	Score int32
}

type victims struct {
	Pods             []struct{ UID string }
	NumPDBViolations int64
}

type preemption struct {
	Pod                   *extenderPod `json:",omitempty"`
	NodeNameToMetaVictims map[string]victims
}

// join returns the pod's context, if it names one.
func (p *extenderPod) join() (namespace, name string, pod Pod, joined bool) {
	meta := p.Metadata
	pod = Pod{Name: meta.Name, UID: meta.UID, Labels: meta.Labels}
	for _, owner := range meta.OwnerReferences {
		if owner.Controller {
			pod.Owner = owner.UID
		}
	}
	name, joined = meta.Labels[v1alpha1.LabelContext]
	return meta.Namespace, name, pod, joined
}

// offered returns the nodes that the scheduler asks about, and all of the site's if those are known.
func (s *Site) offered(ctx context.Context, args *extenderArgs) (nodes, all []Node, err error) {
	if args.Nodes == nil {
		return s.Nodes.named(ctx, args.NodeNames)
	}
	nodes = make([]Node, len(args.Nodes.Items))
	for i, item := range args.Nodes.Items {
		var object struct{ Metadata Node }
		if err := json.Unmarshal(item, &object); err != nil {
			return nil, nil, fmt.Errorf("field Nodes.items[%d]: %w", i, err)
		}
		nodes[i] = object.Metadata
	}
	return nodes, nil, nil
}

func (s *Site) filter(ctx context.Context, args *extenderArgs) (filterResult, error) {
	namespace, name, pod, joined := args.Pod.join()
	if !joined {
		return filterResult{Nodes: args.Nodes, NodeNames: args.NodeNames}, nil
	}
	if err := checkNames(namespace, name, pod); err != nil {
		return filterResult{}, err
	}
	nodes, all, err := s.offered(ctx, args)
	if err != nil {
		return filterResult{Error: err.Error()}, nil
	}
	placement := s.Place(namespace, name, pod, nodes)
	explain := func(why string) string { return placement.trace.Cite(why + "; " + placement.Rules.String()) }
	// Where only new rules or labels can help, the answer is an error. The scheduler can't see rules
	// arrive, and retries an error within seconds, but an unschedulable pod only after minutes.
	if placement.Wait != "" || len(placement.Allowed) == 0 && all != nil && len(s.Evaluate(namespace, name, pod, all).Allowed) == 0 {
		return filterResult{Error: explain(placement.refusal(nodes))}, nil
	}

	result := filterResult{NodeNames: []string{}, FailedAndUnresolvableNodes: map[string]string{}}
	if args.Nodes != nil {
		result.Nodes = &nodeList{Items: []json.RawMessage{}}
	}
	for i, node := range nodes {
		if why, refused := placement.Refused[node.Name]; refused {
			result.FailedAndUnresolvableNodes[node.Name] = explain(why)
			continue
		}
		result.NodeNames = append(result.NodeNames, node.Name)
		if args.Nodes != nil {
			result.Nodes.Items = append(result.Nodes.Items, args.Nodes.Items[i])
		}
	}
	return result, nil
}

func (s *Site) prioritize(ctx context.Context, args *extenderArgs) ([]hostPriority, error) {
	priorities := []hostPriority{}
	namespace, name, pod, joined := args.Pod.join()
	if !joined || s.Evaluate(namespace, name, pod, nil).preferences == 0 {
		return priorities, nil
	}
	nodes, _, err := s.offered(ctx, args)
	if err != nil {
		return nil, err
	}
	// As at the centre, the most preferred nodes go first, however small their lead.
	allowed := s.Evaluate(namespace, name, pod, nodes).Allowed
	best := int32(0)
	for _, node := range allowed {
		best = max(best, node.Preference)
	}
	for _, node := range allowed {
		priorities = append(priorities, hostPriority{node.Name, maxExtenderScore * node.Preference / max(best, 1)})
	}
	return priorities, nil
}

// preempt keeps the scheduler from evicting pods on a node that the preemptor may not use.
func (s *Site) preempt(ctx context.Context, args *preemption) (preemption, error) {
	if args.Pod == nil || args.NodeNameToMetaVictims == nil {
		return preemption{}, errors.New("the fields Pod and NodeNameToMetaVictims are required; preemption needs nodeCacheCapable: true")
	}
	namespace, name, pod, joined := args.Pod.join()
	if !joined {
		return preemption{NodeNameToMetaVictims: args.NodeNameToMetaVictims}, nil
	}
	nodes, _, err := s.Nodes.named(ctx, slices.Collect(maps.Keys(args.NodeNameToMetaVictims)))
	if err != nil {
		return preemption{}, err
	}
	result := preemption{NodeNameToMetaVictims: map[string]victims{}}
	for _, node := range s.Evaluate(namespace, name, pod, nodes).Allowed {
		result.NodeNameToMetaVictims[node.Name] = args.NodeNameToMetaVictims[node.Name]
	}
	return result, nil
}
