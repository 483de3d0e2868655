package main

import (
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	istio "istio.io/client-go/pkg/apis/networking/v1beta1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/usc-scheduler/usc/internal/packed"
)

// packing packs the kinds that there are most of. Contexts and releases are often read all at once.
func packing(informer toolscache.SharedIndexInformer, kind runtime.Object) toolscache.SharedIndexInformer {
	switch kind.(type) {
	case *corev1.Pod:
		return packed.Informer(informer, builtIn[corev1.Pod]())
	case *corev1.Node:
		return packed.Informer(informer, builtIn[corev1.Node]())
	case *appsv1.ReplicaSet:
		return packed.Informer(informer, builtIn[appsv1.ReplicaSet]())
	case *appsv1.Deployment:
		return packed.Informer(informer, builtIn[appsv1.Deployment]())
	case *corev1.Service:
		return packed.Informer(informer, builtIn[corev1.Service]())
	case *discoveryv1.EndpointSlice:
		return packed.Informer(informer, builtIn[discoveryv1.EndpointSlice]())
	case *autoscalingv2.HorizontalPodAutoscaler:
		return packed.Informer(informer, builtIn[autoscalingv2.HorizontalPodAutoscaler]())
	case *istio.VirtualService:
		return packed.Informer(informer, ofIstio(func(o *istio.VirtualService) (*metav1.ObjectMeta, proto.Message) { return &o.ObjectMeta, &o.Spec }))
	case *istio.DestinationRule:
		return packed.Informer(informer, ofIstio(func(o *istio.DestinationRule) (*metav1.ObjectMeta, proto.Message) { return &o.ObjectMeta, &o.Spec }))
	}
	return informer
}

func builtIn[T any, P interface {
	*T
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}]() packed.Codec[T] {
	return packed.Codec[T]{
		Marshal:   func(object *T) ([]byte, error) { return P(object).Marshal() },
		Unmarshal: func(object *T, encoded []byte) error { return P(object).Unmarshal(encoded) },
	}
}

// ofIstio leaves out the status, which USC doesn't read and an update doesn't change.
func ofIstio[T any](parts func(*T) (*metav1.ObjectMeta, proto.Message)) packed.Codec[T] {
	return packed.Codec[T]{
		Marshal: func(object *T) ([]byte, error) {
			meta, spec := parts(object)
			head, headErr := meta.Marshal()
			encoded, err := proto.MarshalOptions{}.MarshalAppend(protowire.AppendBytes(nil, head), spec)
			return encoded, errors.Join(headErr, err)
		},
		Unmarshal: func(object *T, encoded []byte) error {
			meta, spec := parts(object)
			head, size := protowire.ConsumeBytes(encoded)
			return errors.Join(meta.Unmarshal(head), proto.Unmarshal(encoded[size:], spec))
		},
	}
}
