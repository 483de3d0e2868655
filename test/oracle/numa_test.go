// Package oracle holds USC's pure packages against upstream's own code, which the product may not import.
package oracle

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/numa"
	"github.com/usc-scheduler/usc/test/sandbox/machine"
)

const (
	steps = 120
	// A zone has the bandwidth for two pods.
	podBandwidth = 8_000_000_000
)

var histories = flag.Int("histories", 120, "How many random histories each test plays.")

var nodeAnnotations = map[string]string{v1alpha1.AnnotationPCIeBandwidth: "16G"}

// history is one node as its kubelet has it, and as a scheduler believes it to be.
type history struct {
	t      *testing.T
	seed   uint64
	random *rand.Rand
	now    time.Time
	pods   int

	kubelet  *machine.Machine
	belief   *numa.Node
	report   *nrt.NodeResourceTopology
	written  time.Time
	bound    []*corev1.Pod
	reserved map[types.UID]bool
	// racy is true if pods also end between another's binding and its admission.
	racy bool
}

func newHistory(t *testing.T, seed uint64) *history {
	h := &history{t: t, seed: seed, random: rand.New(rand.NewPCG(seed, 1)), now: time.Unix(1e9, 0), reserved: map[types.UID]bool{}}
	var err error
	if h.kubelet, err = machine.New(machine.RandomSpec(h.random)); err != nil {
		t.Fatal(err)
	}
	h.report, h.written = h.kubelet.Report("n"), h.now
	h.restart()
	return h
}

func (h *history) tick() time.Time {
	h.now = h.now.Add(time.Duration(1+h.random.IntN(2000)) * time.Millisecond)
	return h.now
}

func (h *history) parsed() *numa.Report {
	report, err := numa.ParseReport(h.report, h.written)
	if err != nil {
		h.t.Fatal(err)
	}
	return report
}

func (h *history) restart() {
	h.belief = numa.NewNode(h.parsed(), h.tick())
	for _, i := range h.random.Perm(len(h.bound)) {
		h.belief.Observe(h.bound[i], h.now)
	}
}

// publish writes a report if its content has changed, as an exporter does.
func (h *history) publish() {
	if next := h.kubelet.Report("n"); !equality.Semantic.DeepEqual(next.Zones, h.report.Zones) {
		next.Generation = h.report.Generation + 1
		h.report, h.written = next, h.tick()
		h.belief.Update(h.parsed(), h.now)
	}
}

func (h *history) newPod() (*corev1.Pod, *numa.Claim) {
	h.pods++
	pod := machine.RandomPod(h.random, fmt.Sprint("p", h.pods))
	return pod, &numa.Claim{UID: pod.UID, Demand: numa.DemandOf(pod), Required: true, GPU: machine.GPU}
}

func (h *history) run(pod *corev1.Pod) {
	h.belief.Observe(pod, h.tick())
	pod.Status.StartTime = &metav1.Time{Time: h.now.Truncate(time.Second)}
	h.belief.Observe(pod, h.tick())
	h.bound = append(h.bound, pod)
}

// place offers a pod, and fails the test if USC binds it and the kubelet refuses it.
func (h *history) place() (placed bool) {
	pod, claim := h.newPod()
	if h.random.IntN(2) == 0 {
		claim.Bandwidth = podBandwidth
	}
	stamps, verdict := h.belief.Commit(claim, nodeAnnotations, h.tick())
	if verdict.Refusal != "" {
		return false
	}
	pod.Labels, pod.Annotations = map[string]string{v1alpha1.LabelContext: "c"}, stamps
	if h.random.IntN(8) == 0 {
		h.publish()
	}
	raced := h.racy && h.random.IntN(4) == 0
	if raced {
		h.end()
	}
	if result := h.kubelet.Admit(pod); !result.Admit && raced {
		h.belief.Remove(pod.UID, h.tick())
		return false
	} else if !result.Admit {
		h.t.Fatalf("seed %d: the kubelet refused %s on %+v: %s\n%v", h.seed, pod.Name, h.kubelet.Spec, result.Message, claim.Demand)
	}
	h.reserved[pod.UID] = claim.Bandwidth > 0 && !raced
	h.checkBandwidth()
	h.run(pod)
	return true
}

// correct writes the annotations that the scheduler finds outdated.
func (h *history) correct() {
	due := h.belief.Corrections()
	for _, pod := range h.bound {
		if zones, outdated := due[pod.UID]; outdated {
			pod.Annotations[v1alpha1.AnnotationNUMAZones] = zones
			h.belief.Observe(pod, h.now)
		}
	}
}

func (h *history) checkBandwidth() {
	holders := map[int]int{}
	for _, pod := range h.kubelet.Pods() {
		for _, zone := range h.kubelet.DeviceZones(pod.UID) {
			if h.reserved[pod.UID] {
				holders[zone]++
			}
			if holders[zone] > 2 {
				h.t.Fatalf("seed %d: zone %d of %+v is overbooked", h.seed, zone, h.kubelet.Spec)
			}
		}
	}
}

// intrude runs a pod of another scheduler.
func (h *history) intrude() {
	if pod, _ := h.newPod(); h.kubelet.Admit(pod).Admit {
		h.run(pod)
	}
}

// end takes some pod one step out: it starts to terminate, the kubelet frees it, or it leaves the API.
func (h *history) end() {
	if len(h.bound) == 0 {
		return
	}
	i := h.random.IntN(len(h.bound))
	pod := h.bound[i]
	if pod.DeletionTimestamp == nil && h.random.IntN(2) == 0 {
		pod.DeletionTimestamp = &metav1.Time{Time: h.now}
		h.belief.Observe(pod, h.tick())
		return
	}
	h.kubelet.Remove(pod.UID)
	if h.random.IntN(8) == 0 {
		h.publish()
	}
	if pod.DeletionTimestamp == nil || h.random.IntN(3) > 0 {
		h.bound = slices.Delete(h.bound, i, i+1)
		h.belief.Remove(pod.UID, h.tick())
	}
}

// checkBounds is stricter than admission, which a wrong belief may pass by luck.
func (h *history) checkBounds() {
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, machine.GPU, machine.NIC} {
		least, most := h.belief.Free(name)
		for zone := range h.kubelet.Zones {
			if free := h.kubelet.Free(name, zone); free < least[zone] || free > most[zone] {
				h.t.Fatalf("seed %d: zone %d of %+v has %d of %s free, not %d to %d", h.seed, zone, h.kubelet.Spec, free, name, least[zone], most[zone])
			}
		}
	}
}

func (h *history) step() (placed bool) {
	defer h.correct()
	switch roll := h.random.IntN(100); {
	case roll < 50:
		return h.place()
	case roll < 55:
		h.intrude()
	case roll < 88:
		h.end()
	case roll < 98:
		h.publish()
	default:
		h.restart()
	}
	return false
}

func (h *history) play() (placed int) {
	for range steps {
		if h.step() {
			placed++
		}
		h.checkBounds()
	}
	return placed
}

func TestKubeletAdmitsWhatIsBoundAndNoZoneIsOverbooked(t *testing.T) {
	placed := 0
	for seed := range uint64(*histories) {
		placed += newHistory(t, seed).play()
	}
	// Refusing everything would pass the checks above.
	if t.Logf("placed %d pods", placed); placed < *histories*steps/10 {
		t.Errorf("only %d pods were placed", placed)
	}
}

func TestZonesStayKnownThoughPodsEndDuringBindingsAndTheSchedulerRestarts(t *testing.T) {
	for seed := range uint64(*histories / 2) {
		h := newHistory(t, seed)
		h.racy = true
		h.play()
	}
}

// In these histories a report's sums also fit other pods than those that it counts.
func TestReportThatAddsUpByChanceIsNotBelieved(t *testing.T) {
	for racy, seeds := range map[bool][]uint64{false: {409, 713, 806, 902, 2454}, true: {114, 233, 824, 1173}} {
		for _, seed := range seeds {
			h := newHistory(t, seed)
			h.racy = racy
			h.play()
		}
	}
}

func TestFreshReportRefusesLittleThatTheKubeletAdmits(t *testing.T) {
	offered, wronged := 0, 0
	for seed := range uint64(*histories) {
		h := newHistory(t, seed)
		for range steps / 2 {
			h.step()
		}
		h.bound = slices.DeleteFunc(h.bound, func(pod *corev1.Pod) bool {
			if pod.DeletionTimestamp != nil {
				h.kubelet.Remove(pod.UID)
				h.belief.Remove(pod.UID, h.tick())
			}
			return pod.DeletionTimestamp != nil
		})
		h.publish()
		for range 25 {
			pod, claim := h.newPod()
			accepted, admitted := h.belief.Forecast(claim, nil, nil, nil).Refusal == "", h.kubelet.WouldAdmit(pod)
			if accepted && !admitted {
				t.Fatalf("seed %d: the kubelet would refuse %v on %+v", seed, claim.Demand, h.kubelet.Spec)
			}
			if offered++; admitted && !accepted {
				wronged++
			}
		}
	}
	if t.Logf("refused %d of %d pods that the kubelet would admit", wronged, offered); wronged*100 > offered*2 {
		t.Error("that is over 2%")
	}
}

func TestPreemptionMakesTheRoomThatItForesees(t *testing.T) {
	helped := 0
	for seed := range uint64(*histories) {
		h := newHistory(t, seed)
		for range steps / 2 {
			h.step()
		}
		var victims []types.UID
		for _, pod := range h.bound {
			if h.random.IntN(2) == 0 {
				victims = append(victims, pod.UID)
				h.kubelet.Remove(pod.UID)
			}
		}
		for range 25 {
			pod, claim := h.newPod()
			if h.belief.Forecast(claim, nil, victims, nil).Refusal != "" {
				continue
			}
			if !h.kubelet.WouldAdmit(pod) {
				t.Fatalf("seed %d: without %v the kubelet would still refuse %v on %+v", seed, victims, claim.Demand, h.kubelet.Spec)
			}
			if h.belief.Forecast(claim, nil, nil, nil).Refusal != "" {
				helped++
			}
		}
	}
	if helped < *histories {
		t.Errorf("preemption helped only %d pods", helped)
	}
}
