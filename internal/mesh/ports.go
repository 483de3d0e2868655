package mesh

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

var (
	opaqueProtocols = []string{"tcp", "tls", "https", "mongo", "mysql", "redis", "udp", "kubernetes.io/wss"}
	httpProtocols   = []string{"http", "http2", "http_proxy", "grpc", "kubernetes.io/h2c", "kubernetes.io/ws"}
	// The server speaks first on these, so Istio doesn't look for HTTP there.
	serverFirstPorts = []int32{25, 53, 3306, 27017}
)

// Ports are a Service's ports: those where Istio expects or detects HTTP, and all others. GRPC are
// the ones among the first that say so.
type Ports struct{ HTTP, GRPC, Other []int32 }

// Several reports whether a destination must name its port to mean the same to every proxy.
func (p Ports) Several() bool { return len(p.HTTP)+len(p.Other) > 1 }

// PortsOf sorts a Service's ports.
func PortsOf(service *corev1.Service) (ports Ports) {
	for _, port := range service.Spec.Ports {
		protocol := port.Name
		if port.AppProtocol != nil {
			protocol = *port.AppProtocol
		}
		protocol, variant, _ := strings.Cut(strings.ToLower(protocol), "-")
		detected := !slices.Contains(opaqueProtocols, protocol) && !slices.Contains(serverFirstPorts, port.Port)
		if port.Protocol == corev1.ProtocolTCP && (detected || slices.Contains(httpProtocols, protocol)) {
			ports.HTTP = append(ports.HTTP, port.Port)
			if protocol == "grpc" && !strings.HasPrefix(variant, "web") {
				ports.GRPC = append(ports.GRPC, port.Port)
			}
		} else {
			ports.Other = append(ports.Other, port.Port)
		}
	}
	return ports
}

// Unroutable says why no plan can steer a Service's calls, or returns "".
func Unroutable(service *corev1.Service) string {
	switch {
	case len(service.Spec.Selector) == 0 || service.Spec.Type == corev1.ServiceTypeExternalName:
		return "selects no pods. Give it a spec.selector"
	case service.Spec.ClusterIP == corev1.ClusterIPNone:
		return "is headless, so its callers pick pods themselves. Name a Service with a cluster IP"
	case len(PortsOf(service).HTTP) == 0:
		return "has no HTTP or gRPC port. If one is, set its appProtocol to http or grpc"
	}
	return ""
}
