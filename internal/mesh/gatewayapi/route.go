package gatewayapi

import (
	"slices"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gateway "sigs.k8s.io/gateway-api/apis/v1"
)

const kindService = "Service"

// route is what an HTTPRoute and a GRPCRoute have in common.
type route struct {
	client.Object
	parents  []gateway.ParentReference
	backends []gateway.BackendObjectReference
	statuses []gateway.RouteParentStatus
	// takesAll is true if some rule takes every request.
	takesAll bool
}

func viewOf(object client.Object) route {
	r := route{Object: object}
	switch object := object.(type) {
	case *gateway.HTTPRoute:
		r.parents, r.statuses = object.Spec.ParentRefs, object.Status.Parents
		for _, rule := range object.Spec.Rules {
			r.takesAll = r.takesAll || len(rule.Matches) == 0 || slices.ContainsFunc(rule.Matches, httpTakesAll)
			for _, backend := range rule.BackendRefs {
				r.backends = append(r.backends, backend.BackendObjectReference)
			}
		}
	case *gateway.GRPCRoute:
		r.parents, r.statuses = object.Spec.ParentRefs, object.Status.Parents
		for _, rule := range object.Spec.Rules {
			r.takesAll = r.takesAll || len(rule.Matches) == 0 || slices.ContainsFunc(rule.Matches, grpcTakesAll)
			for _, backend := range rule.BackendRefs {
				r.backends = append(r.backends, backend.BackendObjectReference)
			}
		}
	}
	return r
}

func httpTakesAll(m gateway.HTTPRouteMatch) bool {
	path := ptr.Deref(m.Path, gateway.HTTPPathMatch{})
	return m.Method == nil && len(m.Headers)+len(m.QueryParams) == 0 &&
		ptr.Deref(path.Type, gateway.PathMatchPathPrefix) == gateway.PathMatchPathPrefix && ptr.Deref(path.Value, "/") == "/"
}

func grpcTakesAll(m gateway.GRPCRouteMatch) bool { return m.Method == nil && len(m.Headers) == 0 }

// service returns the Service that a reference names, or the zero key.
func (r route) service(group *gateway.Group, kind *gateway.Kind, namespace *gateway.Namespace, name gateway.ObjectName) client.ObjectKey {
	// Linkerd's guides write the group as "core".
	if group := ptr.Deref(group, ""); group != "" && group != "core" || ptr.Deref(kind, kindService) != kindService {
		return client.ObjectKey{}
	}
	return client.ObjectKey{Namespace: string(ptr.Deref(namespace, gateway.Namespace(r.GetNamespace()))), Name: string(name)}
}

func (r route) parentService(parent gateway.ParentReference) client.ObjectKey {
	return r.service(parent.Group, new(ptr.Deref(parent.Kind, "Gateway")), parent.Namespace, parent.Name)
}

// parentsOn returns the references by which the route attaches to a Service.
func (r route) parentsOn(service client.ObjectKey) []gateway.ParentReference {
	return slices.DeleteFunc(slices.Clone(r.parents), func(parent gateway.ParentReference) bool { return r.parentService(parent) != service })
}

// services returns the Services that the route attaches to or sends calls to.
func (r route) services() []client.ObjectKey {
	var services []client.ObjectKey
	for _, parent := range r.parents {
		services = append(services, r.parentService(parent))
	}
	for _, backend := range r.backends {
		services = append(services, r.service(backend.Group, backend.Kind, backend.Namespace, backend.Name))
	}
	return slices.DeleteFunc(services, func(service client.ObjectKey) bool { return service.Name == "" })
}
