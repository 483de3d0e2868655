// Package machine is a NUMA machine under the kubelet's own topology manager, and the static policies of
// its CPU and memory managers. Only the device manager is a stand-in, as the real one needs
// /var/lib/kubelet. It is the oracle for USC's predictions, and shares no code with them.
package machine

import (
	"context"
	"slices"

	"github.com/go-logr/logr"
	cadvisor "github.com/google/cadvisor/lib/model"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/kubelet/cm/topologymanager"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
)

var quiet = logr.Discard()

// Spec describes a machine of equal zones, and its kubelet's settings.
type Spec struct {
	// Policy and Scope are the topology manager's.
	Policy, Scope string
	Zones         int
	// CPUs, Memory and Devices are those of each zone. Two CPUs make a core, if they are even.
	CPUs    int
	Memory  int64
	Devices map[corev1.ResourceName]int
	// ReservedCPUs are kept for the system, from the first zone.
	ReservedCPUs int
	// StaticMemory switches the memory manager on.
	StaticMemory bool
}

// Machine is not safe for concurrent use.
type Machine struct {
	Spec
	manager topologymanager.Manager
	cpus    *cpuProvider
	memory  *memoryProvider
	devices *deviceProvider
	pods    []*corev1.Pod
}

// New returns a machine without pods.
func New(spec Spec) (*Machine, error) {
	m, info := &Machine{Spec: spec}, spec.info()
	var err error
	if m.manager, err = topologymanager.NewManager(quiet, info.Topology, spec.Policy, spec.Scope, nil); err != nil {
		return nil, err
	}
	m.devices = newDeviceProvider(spec, m.manager)
	m.manager.AddHintProvider(quiet, m.devices)
	if m.cpus, err = newCPUProvider(info, spec.ReservedCPUs, m.manager); err != nil {
		return nil, err
	}
	m.manager.AddHintProvider(quiet, m.cpus)
	if spec.StaticMemory {
		if m.memory, err = newMemoryProvider(info, m.manager); err != nil {
			return nil, err
		}
		m.manager.AddHintProvider(quiet, m.memory)
	}
	return m, nil
}

func (s Spec) info() *cadvisor.MachineInfo {
	info := &cadvisor.MachineInfo{NumCores: s.Zones * s.CPUs, NumSockets: s.Zones}
	threads := 2 - s.CPUs%2
	for zone := range s.Zones {
		node := cadvisor.Node{Id: zone, Memory: uint64(s.Memory)}
		for first := zone * s.CPUs; first < (zone+1)*s.CPUs; first += threads {
			node.Cores = append(node.Cores, cadvisor.Core{Id: first, SocketID: zone, Threads: []int{first, first + 1}[:threads]})
		}
		info.Topology = append(info.Topology, node)
	}
	return info
}

// Admit runs a pod, or says why the kubelet refuses it.
func (m *Machine) Admit(pod *corev1.Pod) lifecycle.PodAdmitResult {
	// The managers append to the pod's own lists.
	pod = pod.DeepCopy()
	result := m.manager.Admit(klog.NewContext(context.Background(), quiet), &lifecycle.PodAdmitAttributes{Pod: pod, Operation: lifecycle.AddOperation})
	if m.pods = append(m.pods, pod); !result.Admit {
		m.Remove(pod.UID)
	}
	return result
}

// WouldAdmit tries a pod and leaves the machine as it was.
func (m *Machine) WouldAdmit(pod *corev1.Pod) bool {
	// The managers remember what init containers left by the pod's UID.
	trial := *pod
	trial.UID = uuid.NewUUID()
	defer m.Remove(trial.UID)
	return m.Admit(&trial).Admit
}

// Remove frees what a pod holds.
func (m *Machine) Remove(uid types.UID) {
	i := slices.IndexFunc(m.pods, func(pod *corev1.Pod) bool { return pod.UID == uid })
	if i < 0 {
		return
	}
	for _, container := range slices.Concat(m.pods[i].Spec.InitContainers, m.pods[i].Spec.Containers) {
		_ = m.cpus.policy.RemoveContainer(quiet, m.cpus.state, string(uid), container.Name) // The static policy never fails.
		if m.memory != nil {
			m.memory.policy.RemoveContainer(quiet, m.memory.state, string(uid), container.Name)
		}
		m.manager.AddContainer(quiet, m.pods[i], &container, "last")
		_ = m.manager.RemoveContainer(quiet, "last") // It only drops the container's hint.
	}
	m.devices.remove(uid)
	m.pods = slices.Delete(m.pods, i, i+1)
}

// Keep removes all pods but the given ones.
func (m *Machine) Keep(pods []*corev1.Pod) {
	for _, pod := range slices.Clone(m.pods) {
		if !slices.ContainsFunc(pods, func(kept *corev1.Pod) bool { return kept.UID == pod.UID }) {
			m.Remove(pod.UID)
		}
	}
}

// Pods returns the pods that the machine runs.
func (m *Machine) Pods() []*corev1.Pod { return slices.Clone(m.pods) }
