package numa

import (
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

func FuzzBandwidthSurvivesARewrite(f *testing.F) {
	for _, seed := range []string{"64G", "0=64G, node-1=1.5Gi", "32G,1=0", "0=1G,0=2G", "1e-999999999", "1000T", "1048575Ti", "0.5"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		bandwidth, valid := parseBandwidth(text)
		for _, rate := range bandwidth {
			valid = valid && rate < 1e15 // Only usc-topology writes one, and it finds less.
		}
		if again, _ := parseBandwidth(bandwidth.String()); valid && !reflect.DeepEqual(again, bandwidth) {
			t.Fatalf("%q became %q, then %q", text, bandwidth, again)
		}
	})
}

func FuzzNoAnnotationHidesWhatAPodHolds(f *testing.F) {
	f.Add("0;1", "-0/explained", "8G")
	f.Add("0,1;7", "x", "-8G")
	f.Add(";;", "", "9999999999999999T")
	f.Fuzz(func(t *testing.T, zones, report, reserved string) {
		s, pod := newScene(t, topologyWith(4, 4)), gpuPod("a", 2)
		pod.Spec.Containers = append(pod.Spec.Containers, gpuPod("", 1).Spec.Containers...)
		pod.Annotations = map[string]string{v1alpha1.AnnotationNUMAZones: zones, v1alpha1.AnnotationNUMAReport: report, v1alpha1.AnnotationPCIeReserved: reserved}
		s.admit(pod)
		if least, most := s.Free(gpu); least[0]+least[1] > 5 || most[0]+most[1] < 5 || slices.Min(s.room(nil).reserved) < 0 {
			t.Fatalf("3 of 8 GPUs are taken, but %v to %v are free, with %v reserved", least, most, s.room(nil).reserved)
		}
	})
}

func FuzzAPodIsAlignedOnlyWhereAReportShowsRoom(f *testing.F) {
	f.Add("node-1", int64(4), int64(4), int64(3), int64(3))
	f.Add("node-0", int64(-1), int64(4), int64(9), int64(5))
	f.Add("node--1", int64(4), int64(4), int64(4), int64(2))
	f.Add("node-1", int64(math.MaxInt64), int64(math.MaxInt64), int64(math.MaxInt64), int64(2))
	f.Fuzz(func(t *testing.T, name string, capacity, allocatable, available, wanted int64) {
		object, count := topologyWith(1, 0), func(n int64) resource.Quantity { return *resource.NewQuantity(n, resource.DecimalSI) }
		object.Zones[1].Name = name
		object.Zones[1].Resources[0] = nrt.ResourceInfo{Name: string(gpu), Capacity: count(capacity), Allocatable: count(allocatable), Available: count(available)}
		report, err := ParseReport(object, time.Time{})
		if err != nil || wanted < 1 || wanted > maxAmount {
			return
		}
		stamps, verdict := NewNode(report, time.Time{}).Commit(claimOf(gpuPod("a", wanted)), nil, time.Time{})
		if fits := wanted <= max(1, min(allocatable, available)); verdict.Aligned != fits {
			t.Fatalf("%d GPUs on %v: got %+v", wanted, object.Zones, verdict)
		}
		if zones := stamps[v1alpha1.AnnotationNUMAZones]; verdict.Aligned && report.parseZones(zones).size() != 1 {
			t.Fatalf("the annotation %q names no one zone of %v", zones, report.zones)
		}
	})
}
