package machine

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/klog/v2"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/kubelet/cm/topologymanager"
	"k8s.io/kubernetes/pkg/kubelet/cm/topologymanager/bitmask"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
)

// deviceProvider follows the device manager's rules for hints, allocation and reuse.
type deviceProvider struct {
	store   topologymanager.Store
	spec    Spec
	devices []*device
}

type device struct {
	resource corev1.ResourceName
	zone     int
	pod      types.UID
	// reusable is true while only init containers that exit have had the device.
	reusable bool
}

func newDeviceProvider(spec Spec, store topologymanager.Store) *deviceProvider {
	p := &deviceProvider{store: store, spec: spec}
	for name, count := range spec.Devices {
		// Zone by zone in turn, so that a pod of several zones takes from each.
		for i := range count * spec.Zones {
			p.devices = append(p.devices, &device{resource: name, zone: i % spec.Zones})
		}
	}
	return p
}

func (p *deviceProvider) GetTopologyHints(_ klog.Logger, pod *corev1.Pod, container *corev1.Container, _ lifecycle.Operation) hints {
	return p.hints(pod.UID, container.Resources.Limits)
}

func (p *deviceProvider) GetPodTopologyHints(_ klog.Logger, pod *corev1.Pod, _ lifecycle.Operation) hints {
	return p.hints(pod.UID, resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{ExcludeOverhead: true}))
}

func (p *deviceProvider) hints(pod types.UID, limits corev1.ResourceList) hints {
	zones, all := make([]int, p.spec.Zones), hints{}
	for zone := range zones {
		zones[zone] = zone
	}
	for name, perZone := range p.spec.Devices {
		limit := limits[name]
		wanted := int(limit.Value())
		if wanted == 0 || perZone == 0 {
			continue
		}
		offered := []topologymanager.TopologyHint{}
		bitmask.IterateBitMasks(zones, func(mask bitmask.BitMask) {
			reusable, free := p.usable(name, pod, mask)
			if len(reusable)+len(free) >= wanted && !slices.ContainsFunc(reusable, func(d *device) bool { return !mask.IsSet(d.zone) }) {
				offered = append(offered, topologymanager.TopologyHint{NUMANodeAffinity: mask, Preferred: mask.Count() == (wanted+perZone-1)/perZone})
			}
		})
		all[string(name)] = offered
	}
	return all
}

// usable returns all of a pod's reusable devices, and the free ones in mask. A nil mask holds every zone.
func (p *deviceProvider) usable(name corev1.ResourceName, pod types.UID, mask bitmask.BitMask) (reusable, free []*device) {
	for _, d := range p.devices {
		switch {
		case d.resource != name:
		case d.pod == pod && d.reusable:
			reusable = append(reusable, d)
		case d.pod == "" && (mask == nil || mask.IsSet(d.zone)):
			free = append(free, d)
		}
	}
	return reusable, free
}

func (p *deviceProvider) AllocatePod(klog.Logger, *corev1.Pod, lifecycle.Operation) error { return nil }

func (p *deviceProvider) Allocate(_ context.Context, pod *corev1.Pod, container *corev1.Container, _ lifecycle.Operation) error {
	exits := !podutil.IsRestartableInitContainer(container) &&
		slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == container.Name })
	mask := p.store.GetAffinity(quiet, string(pod.UID), container.Name).NUMANodeAffinity
	for name := range p.spec.Devices {
		limit := container.Resources.Limits[name]
		reusable, aligned := p.usable(name, pod.UID, mask)
		_, anywhere := p.usable(name, pod.UID, nil)
		candidates := slices.Concat(reusable, aligned, slices.DeleteFunc(anywhere, func(d *device) bool { return slices.Contains(aligned, d) }))
		if int64(len(candidates)) < limit.Value() {
			return fmt.Errorf("%d of %s are wanted, and %d are free", limit.Value(), name, len(candidates))
		}
		for _, d := range candidates[:limit.Value()] {
			d.pod, d.reusable = pod.UID, exits
		}
	}
	return nil
}

func (p *deviceProvider) remove(pod types.UID) {
	for _, d := range p.devices {
		if d.pod == pod {
			d.pod, d.reusable = "", false
		}
	}
}

// DeviceZones returns the zones of a pod's devices, in ascending order.
func (m *Machine) DeviceZones(pod types.UID) []int {
	var zones []int
	for _, d := range m.devices.devices {
		if d.pod == pod {
			zones = append(zones, d.zone)
		}
	}
	slices.Sort(zones)
	return slices.Compact(zones)
}
