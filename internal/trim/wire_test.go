package trim

import (
	"bytes"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"sigs.k8s.io/randfill"
)

func TestSkippingLosesNothingThatTrimmingKeeps(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	codecs := serializer.NewCodecFactory(scheme).WithoutConversion()
	protobuf, _ := runtime.SerializerInfoForMediaType(codecs.SupportedMediaTypes(), runtime.ContentTypeProtobuf)
	decode := func(with runtime.NegotiatedSerializer, data []byte) runtime.Object {
		object, err := runtime.Decode(with.DecoderToVersion(protobuf.Serializer, nil), bytes.Clone(data))
		if err != nil {
			t.Fatal(err)
		}
		return object
	}
	filler := randfill.NewWithSeed(1).NilChance(0).NumElements(1, 2).Funcs(
		func(q *resource.Quantity, c randfill.Continue) { q.Set(c.Int63n(100)) },
		func(c *corev1.PodCondition, _ randfill.Continue) { c.Type = corev1.PodReady },
		func(c *corev1.NodeCondition, _ randfill.Continue) { c.Type = corev1.NodeReady },
		// Skipping leaves these out, and nothing reads them.
		func(s *corev1.ContainerStatus, c randfill.Continue) {
			c.FillNoCustom(s)
			s.AllocatedResources, s.Resources, s.VolumeMounts = nil, nil, nil
		})
	for range 20 {
		waiting := &corev1.Pod{}
		for _, object := range []runtime.Object{&corev1.Pod{}, waiting, &corev1.Node{}} {
			filler.Fill(object)
			waiting.Spec.NodeName = ""
			data, err := runtime.Encode(codecs.EncoderForVersion(protobuf.Serializer, corev1.SchemeGroupVersion), object)
			if err != nil {
				t.Fatal(err)
			}
			whole, short := decode(codecs, data), decode(Skipping{codecs}, data)
			if size := func(o runtime.Object) int { return o.(interface{ Size() int }).Size() }; size(short) >= size(whole) {
				t.Fatalf("nothing of a %T was skipped", object)
			}
			if _, err := Object(whole); err != nil {
				t.Fatal(err)
			}
			trimsTo(t, short, whole)
		}
	}
}
