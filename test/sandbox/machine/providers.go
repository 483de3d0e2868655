package machine

import (
	"context"

	cadvisor "github.com/google/cadvisor/lib/model"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/kubelet/cm/cpumanager"
	cpustate "k8s.io/kubernetes/pkg/kubelet/cm/cpumanager/state"
	"k8s.io/kubernetes/pkg/kubelet/cm/cpumanager/topology"
	"k8s.io/kubernetes/pkg/kubelet/cm/memorymanager"
	memorystate "k8s.io/kubernetes/pkg/kubelet/cm/memorymanager/state"
	"k8s.io/kubernetes/pkg/kubelet/cm/topologymanager"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
	"k8s.io/utils/cpuset"
)

// reservedMemory is kept for the system in the first zone. The memory manager insists on some.
const reservedMemory = 1 << 20

type hints = map[string][]topologymanager.TopologyHint

// policy is what the policies of the CPU and memory managers have in common.
type policy[State any] interface {
	GetTopologyHints(klog.Logger, State, *corev1.Pod, *corev1.Container, lifecycle.Operation) hints
	GetPodTopologyHints(klog.Logger, State, *corev1.Pod, lifecycle.Operation) hints
	AllocatePod(klog.Logger, State, *corev1.Pod, lifecycle.Operation) error
}

// provider joins a policy with its state, as its manager does, but without checkpoint files.
type provider[Policy policy[State], State any] struct {
	policy Policy
	state  State
}

func (p *provider[Policy, State]) GetTopologyHints(log klog.Logger, pod *corev1.Pod, container *corev1.Container, op lifecycle.Operation) hints {
	return p.policy.GetTopologyHints(log, p.state, pod, container, op)
}

func (p *provider[Policy, State]) GetPodTopologyHints(log klog.Logger, pod *corev1.Pod, op lifecycle.Operation) hints {
	return p.policy.GetPodTopologyHints(log, p.state, pod, op)
}

func (p *provider[Policy, State]) AllocatePod(log klog.Logger, pod *corev1.Pod, op lifecycle.Operation) error {
	return p.policy.AllocatePod(log, p.state, pod, op)
}

type cpuProvider struct {
	provider[cpumanager.Policy, cpustate.State]
	details topology.CPUDetails
}

func newCPUProvider(info *cadvisor.MachineInfo, reserved int, store topologymanager.Store) (*cpuProvider, error) {
	layout, err := topology.Discover(quiet, info)
	if err != nil {
		return nil, err
	}
	p := &cpuProvider{details: layout.CPUDetails}
	if p.policy, err = cpumanager.NewStaticPolicy(quiet, layout, reserved, cpuset.New(), store, nil); err != nil {
		return nil, err
	}
	p.state = cpustate.NewMemoryState(quiet)
	return p, p.policy.Start(quiet, p.state)
}

func (p *cpuProvider) Allocate(_ context.Context, pod *corev1.Pod, container *corev1.Container, op lifecycle.Operation) error {
	return p.policy.Allocate(quiet, p.state, pod, container, op)
}

type memoryProvider struct {
	provider[memorymanager.Policy, memorystate.State]
}

func newMemoryProvider(info *cadvisor.MachineInfo, store topologymanager.Store) (*memoryProvider, error) {
	p := &memoryProvider{}
	var err error
	if p.policy, err = memorymanager.NewPolicyStatic(quiet, info, map[int]map[corev1.ResourceName]uint64{0: {corev1.ResourceMemory: reservedMemory}}, store); err != nil {
		return nil, err
	}
	p.state = memorystate.NewMemoryState(quiet)
	return p, p.policy.Start(quiet, p.state)
}

func (p *memoryProvider) Allocate(ctx context.Context, pod *corev1.Pod, container *corev1.Container, op lifecycle.Operation) error {
	return p.policy.Allocate(ctx, p.state, pod, container, op)
}
