package machine

import (
	"fmt"
	"maps"
	"slices"

	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// Report returns the machine's NodeResourceTopology. As in the kubelet's pod resources API, from which
// exporters make theirs, init containers that exit aren't counted.
func (m *Machine) Report(name string) *nrt.NodeResourceTopology {
	report := &nrt.NodeResourceTopology{
		TypeMeta:   metav1.TypeMeta{APIVersion: nrt.SchemeGroupVersion.String(), Kind: "NodeResourceTopology"},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Attributes: nrt.AttributeList{{Name: "topologyManagerPolicy", Value: m.Policy}, {Name: "topologyManagerScope", Value: m.Scope}},
	}
	cpusUsed, memoryUsed := m.used()
	for zone := range m.Zones {
		var resources nrt.ResourceInfoList
		add := func(name corev1.ResourceName, capacity, allocatable, used int64) {
			count := func(n int64) resource.Quantity { return *resource.NewQuantity(n, resource.DecimalSI) }
			resources = append(resources, nrt.ResourceInfo{Name: string(name), Capacity: count(capacity), Allocatable: count(allocatable), Available: count(allocatable - used)})
		}
		cpus := m.cpus.policy.GetAllocatableCPUs(m.cpus.state).Intersection(m.cpus.details.CPUsInNUMANodes(zone))
		add(corev1.ResourceCPU, int64(m.CPUs), int64(cpus.Size()), cpusUsed[zone])
		if m.memory != nil {
			add(corev1.ResourceMemory, m.Memory, m.allocatableMemory(zone), memoryUsed[zone])
		}
		for _, name := range slices.Sorted(maps.Keys(m.Devices)) {
			var used int64
			for _, d := range m.devices.devices {
				if d.resource == name && d.zone == zone && d.pod != "" && !d.reusable {
					used++
				}
			}
			add(name, int64(m.Devices[name]), int64(m.Devices[name]), used)
		}
		report.Zones = append(report.Zones, nrt.Zone{Name: fmt.Sprint("node-", zone), Type: "Node", Resources: resources})
	}
	return report
}

// Free returns how many CPUs or devices a zone really has free.
func (m *Machine) Free(name corev1.ResourceName, zone int) int64 {
	if name == corev1.ResourceCPU {
		shared := m.cpus.policy.GetAllocatableCPUs(m.cpus.state).Intersection(m.cpus.state.GetDefaultCPUSet())
		return int64(shared.Intersection(m.cpus.details.CPUsInNUMANodes(zone)).Size())
	}
	var free int64
	for _, d := range m.devices.devices {
		if d.resource == name && d.zone == zone && d.pod == "" {
			free++
		}
	}
	return free
}

func (m *Machine) allocatableMemory(zone int) int64 {
	if zone == 0 {
		return m.Memory - reservedMemory
	}
	return m.Memory
}

func (m *Machine) used() (cpus, memory []int64) {
	cpus, memory = make([]int64, m.Zones), make([]int64, m.Zones)
	for _, pod := range m.pods {
		sidecars := slices.DeleteFunc(slices.Clone(pod.Spec.InitContainers), func(c corev1.Container) bool { return !podutil.IsRestartableInitContainer(&c) })
		for _, container := range append(sidecars, pod.Spec.Containers...) {
			assigned, _ := m.cpus.state.GetCPUSet(string(pod.UID), container.Name)
			for _, cpu := range assigned.UnsortedList() {
				cpus[m.cpus.details[cpu].NUMANodeID]++
			}
			if m.memory == nil {
				continue
			}
			for _, block := range m.memory.state.GetMemoryBlocks(string(pod.UID), container.Name) {
				left := int64(block.Size)
				for _, zone := range block.NUMAAffinity {
					part := min(left, m.allocatableMemory(zone)-memory[zone])
					memory[zone], left = memory[zone]+part, left-part
				}
			}
		}
	}
	return cpus, memory
}
