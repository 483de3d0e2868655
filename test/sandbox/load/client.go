// Package load sends gRPC calls through the mesh, as routed by istiod, and records what happened to each.
package load

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/xds"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/usc-scheduler/usc/test/sandbox/network"
	"github.com/usc-scheduler/usc/test/sandbox/workload"
)

// Method is the path of a call unless its Spec names another.
const Method = "/sandbox.Echo/Call"

const callTimeout = 20 * time.Second

// Mesh is the way into a sandbox's service mesh.
type Mesh struct {
	// XDS is istiod's plaintext ADS address.
	XDS string
	// Dial connects to a pod's address.
	Dial func(ctx context.Context, addr string) (net.Conn, error)
	// CallerNamespace is where clients claim to run. The default is their target's namespace.
	CallerNamespace string
}

// Target is a port of a Service.
type Target struct {
	Namespace, Service string
	Port               int
}

var targetPattern = regexp.MustCompile(`^([a-z0-9-]+)/([a-z0-9-]+):(\d{1,5})$`)

// ParseTarget reads NAMESPACE/SERVICE:PORT.
func ParseTarget(text string) (Target, error) {
	parts := targetPattern.FindStringSubmatch(text)
	if parts == nil {
		return Target{}, fmt.Errorf("target %q is not NAMESPACE/SERVICE:PORT", text)
	}
	port, err := strconv.Atoi(parts[3])
	return Target{Namespace: parts[1], Service: parts[2], Port: port}, err
}

// Client is one proxyless gRPC client of a Service.
type Client struct{ conn *grpc.ClientConn }

const bootstrap = `{
	"xds_servers": [{"server_uri": %q, "channel_creds": [{"type": "insecure"}], "server_features": ["xds_v3"]}],
	"node": {"id": %q, "metadata": {"GENERATOR": "grpc", "NAMESPACE": %q}}
}`

// Connect returns a client with its own subscription to istiod.
func (m Mesh) Connect(target Target) (*Client, error) {
	namespace := cmp.Or(m.CallerNamespace, target.Namespace)
	node := fmt.Sprintf("sidecar~%s~load.%s~%[2]s.svc.cluster.local", network.ClientIP, namespace)
	resolver, err := xds.NewXDSResolverWithConfigForTesting(fmt.Appendf(nil, bootstrap, m.XDS, node, namespace))
	if err != nil {
		return nil, fmt.Errorf("configuring xDS: %w", err)
	}
	conn, err := grpc.NewClient(
		fmt.Sprintf("xds:///%s.%s.svc.cluster.local:%d", target.Service, target.Namespace, target.Port),
		grpc.WithResolvers(resolver),
		grpc.WithContextDialer(m.Dial),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		// istiod gives every route two retries on UNAVAILABLE, which would hide lost calls.
		grpc.WithDisableRetry(),
	)
	if err != nil {
		return nil, err
	}
	conn.Connect()
	return &Client{conn: conn}, nil
}

// WaitReady waits until the client has routes and a connection to a pod. It sends no call.
func (c *Client) WaitReady(ctx context.Context) error {
	for state := c.conn.GetState(); state != connectivity.Ready; state = c.conn.GetState() {
		if !c.conn.WaitForStateChange(ctx, state) {
			return fmt.Errorf("%s is still %s: %w", c.conn.Target(), state, ctx.Err())
		}
	}
	return nil
}

// Close ends the client's connections.
func (c *Client) Close() { _ = c.conn.Close() }

func (c *Client) call(ctx context.Context, spec Spec, index int) Call {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if spec.Headers != nil {
		ctx = metadata.NewOutgoingContext(ctx, metadata.New(spec.Headers(index)))
	}
	var trailer metadata.MD
	start := time.Now()
	invoke := func() error {
		return c.conn.Invoke(ctx, cmp.Or(spec.Method, Method), &emptypb.Empty{}, &emptypb.Empty{}, grpc.Trailer(&trailer))
	}
	err := invoke()
	for ; midUpdate(err) && ctx.Err() == nil; err = invoke() {
		time.Sleep(time.Millisecond)
	}
	value := func(key string) string { return strings.Join(trailer[key], "") }
	return Call{
		Index: index, Start: start, Took: time.Since(start), Err: err,
		Pod: value(workload.PodTrailer), Node: value(workload.NodeTrailer), Version: value(workload.VersionTrailer),
		Injected: value(workload.InjectedTrailer) != "",
	}
}

// midUpdate reports whether grpc-go dropped a call inside itself. Whoever writes a route, grpc-go
// starts to use it an instant before it tells its balancer of a cluster that the route adds. A subset
// that is missing or empty gives other errors.
func midUpdate(err error) bool {
	return err != nil && strings.Contains(err.Error(), "unknown cluster selected for RPC")
}
