package dashboardtest

import (
	_ "embed"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/tracing"
)

const (
	gpu = "nvidia.com/gpu"
	// ScaleOut is the trace of shop/pay's scale-out, and Drain one with spans of a UnitMap and of both namespaces.
	ScaleOut, Drain = "4bf92f3577b34da6a3ce929d0e0e4736", "d7a1c0de77b34da6a3ce929d0e0e4736"
)

// Now is the time of the sample.
var Now = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)

//go:embed sample.yaml
var sample string

// Sample returns a dashboard of a small cluster that has something on every page.
func Sample(t *testing.T) *Fixture {
	objects := append(decode(t), machines()...)
	f := New(t, append(objects, pods()...)...)
	f.addTraces()
	return f
}

func decode(t *testing.T) (objects []client.Object) {
	scheme := runtime.NewScheme()
	_ = v1alpha1.AddToScheme(scheme) // It can't fail.
	for document := range strings.SplitSeq(sample, "\n---\n") {
		var head metav1.TypeMeta
		_ = yaml.Unmarshal([]byte(document), &head) // The next reading reports it.
		empty, _ := scheme.New(v1alpha1.GroupVersion.WithKind(head.Kind))
		object := empty.(client.Object)
		object.SetCreationTimestamp(metav1.NewTime(Now.Add(-50 * time.Hour)))
		if err := yaml.UnmarshalStrict([]byte(document), object); err != nil {
			t.Fatalf("%v in:\n%s", err, document)
		}
		if release, ok := object.(*v1alpha1.GrayRelease); ok {
			release.Status.Curve = curve(release)
		}
		objects = append(objects, object)
	}
	return objects
}

func curve(release *v1alpha1.GrayRelease) (points []v1alpha1.CurvePoint) {
	for i := range int64(48) {
		point := v1alpha1.CurvePoint{
			Time:      metav1.NewMicroTime(release.CreationTimestamp.Add(time.Duration(i+1) * 5 * time.Second)),
			Candidate: v1alpha1.CallCounts{Requests: 600, Errors: i * i % 7 / 2}, Stable: v1alpha1.CallCounts{Requests: 1800, Errors: 3 + i*i%11/3},
		}
		if release.Status.Phase == v1alpha1.PhaseRolledBack {
			point.Candidate.Errors += max(i-42, 0) * 35
		}
		points = append(points, point)
	}
	return points
}

func machines() (objects []client.Object) {
	for i, name := range []string{"shanghai-a1", "shanghai-a2", "beijing-b1", "beijing-b2"} {
		region, _, _ := strings.Cut(name, "-")
		objects = append(objects, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
				"env": "prod", corev1.LabelTopologyRegion: region, corev1.LabelInstanceTypeStable: []string{"c8.large", "c6.small"}[i%2],
			}},
			Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("16")}},
		})
	}
	for i, used := range [][]int{{4, 4}, {3, 0}, {0, 0}} {
		meta := metav1.ObjectMeta{
			Name:   fmt.Sprintf("gpu-%d", i),
			Labels: map[string]string{"nvidia.com/gpu.product": "A100-SXM4-80GB"}, Annotations: map[string]string{v1alpha1.AnnotationPCIeBandwidth: "64G"},
		}
		report := &nrt.NodeResourceTopology{ObjectMeta: meta}
		for zone, gpus := range used {
			report.Zones = append(report.Zones, nrt.Zone{Name: fmt.Sprintf("node-%d", zone), Type: "Node", Resources: nrt.ResourceInfoList{
				{Name: gpu, Allocatable: resource.MustParse("4"), Available: resource.MustParse(strconv.Itoa(4 - gpus))},
				{Name: "cpu", Allocatable: resource.MustParse("32"), Available: resource.MustParse(strconv.Itoa(32 - 6*gpus))},
			}})
		}
		objects = append(objects, report, &corev1.Node{ObjectMeta: meta, Status: corev1.NodeStatus{
			Allocatable: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("64"), gpu: resource.MustParse("8")},
		}})
	}
	return objects
}

func pods() (objects []client.Object) {
	homes := []struct{ node, unit, score string }{
		{"shanghai-a1", "east", "200"}, {"beijing-b1", "north", "200"}, {"shanghai-a2", "east", "100"}, {"shanghai-a1", "east", "200"}, {"beijing-b2", "north", "100"},
	}
	for i := range 16 {
		home := homes[i%len(homes)]
		pod := readyPod("shop", "pay", i, home.node, []string{"v2.4.0", "v2.4.1"}[i/12])
		pod.Labels[v1alpha1.LabelUnit], pod.Labels[v1alpha1.LabelCapacityScore] = home.unit, home.score
		objects = append(objects, pod)
	}
	for i := range 22 {
		objects = append(objects, readyPod("shop", "checkout", i, homes[i%len(homes)].node, "v2.4.0"))
	}
	for i := range 12 {
		pod := readyPod("ml", "ranker", i, fmt.Sprintf("gpu-%d", i/8), "v7")
		pod.Annotations = map[string]string{v1alpha1.AnnotationNUMAZones: strconv.Itoa(i / 4 % 2), v1alpha1.AnnotationPCIeReserved: "12G"}
		if i == 11 {
			pod.Spec.NodeName, pod.Status.Conditions = "", []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "0/7 nodes are available"}}
		}
		objects = append(objects, pod)
	}
	return objects
}

func readyPod(namespace, context string, i int, node, version string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: fmt.Sprintf("%s-%02d", context, i),
			Labels:      map[string]string{v1alpha1.LabelContext: context, "biz-version": version, "pod-template-hash": version},
			Annotations: map[string]string{v1alpha1.AnnotationTraceparent: "00-" + ScaleOut + "-00f067aa0ba902b7-01"},
		},
		Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}},
		}}},
		Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	}
}

func (f *Fixture) addTraces() {
	add := func(trace, parent string, from, to int, span tracing.Span) string {
		span.ID, span.ParentID = tracing.Derive(trace, span.Namespace, span.Name, span.Object).SpanID(), parent
		span.Start, span.End = Now.Add(time.Duration(from)*time.Millisecond-time.Minute), Now.Add(time.Duration(to)*time.Millisecond-time.Minute)
		f.Traces.Add(trace, span)
		return span.ID
	}
	pay := func(layer tracing.Layer, name, object string) tracing.Span {
		return tracing.Span{Layer: layer, Name: name, Object: object, Namespace: "shop", Context: "pay", USCID: "us-2024-q3-pay-7a2f"}
	}
	root := add(ScaleOut, "", 0, 12, pay(tracing.LayerCause, "scale", "Deployment/pay"))
	for i := range 3 {
		pod := fmt.Sprintf("Pod/pay-%02d", i)
		admitted := add(ScaleOut, root, 14+9*i, 19+9*i, pay(tracing.LayerPlacement, "admit", pod))
		scheduled := pay(tracing.LayerPlacement, "schedule", pod)
		if scheduled.Attributes = map[string]string{"node": "shanghai-a1"}; i == 2 {
			scheduled.Refusal = "0/7 nodes are available: 3 fail env Equal prod"
		}
		add(ScaleOut, admitted, 19+9*i, 60+70*i, scheduled)
	}
	routes := add(ScaleOut, root, 310, 342, pay(tracing.LayerTraffic, "weigh", "VirtualService/pay-usc"))
	add(ScaleOut, routes, 315, 342, pay(tracing.LayerUnits, "share", "UnitMap/china"))
	add(ScaleOut, routes, 315, 342, pay(tracing.LayerRelease, "split", "GrayRelease/pay-7c9f6d"))

	root = add(Drain, "", -9000, -2000, tracing.Span{Layer: tracing.LayerUnits, Name: "drain", Object: "UnitMap/china"})
	add(Drain, root, -8900, -8850, pay(tracing.LayerTraffic, "weigh", "VirtualService/pay-usc"))
	add(Drain, root, -8900, -8840, tracing.Span{Layer: tracing.LayerTraffic, Name: "weigh", Object: "VirtualService/ranker-usc", Namespace: "ml", Context: "ranker"})
}
