package site

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// NodeSource reads node labels from the site's own API server. A scheduler that sends whole nodes
// instead forgets their pods before it scores them, and sends no labels when it preempts.
type NodeSource struct {
	url, tokenFile string
	client         *http.Client
}

// InCluster stands for the URL of the API server in a pod's environment. A manifest can't spell that
// out, as only an IPv6 address goes in brackets.
const InCluster = "in-cluster"

// NewNodeSource takes the API server's URL or InCluster, and a directory with the files token and ca.crt.
func NewNodeSource(server, credentials string) (*NodeSource, error) {
	if server == InCluster {
		host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
		if host == "" || port == "" {
			return nil, errors.New(InCluster + " works only in a pod, which has KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT")
		}
		server = "https://" + net.JoinHostPort(host, port)
	}
	if parsed, err := url.Parse(server); err != nil || parsed.Scheme != "https" || parsed.Host == "" {
		return nil, fmt.Errorf("%q must be https://HOST:PORT, with an IPv6 address in brackets, or %s", server, InCluster)
	}
	authority, err := os.ReadFile(filepath.Join(credentials, "ca.crt"))
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(authority) {
		return nil, fmt.Errorf("%s has no certificate", filepath.Join(credentials, "ca.crt"))
	}
	return &NodeSource{
		// Version 0 is answered from the API server's memory, as the scheduler's own watch is.
		url: strings.TrimSuffix(server, "/") + "/api/v1/nodes?resourceVersion=0", tokenFile: filepath.Join(credentials, "token"),
		client: &http.Client{Timeout: 4 * time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableCompression: true}},
	}, nil
}

// named returns those of the named nodes that exist, and all of the site's nodes.
func (n *NodeSource) named(ctx context.Context, names []string) (named, all []Node, err error) {
	if n == nil {
		return nil, nil, errors.New("the scheduler sent only the names of nodes, and usc-slim has no --kube-api to read their labels from")
	}
	if all, err = n.list(ctx); err != nil {
		return nil, nil, fmt.Errorf("usc-slim can't read the site's nodes: %w", err)
	}
	wanted := sets.New(names...)
	return slices.DeleteFunc(slices.Clone(all), func(node Node) bool { return !wanted.Has(node.Name) }), all, nil
}

func (n *NodeSource) list(ctx context.Context) ([]Node, error) {
	token, err := os.ReadFile(n.tokenFile) // The kubelet rotates it.
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, n.url, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	request.Header.Set("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1")
	response, err := n.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the API server answered %s", response.Status)
	}
	var list struct{ Items []struct{ Metadata Node } }
	body := &io.LimitedReader{R: response.Body, N: maxBodyBytes}
	if err := json.NewDecoder(body).Decode(&list); err != nil {
		if body.N == 0 {
			return nil, fmt.Errorf("their metadata is over the limit of %d bytes", maxBodyBytes)
		}
		return nil, err
	}
	all := make([]Node, len(list.Items))
	for i, item := range list.Items {
		all[i] = item.Metadata
	}
	return all, nil
}
