package view

import (
	"cmp"
	"iter"
	"slices"
	"time"

	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/numa"
	"github.com/usc-scheduler/usc/internal/podstate"
	"github.com/usc-scheduler/usc/internal/resolve"
)

// Hardware is what the pictures of pools are made from. Nothing is changed.
type Hardware struct {
	Profiles []v1alpha1.ComputeProfile
	Nodes    []corev1.Node
	// Pods are taken one at a time, as all of them at once would double the controller's memory.
	Pods       iter.Seq[*corev1.Pod]
	Topologies []nrt.NodeResourceTopology
	GPU        corev1.ResourceName
	Aliases    constraint.Aliases
}

// Use is how much of something is taken.
type Use struct {
	Used  int64 `json:"used"`
	Total int64 `json:"total"`
}

// Load is the use of a pool, a node or a NUMA zone. CPU is in thousandths, and PCIe in bytes a second.
type Load struct {
	CPU  Use `json:"cpu"`
	GPU  Use `json:"gpu"`
	PCIe Use `json:"pcie"`
}

// Pool is the nodes that a ComputeProfile selects. Pools may overlap.
type Pool struct {
	Name        string              `json:"name"`
	Strategy    v1alpha1.Strategy   `json:"strategy"`
	NUMA        v1alpha1.NUMAPolicy `json:"numa"`
	Constraints []string            `json:"constraints,omitempty"`
	// Invalid says why the profile selects nothing.
	Invalid string `json:"invalid,omitempty"`
	Load
	// Zones counts the NUMA zones that have something pinned, and IdleNodes the nodes whose GPUs are all free.
	Zones     Use `json:"zones"`
	IdleNodes int `json:"idleNodes"`
	// Nodes are the first of NodeCount: those with GPUs, then by name.
	Nodes     []*Machine `json:"nodes,omitempty"`
	NodeCount int        `json:"nodeCount"`
}

// Machine is one node's use.
type Machine struct {
	Name  string `json:"name"`
	Model string `json:"model,omitempty"`
	Down  bool   `json:"down,omitempty"`
	Load
	Zones []Zone `json:"zones,omitempty"`

	labels map[string]string
}

// Zone is a NUMA zone's use, as its node reports it.
type Zone struct {
	Number int `json:"number"`
	Load
}

// OfPools draws the pools, those with GPUs first, each with at most nodesShown of its nodes.
func OfPools(hardware Hardware, nodesShown int) []Pool {
	machines := hardware.machines()
	pools := make([]Pool, len(hardware.Profiles))
	for i := range hardware.Profiles {
		pools[i] = drawPool(&hardware.Profiles[i], machines, hardware.Aliases)
		pools[i].Nodes = first(pools[i].Nodes, nodesShown)
	}
	slices.SortFunc(pools, func(a, b Pool) int {
		return cmp.Or(cmp.Compare(min(b.NodeCount, 1), min(a.NodeCount, 1)), cmp.Compare(b.gpusANode(), a.gpusANode()), cmp.Compare(a.Name, b.Name))
	})
	return pools
}

func (p *Pool) gpusANode() float64 { return float64(p.GPU.Total) / float64(max(p.NodeCount, 1)) }

func drawPool(profile *v1alpha1.ComputeProfile, machines []*Machine, aliases constraint.Aliases) Pool {
	pool := Pool{Name: profile.Name, Strategy: profile.Spec.Strategy, NUMA: profile.Spec.NUMA}
	resolved, errs := resolve.Profile(profile, aliases)
	if len(errs) > 0 {
		pool.Invalid = errs.ToAggregate().Error()
		return pool
	}
	for _, rule := range resolved.Constraints.Required {
		pool.Constraints = append(pool.Constraints, rule.String())
	}
	for _, machine := range machines {
		if resolved.Constraints.Required.FirstFailed(machine.labels) != nil {
			continue
		}
		pool.Nodes, pool.NodeCount = append(pool.Nodes, machine), pool.NodeCount+1
		pool.CPU.add(machine.CPU)
		pool.GPU.add(machine.GPU)
		pool.PCIe.add(machine.PCIe)
		if machine.GPU.Total > 0 && machine.GPU.Used == 0 && !machine.Down {
			pool.IdleNodes++
		}
		for _, zone := range machine.Zones {
			pool.Zones.add(Use{Used: min(zone.CPU.Used+zone.GPU.Used, 1), Total: 1})
		}
	}
	return pool
}

// tenant is what a pod takes of its node. It has annotations only if it has reserved bandwidth.
type tenant struct {
	cpu, gpu    int64
	annotations map[string]string
}

func (h Hardware) machines() []*Machine {
	pods := map[string][]tenant{}
	for pod := range h.Pods {
		if podstate.Finished(pod) {
			continue
		}
		var t tenant
		t.cpu, t.gpu = h.amounts(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}))
		if pod.Annotations[v1alpha1.AnnotationPCIeReserved] != "" {
			t.annotations = pod.Annotations
		}
		pods[pod.Spec.NodeName] = append(pods[pod.Spec.NodeName], t)
	}
	reports := map[string]*numa.Report{}
	for i := range h.Topologies {
		reports[h.Topologies[i].Name], _ = numa.ParseReport(&h.Topologies[i], time.Time{}) // Without one, a node has no zones.
	}
	machines := make([]*Machine, len(h.Nodes))
	for i := range h.Nodes {
		machines[i] = h.machine(&h.Nodes[i], pods[h.Nodes[i].Name], reports[h.Nodes[i].Name])
	}
	slices.SortFunc(machines, func(a, b *Machine) int {
		return cmp.Or(cmp.Compare(min(b.GPU.Total, 1), min(a.GPU.Total, 1)), cmp.Compare(a.Name, b.Name))
	})
	return machines
}

func (h Hardware) machine(node *corev1.Node, pods []tenant, report *numa.Report) *Machine {
	machine := &Machine{
		Name: node.Name, Down: down(node), labels: node.Labels,
		Model: cmp.Or(node.Labels[h.Aliases.Label(constraint.KeyGPUModel)], node.Labels[h.Aliases.Label("instance-type")]),
	}
	machine.CPU.Total, machine.GPU.Total = h.amounts(node.Status.Allocatable)
	for _, pod := range pods {
		machine.CPU.Used, machine.GPU.Used = machine.CPU.Used+pod.cpu, machine.GPU.Used+pod.gpu
	}
	if report == nil {
		return machine
	}
	bandwidth, _ := numa.BandwidthOf(node.Annotations) // Unknown, it is 0.
	var pinned Load
	for z, number := range report.Zones() {
		zone := Zone{Number: number, Load: Load{PCIe: Use{Total: bandwidth.Of(number)}}}
		cpus, allocatable := report.Use(corev1.ResourceCPU, z)
		zone.CPU = Use{Used: cpus * 1000, Total: allocatable * 1000}
		zone.GPU.Used, zone.GPU.Total = report.Use(h.GPU, z)
		for _, pod := range pods {
			zone.PCIe.Used += report.Reserved(pod.annotations, z)
		}
		pinned.CPU.add(zone.CPU)
		pinned.GPU.add(zone.GPU)
		machine.PCIe.add(zone.PCIe)
		machine.Zones = append(machine.Zones, zone)
	}
	// The report also counts pods outside contexts.
	machine.CPU.Used, machine.GPU.Used = max(machine.CPU.Used, pinned.CPU.Used), max(machine.GPU.Used, pinned.GPU.Used)
	return machine
}

func (h Hardware) amounts(list corev1.ResourceList) (milliCPU, gpus int64) {
	cpu, gpu := list[corev1.ResourceCPU], list[h.GPU]
	return cpu.MilliValue(), gpu.Value()
}

func (u *Use) add(more Use) { u.Used, u.Total = u.Used+more.Used, u.Total+more.Total }
