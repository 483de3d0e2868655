package numa

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Demand is what a pod's containers ask of the kubelet's managers, in the order that it admits them.
type Demand []containerDemand

type containerDemand struct {
	amounts map[corev1.ResourceName]int64
	// transient is true for an init container that exits, so that later containers can reuse what it had.
	transient bool
}

// DemandOf returns nothing for a pod that no kubelet would pin.
func DemandOf(pod *corev1.Pod) Demand {
	// The CPU and memory managers pass over pods with pod-level resources.
	guaranteed := pod.Status.QOSClass == corev1.PodQOSGuaranteed && !resourcehelper.IsPodLevelResourcesSet(pod)
	var demand Demand
	add := func(container *corev1.Container, transient bool) {
		var amounts map[corev1.ResourceName]int64
		for name, quantity := range container.Resources.Limits {
			wholeCPUs := name == corev1.ResourceCPU && quantity.MilliValue()%1000 == 0
			device := strings.Contains(string(name), "/")
			if quantity.Sign() > 0 && (device || guaranteed && (wholeCPUs || isMemory(name))) {
				if amounts == nil {
					amounts = map[corev1.ResourceName]int64{}
				}
				amounts[name] = quantity.Value()
			}
		}
		if amounts != nil {
			demand = append(demand, containerDemand{amounts, transient})
		}
	}
	for i := range pod.Spec.InitContainers {
		container := &pod.Spec.InitContainers[i]
		add(container, container.RestartPolicy == nil || *container.RestartPolicy != corev1.ContainerRestartPolicyAlways)
	}
	for i := range pod.Spec.Containers {
		add(&pod.Spec.Containers[i], false)
	}
	return demand
}

func (d Demand) has(name corev1.ResourceName) bool {
	return slices.ContainsFunc(d, func(c containerDemand) bool { return c.amounts[name] > 0 })
}

// needs is a Demand in the terms of one report. Its amounts are by resource index.
type needs struct {
	steps []step
	// running is what the pod shows once it runs, and peak the most that it needs at one time.
	running, peak []int64
}

type step struct {
	amounts   []int64
	transient bool
}

func (r *Report) needs(demand Demand) needs {
	n := needs{running: make([]int64, len(r.resources)), peak: make([]int64, len(r.resources))}
	for _, container := range demand {
		amounts := make([]int64, len(r.resources))
		for i := range r.resources {
			amounts[i] = container.amounts[r.resources[i].name]
			n.peak[i] = max(n.peak[i], n.running[i]+amounts[i])
			if !container.transient {
				n.running[i] += amounts[i]
			}
		}
		if slices.ContainsFunc(amounts, func(amount int64) bool { return amount > 0 }) {
			n.steps = append(n.steps, step{amounts, container.transient})
		}
	}
	return n
}

// width returns the number of zones that the kubelet aligns amounts on: the fewest that would do on
// an empty machine. It is 0 if the resources disagree on that, or the policy forbids it.
func (r *Report) width(amounts []int64) int {
	agreed := 0
	for i, amount := range amounts {
		if amount == 0 {
			continue
		}
		width := r.fewestZones(i, amounts)
		if width == 0 || agreed != 0 && width != agreed || width > 1 && r.policy == policySingleZone {
			return 0
		}
		agreed = width
	}
	return agreed
}

// fewestZones counts CPUs and devices by capacity, and all kinds of memory together by what is allocatable.
func (r *Report) fewestZones(resource int, amounts []int64) int {
	holds := func(zones zoneSet) bool {
		if !r.resources[resource].isMemory() {
			return zones.sum(r.resources[resource].capacity) >= amounts[resource]
		}
		for i := range r.resources {
			if r.resources[i].isMemory() && zones.sum(r.resources[i].allocatable) < amounts[i] {
				return false
			}
		}
		return true
	}
	if !holds(r.allZones()) {
		return 0
	}
	for size := 1; ; size++ {
		for zones := range r.allZones().subsets(size) {
			if holds(zones) {
				return size
			}
		}
	}
}
