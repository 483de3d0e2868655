package mesh

import (
	"regexp"
	"slices"
	"strconv"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Concerned is whose routes an object can affect.
type Concerned struct {
	Contexts, Services []client.ObjectKey
	Everyone           bool
}

var ownName = regexp.MustCompile(`^(.+)-usc(?:-root|-([1-9][0-9]{0,4}))?$`)

// ParseName returns the context that a route of this name belongs to, and its port if it is for one.
func ParseName(name string) (context string, port int32, ok bool) {
	parts := ownName.FindStringSubmatch(name)
	if parts == nil {
		return "", 0, false
	}
	number, _ := strconv.ParseInt(parts[2], 10, 32)
	return parts[1], int32(number), true
}

// ConcernedBy returns the Services that a route names, and the context whose name it has.
func ConcernedBy(route client.Object, services ...client.ObjectKey) Concerned {
	c := Concerned{Services: services}
	if context, _, ok := ParseName(route.GetName()); ok {
		c.Contexts = []client.ObjectKey{{Namespace: route.GetNamespace(), Name: context}}
	}
	return c
}

// ContextKey is the key in Index of the objects that have one of a context's names.
func ContextKey(owner Owner) string { return "context:" + owner.String() }

// Keys returns keys for Index: each Service's NAMESPACE/NAME, and each context's ContextKey.
func (c Concerned) Keys() []string {
	var keys []string
	for _, service := range c.Services {
		keys = append(keys, service.String())
	}
	for _, context := range c.Contexts {
		keys = append(keys, ContextKey(Owner(context)))
	}
	return slices.Compact(slices.Sorted(slices.Values(keys)))
}
