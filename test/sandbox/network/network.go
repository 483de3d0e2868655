// Package network is the sandbox's cluster network. It connects pod addresses, Service addresses and
// Service names to what runs in the sandbox, and refuses everything else. It never hands an address
// that it was asked for to the machine's own network or resolver.
package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
)

// Simulated addresses come from the range that RFC 2544 reserves for tests.
const (
	PodCIDR     = "198.18.0.0/16"
	ServiceCIDR = "198.19.0.0/16"
	// ClientIP is the address by which load clients introduce themselves to istiod. No pod gets it.
	ClientIP = "198.18.0.1"
)

// ErrUnknownAddress is the refusal of an address that belongs to nothing in the sandbox.
var ErrUnknownAddress = errors.New("not an address of this sandbox")

// Host is what runs in a pod.
type Host interface {
	Dial(ctx context.Context, port int) (net.Conn, error)
}

// Network maps simulated addresses to hosts.
type Network struct {
	mu          sync.RWMutex
	services    corelisters.ServiceLister
	pods        corelisters.PodLister
	hosts       map[string]attachment // By IP.
	lastIP      netip.Addr
	named       map[namedPort]func() net.Conn
	podHandlers map[namedPort]func(pod string) http.Handler
}

type attachment struct {
	namespace, pod string
	host           Host
}

type namedPort struct {
	name string
	port int
}

// New returns a network with nothing on it.
func New() *Network {
	return &Network{
		hosts:       map[string]attachment{},
		lastIP:      netip.MustParseAddr(ClientIP),
		named:       map[namedPort]func() net.Conn{},
		podHandlers: map[namedPort]func(string) http.Handler{},
	}
}

// ResolveServices makes Services reachable, once there is an API server to learn them from.
func (n *Network) ResolveServices(services corelisters.ServiceLister, pods corelisters.PodLister) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.services, n.pods = services, pods
}

// Attach gives a pod an address. Addresses are reused as late as possible, so that a stale route fails.
func (n *Network) Attach(pod *corev1.Pod, host Host) (string, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	pool := netip.MustParsePrefix(PodCIDR)
	for range 1 << (32 - pool.Bits()) {
		if n.lastIP = n.lastIP.Next(); !pool.Contains(n.lastIP) {
			n.lastIP = netip.MustParseAddr(ClientIP).Next()
		}
		ip := n.lastIP.String()
		if _, taken := n.hosts[ip]; !taken {
			n.hosts[ip] = attachment{namespace: pod.Namespace, pod: pod.Name, host: host}
			return ip, nil
		}
	}
	return "", fmt.Errorf("every address of %s is in use", PodCIDR)
}

// Detach frees a pod's address.
func (n *Network) Detach(ip string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.hosts, ip)
}

// HandleService makes handler answer on NAME.NAMESPACE.svc:PORT, in place of any pods.
func (n *Network) HandleService(namespace, name string, port int, handler http.Handler) {
	n.ServeService(namespace, name, port, func(l net.Listener) error { return httpServer(handler).Serve(l) })
}

// ServeService is HandleService for any server, such as one that speaks TLS or gRPC.
// It calls serve with a listener for each connection.
func (n *Network) ServeService(namespace, name string, port int, serve func(net.Listener) error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.named[namedPort{name + "." + namespace, port}] = func() net.Conn { return Connect(serve) }
}

// HandlePods makes one port of every pod in a namespace answer with the handler for that pod's name.
func (n *Network) HandlePods(namespace string, port int, handler func(pod string) http.Handler) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.podHandlers[namedPort{namespace, port}] = handler
}

// Dial connects to HOST:PORT, where HOST is a pod's IP, or a Service's IP or DNS name.
func (n *Network) Dial(ctx context.Context, addr string) (net.Conn, error) {
	host, portText, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, err
	}
	port, err := strconv.Atoi(portText)
	if err != nil {
		return nil, fmt.Errorf("port of %s: %w", addr, err)
	}
	dial := n.dialService
	if ip, err := netip.ParseAddr(host); err == nil && netip.MustParsePrefix(PodCIDR).Contains(ip) {
		dial = n.dialPod
	}
	conn, err := dial(ctx, host, port)
	if err != nil {
		return nil, fmt.Errorf("dialling %s: %w", addr, err)
	}
	return conn, nil
}

func (n *Network) dialPod(ctx context.Context, ip string, port int) (net.Conn, error) {
	n.mu.RLock()
	target, found := n.hosts[ip]
	handler := n.podHandlers[namedPort{target.namespace, port}]
	n.mu.RUnlock()
	switch {
	case !found:
		return nil, ErrUnknownAddress
	case handler != nil:
		return ConnectHTTP(handler(target.pod)), nil
	default:
		return target.host.Dial(ctx, port)
	}
}
