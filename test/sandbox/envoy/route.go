package envoy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
)

// Route returns the first route of a host that a request matches. It knows path prefixes, and header
// values and regexes, which are all that USC and its tests write. The method is the header ":method".
func (c *Config) Route(host, path string, headers map[string]string) (*routev3.Route, error) {
	differs := func(matcher *routev3.HeaderMatcher) bool {
		value, present := headers[matcher.Name]
		if exact := matcher.GetStringMatch().GetExact(); exact != "" {
			return value != exact
		}
		return !present || !regexp.MustCompile("^(?:"+matcher.GetStringMatch().GetSafeRegex().GetRegex()+")$").MatchString(value)
	}
	for _, virtualHost := range c.Routes.VirtualHosts {
		for _, route := range virtualHost.Routes {
			if slices.Contains(virtualHost.Domains, host) && strings.HasPrefix(path, route.Match.GetPrefix()) && !slices.ContainsFunc(route.Match.Headers, differs) {
				return route, nil
			}
		}
	}
	return nil, fmt.Errorf("no route for %s%s with %v", host, path, headers)
}

// Shares returns each cluster's share of a route. It fails if the route names a cluster that the proxy lacks.
func (c *Config) Shares(route *routev3.Route) (map[string]float64, error) {
	shares, total := map[string]float64{}, 0.0
	if name := route.GetRoute().GetCluster(); name != "" {
		shares[name], total = 1, 1
	}
	for _, cluster := range route.GetRoute().GetWeightedClusters().GetClusters() {
		shares[cluster.Name] = float64(cluster.Weight.GetValue())
		total += shares[cluster.Name]
	}
	for name := range shares {
		if shares[name] /= total; c.Clusters[name] == nil {
			return nil, fmt.Errorf("route %s names the missing cluster %s", route.Name, name)
		}
	}
	return shares, nil
}
