// Package numa predicts what a kubelet's topology manager will do with a pod, and accounts for each
// NUMA zone's PCIe bandwidth. What it can't know, it holds as bounds, and it accepts a pod only if
// the kubelet would anywhere within them. docs/numa.md describes the model.
package numa

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2/helper/attribute"
	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2/helper/numanode"
	corev1 "k8s.io/api/core/v1"
)

const (
	// maxZones is twice the kubelet's default limit.
	maxZones = 16
	// maxAmount is beyond any zone's memory, and keeps sums from overflowing.
	maxAmount = 1 << 50
)

// The topology manager's policies.
const (
	policyNone       = "none"
	policyBestEffort = "best-effort"
	policyRestricted = "restricted"
	policySingleZone = "single-numa-node"
)

// Report is a node's NodeResourceTopology.
type Report struct {
	// version changes with the content, and at is about when that was read from the kubelet.
	version string
	at      time.Time

	policy   string
	podScope bool
	// zones holds the zones' numbers in ascending order. Everything else refers to zones by index.
	zones []int
	// resources are those that the kubelet gives out by zone.
	resources []pinnable
}

type pinnable struct {
	name                             corev1.ResourceName
	capacity, allocatable, available []int64
}

func (p *pinnable) isCPU() bool    { return p.name == corev1.ResourceCPU }
func (p *pinnable) isMemory() bool { return isMemory(p.name) }
func (p *pinnable) used(zone int) int64 {
	return p.allocatable[zone] - p.available[zone]
}

func isMemory(name corev1.ResourceName) bool {
	return name == corev1.ResourceMemory || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

// ParseReport reads a NodeResourceTopology that was written at about the given time.
func ParseReport(object *nrt.NodeResourceTopology, at time.Time) (*Report, error) {
	report := &Report{version: fmt.Sprintf("%.8s-%d", object.UID, object.Generation), at: at}
	report.readPolicy(object)

	zones := map[int]nrt.ResourceInfoList{}
	for _, zone := range object.Zones {
		if !strings.EqualFold(zone.Type, "Node") || !slices.ContainsFunc(zone.Resources, func(r nrt.ResourceInfo) bool { return r.Capacity.Sign() > 0 || r.Allocatable.Sign() > 0 }) {
			continue
		}
		number, err := numanode.NameToID(zone.Name)
		if err != nil {
			return nil, errors.New("a zone of type Node isn't named node-NUMBER")
		}
		if _, twice := zones[number]; twice {
			return nil, fmt.Errorf("it lists zone %d twice", number)
		}
		zones[number] = zone.Resources
	}
	if len(zones) == 0 || len(zones) > maxZones {
		return nil, fmt.Errorf("it needs 1 to %d zones of type Node with resources", maxZones)
	}
	report.zones = slices.Sorted(maps.Keys(zones))
	for z, number := range report.zones {
		for _, info := range zones[number] {
			resource := report.add(corev1.ResourceName(info.Name))
			resource.allocatable[z] = min(max(info.Allocatable.Value(), 0), maxAmount)
			resource.capacity[z] = min(max(info.Capacity.Value(), resource.allocatable[z]), maxAmount)
			resource.available[z] = min(max(info.Available.Value(), 0), resource.allocatable[z])
		}
	}
	// A manager that is off has nothing allocatable.
	report.resources = slices.DeleteFunc(report.resources, func(p pinnable) bool { return slices.Max(p.allocatable) == 0 })
	slices.SortFunc(report.resources, func(a, b pinnable) int { return strings.Compare(string(a.name), string(b.name)) })
	return report, nil
}

func (r *Report) readPolicy(object *nrt.NodeResourceTopology) {
	r.policy = policyNone
	// Older exporters give both in one word, such as SingleNUMANodePodLevel.
	for _, word := range object.TopologyPolicies {
		for prefix, policy := range map[string]string{"SingleNUMANode": policySingleZone, "Restricted": policyRestricted, "BestEffort": policyBestEffort} {
			if strings.HasPrefix(word, prefix) {
				r.policy, r.podScope = policy, strings.HasSuffix(word, "PodLevel")
			}
		}
	}
	if policy, ok := attribute.Get(object.Attributes, "topologyManagerPolicy"); ok {
		if r.policy = policy.Value; !r.strict() && r.policy != policyBestEffort {
			r.policy = policyNone
		}
	}
	if scope, ok := attribute.Get(object.Attributes, "topologyManagerScope"); ok {
		r.podScope = scope.Value == "pod"
	}
}

func (r *Report) add(name corev1.ResourceName) *pinnable {
	if r.index(name) < 0 {
		n := len(r.zones)
		r.resources = append(r.resources, pinnable{name, make([]int64, n), make([]int64, n), make([]int64, n)})
	}
	return &r.resources[r.index(name)]
}

func (r *Report) index(name corev1.ResourceName) int {
	return slices.IndexFunc(r.resources, func(p pinnable) bool { return p.name == name })
}

// strict reports whether the kubelet refuses what it can't align.
func (r *Report) strict() bool { return r.policy == policyRestricted || r.policy == policySingleZone }

func (r *Report) allZones() zoneSet { return 1<<len(r.zones) - 1 }

// sameMachine reports whether what was predicted under one report still holds under the other.
func (r *Report) sameMachine(other *Report) bool {
	return r.policy == other.policy && r.podScope == other.podScope && slices.Equal(r.zones, other.zones) &&
		slices.EqualFunc(r.resources, other.resources, func(a, b pinnable) bool { return a.name == b.name })
}
