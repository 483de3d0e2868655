// Package envoy fetches the configuration that istiod makes for an Envoy, as the sandbox runs none.
package envoy

import (
	"context"
	"errors"
	"fmt"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/usc-scheduler/usc/test/sandbox/network"
)

// Proxy is who asks.
type Proxy struct {
	Namespace string
	// Gateway makes it a gateway with the label gateway=GATEWAY, instead of a sidecar.
	Gateway string
}

// Config is one route configuration, and all of a proxy's clusters by name.
type Config struct {
	Routes   *routev3.RouteConfiguration
	Clusters map[string]*clusterv3.Cluster
}

// Fetch asks istiod at xds for a route configuration, such as "8080" for a sidecar or "http.8080" for a
// gateway. It fails if Envoy's own validation rules would refuse the answer.
func Fetch(ctx context.Context, xds string, proxy Proxy, routeName string) (*Config, error) {
	conn, err := grpc.NewClient(xds, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(64<<20)))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	stream, err := discoveryv3.NewAggregatedDiscoveryServiceClient(conn).StreamAggregatedResources(ctx)
	if err != nil {
		return nil, err
	}
	routes, routesErr := fetch[routev3.RouteConfiguration](stream, proxy, routeName)
	clusters, clustersErr := fetch[clusterv3.Cluster](stream, proxy)
	if err := errors.Join(routesErr, clustersErr); err != nil || len(routes) != 1 {
		return nil, fmt.Errorf("%d route configurations: %w", len(routes), err)
	}
	config := &Config{Routes: routes[0], Clusters: map[string]*clusterv3.Cluster{}}
	for _, cluster := range clusters {
		config.Clusters[cluster.Name] = cluster
	}
	return config, nil
}

func fetch[T any, P interface {
	*T
	proto.Message
	ValidateAll() error
}](stream discoveryv3.AggregatedDiscoveryService_StreamAggregatedResourcesClient, proxy Proxy, names ...string) ([]P, error) {
	typeURL := "type.googleapis.com/" + string(proto.MessageName(P(new(T))))
	if err := stream.Send(&discoveryv3.DiscoveryRequest{Node: proxy.node(), TypeUrl: typeURL, ResourceNames: names}); err != nil {
		return nil, err
	}
	response, err := stream.Recv()
	for err == nil && response.TypeUrl != typeURL {
		response, err = stream.Recv()
	}
	var resources []P
	for _, packed := range response.GetResources() {
		resource := P(new(T))
		err, resources = errors.Join(err, packed.UnmarshalTo(resource), resource.ValidateAll()), append(resources, resource)
	}
	return resources, err
}

func (p Proxy) node() *corev3.Node {
	kind := "sidecar"
	metadata := map[string]*structpb.Value{"NAMESPACE": structpb.NewStringValue(p.Namespace)}
	if p.Gateway != "" {
		kind = "router"
		metadata["LABELS"] = structpb.NewStructValue(&structpb.Struct{Fields: map[string]*structpb.Value{"gateway": structpb.NewStringValue(p.Gateway)}})
	}
	return &corev3.Node{Id: fmt.Sprintf("%s~%s~envoy.%s~%[3]s.svc.cluster.local", kind, network.ClientIP, p.Namespace), Metadata: &structpb.Struct{Fields: metadata}}
}
