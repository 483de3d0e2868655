package mesh

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestPortsAreSortedAsIstioDoes(t *testing.T) {
	tcp := func(port int32, name string, appProtocol *string) corev1.ServicePort {
		return corev1.ServicePort{Port: port, Name: name, AppProtocol: appProtocol, Protocol: corev1.ProtocolTCP}
	}
	ports := PortsOf(&corev1.Service{Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{
		tcp(1, "", nil), tcp(2, "grpc-web-api", nil), tcp(3, "tcp-db", new("kubernetes.io/h2c")), tcp(25, "http", nil), tcp(7, "grpc-api", nil), tcp(8, "http", new("GRPC")),
		tcp(4, "tcp-db", nil), tcp(5, "http", new("HTTPS")), tcp(3306, "db", nil), {Port: 6, Name: "http", Protocol: corev1.ProtocolUDP},
	}}})
	if !slices.Equal(ports.HTTP, []int32{1, 2, 3, 25, 7, 8}) || !slices.Equal(ports.GRPC, []int32{7, 8}) || !slices.Equal(ports.Other, []int32{4, 5, 3306, 6}) {
		t.Errorf("got %v", ports)
	}
}
