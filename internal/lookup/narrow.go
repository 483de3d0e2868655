package lookup

import (
	"slices"
	"strings"

	toolscache "k8s.io/client-go/tools/cache"
)

// Narrow spares an informer half of its largest indexes. controller-runtime files each object both within
// its namespace and across all of them, and ByContext and ByNode are each asked in only one way.
func Narrow(informer toolscache.SharedIndexInformer) toolscache.SharedIndexInformer {
	return narrow{informer}
}

type narrow struct{ toolscache.SharedIndexInformer }

func (n narrow) AddIndexers(indexers toolscache.Indexers) error {
	for name, across := range map[string]bool{"field:" + ByContext: false, "field:" + ByNode: true} {
		if both := indexers[name]; both != nil {
			indexers[name] = func(object any) ([]string, error) { //nolint:forbidigo // client-go's signature
				keys, err := both(object)
				return slices.DeleteFunc(keys, func(key string) bool { return strings.HasPrefix(key, "__all_namespaces/") != across }), err
			}
		}
	}
	return n.SharedIndexInformer.AddIndexers(indexers)
}
