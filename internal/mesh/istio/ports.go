package istio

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

// Ports sorts a Service's ports into those where Istio expects or detects HTTP, and all others.
func Ports(service *corev1.Service) (http, other []int32) {
	for _, port := range service.Spec.Ports {
		protocol := port.Name
		if port.AppProtocol != nil {
			protocol = *port.AppProtocol
		}
		protocol, _, _ = strings.Cut(strings.ToLower(protocol), "-")
		detected := !slices.Contains(opaqueProtocols, protocol) && !slices.Contains(serverFirstPorts, port.Port)
		if port.Protocol == corev1.ProtocolTCP && (detected || slices.Contains(httpProtocols, protocol)) {
			http = append(http, port.Port)
		} else {
			other = append(other, port.Port)
		}
	}
	return http, other
}
