package machine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"time"

	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/usc-scheduler/usc/test/sandbox/kubelet"
)

// The annotations that make a new Node a NUMA machine.
const (
	// ZonesAnnotation splits the node's CPUs, memory and devices evenly over that many zones.
	ZonesAnnotation = "sandbox.usc.io/numa-zones"
	// PolicyAnnotation is the topology manager's policy, by default single-numa-node.
	PolicyAnnotation = "sandbox.usc.io/topology-policy"
	// ScopeAnnotation is its scope, by default container.
	ScopeAnnotation = "sandbox.usc.io/topology-scope"
	// MemoryAnnotation is Static to switch the memory manager on.
	MemoryAnnotation = "sandbox.usc.io/memory-policy"
	// StaleAnnotation is "true" to stop the node's NodeResourceTopology from being written.
	StaleAnnotation = "sandbox.usc.io/topology-stale"
)

const (
	exportInterval = 250 * time.Millisecond
	maxPerZone     = 1024
)

// Fleet runs the topology manager and the exporter of every annotated Node.
type Fleet struct {
	client kubernetes.Interface
	nodes  corelisters.NodeLister
	pods   corelisters.PodLister

	mu      sync.Mutex
	members map[string]*member
}

type member struct {
	*Machine
	uid       types.UID
	flaw      error
	published *nrt.NodeResourceTopology
}

// NewFleet registers the fleet's informers with factory.
func NewFleet(client kubernetes.Interface, factory informers.SharedInformerFactory) (*Fleet, error) {
	core := factory.Core().V1()
	f := &Fleet{client: client, nodes: core.Nodes().Lister(), pods: core.Pods().Lister(), members: map[string]*member{}}
	enrol := func(node any) { //nolint:forbidigo // The signature is client-go's.
		f.mu.Lock()
		defer f.mu.Unlock()
		f.member(node.(*corev1.Node))
	}
	_, err := core.Nodes().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: enrol, UpdateFunc: func(_, node any) { enrol(node) }, //nolint:forbidigo // The signature is client-go's.
	})
	return f, err
}

// member returns nil for an ordinary node. It needs f.mu.
func (f *Fleet) member(node *corev1.Node) *member {
	if node.Annotations[ZonesAnnotation] == "" {
		return nil
	}
	if m := f.members[node.Name]; m == nil || m.uid != node.UID || m.flaw != nil {
		m = &member{uid: node.UID}
		spec, err := specOf(node)
		if m.flaw = err; err == nil {
			m.Machine, m.flaw = New(spec)
		}
		f.members[node.Name] = m
	}
	return f.members[node.Name]
}

func specOf(node *corev1.Node) (Spec, error) {
	zones, err := strconv.ParseInt(node.Annotations[ZonesAnnotation], 10, 0)
	capacity := node.Status.Capacity
	if err != nil || zones < 1 || zones > 8 || capacity.Cpu().Value() < zones || capacity.Memory().Value() < zones*2*reservedMemory {
		return Spec{}, fmt.Errorf("%s must be from 1 to 8, with CPUs and memory for each zone", ZonesAnnotation)
	}
	spec := Spec{
		Policy: cmp.Or(node.Annotations[PolicyAnnotation], "single-numa-node"), Scope: cmp.Or(node.Annotations[ScopeAnnotation], "container"),
		Zones: int(zones), CPUs: int(capacity.Cpu().Value() / zones), Memory: capacity.Memory().Value() / zones,
		Devices: map[corev1.ResourceName]int{}, StaticMemory: node.Annotations[MemoryAnnotation] == "Static",
	}
	if allocatable := node.Status.Allocatable.Cpu(); !allocatable.IsZero() {
		spec.ReservedCPUs = int(capacity.Cpu().Value() - allocatable.MilliValue()/1000)
	}
	for name, quantity := range capacity {
		device := strings.Contains(string(name), "/")
		if (device || name == corev1.ResourceCPU) && (quantity.Value()%zones != 0 || quantity.Value() > zones*maxPerZone) {
			return Spec{}, fmt.Errorf("%s must divide evenly over the zones, with at most %d in each", name, maxPerZone)
		}
		if device {
			spec.Devices[name] = int(quantity.Value() / zones)
		}
	}
	return spec, nil
}

// Admit is the fleet's kubelet.Admitter.
func (f *Fleet) Admit(node *corev1.Node, pod *corev1.Pod, running []*corev1.Pod) *kubelet.Refusal {
	f.mu.Lock()
	defer f.mu.Unlock()
	m := f.member(node)
	if m == nil {
		return nil
	}
	if m.flaw != nil {
		return &kubelet.Refusal{Reason: "InvalidTopology", Message: m.flaw.Error()}
	}
	m.Keep(running)
	if result := m.Admit(pod); !result.Admit {
		return &kubelet.Refusal{Reason: result.Reason, Message: result.Message}
	}
	return nil
}

// Run writes each machine's NodeResourceTopology whenever that changes, until ctx ends.
func (f *Fleet) Run(ctx context.Context, log *slog.Logger) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		for m, report := range f.changed() {
			if err := Publish(ctx, f.client, report); err == nil {
				m.published = report
			} else if !errors.Is(err, context.Canceled) {
				log.Error("writing a NodeResourceTopology failed", "node", report.Name, "error", err)
			}
		}
	}, exportInterval)
}

func (f *Fleet) changed() map[*member]*nrt.NodeResourceTopology {
	f.mu.Lock()
	defer f.mu.Unlock()
	reports := map[*member]*nrt.NodeResourceTopology{}
	for name, m := range f.members {
		node, err := f.nodes.Get(name)
		if err != nil {
			delete(f.members, name)
		}
		if err != nil || m.flaw != nil || node.Annotations[StaleAnnotation] == "true" {
			continue
		}
		for _, pod := range m.Pods() {
			if now, err := f.pods.Pods(pod.Namespace).Get(pod.Name); err != nil || now.UID != pod.UID || podutil.IsPodTerminal(now) {
				m.Remove(pod.UID)
			}
		}
		if report := m.Report(name); m.published == nil || !equality.Semantic.DeepEqual(report.Zones, m.published.Zones) {
			report.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: name, UID: m.uid}}
			reports[m] = report
		}
	}
	return reports
}

// Publish creates or replaces a NodeResourceTopology.
func Publish(ctx context.Context, client kubernetes.Interface, report *nrt.NodeResourceTopology) error {
	body, err := json.Marshal(report)
	if err != nil {
		return err
	}
	return client.Discovery().RESTClient().Patch(types.ApplyPatchType).
		AbsPath("/apis", nrt.SchemeGroupVersion.String(), "noderesourcetopologies", report.Name).
		Param("fieldManager", "exporter").Param("force", "true").Body(body).Do(ctx).Error()
}
