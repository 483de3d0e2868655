package constraint

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// The keys that stand for other labels.
const (
	KeyNodeID     = "node-id"
	KeyGPUModel   = "gpu-model"
	KeyBizVersion = "biz-version"
)

var (
	wellKnown = map[string]string{
		"region":        corev1.LabelTopologyRegion,
		"zone":          corev1.LabelTopologyZone,
		"instance-type": corev1.LabelInstanceTypeStable,
		KeyNodeID:       corev1.LabelHostname,
		KeyGPUModel:     "nvidia.com/gpu.product",
	}
	versionLabels = []string{KeyBizVersion, "app.kubernetes.io/version", "version"}
)

// Aliases remaps short keys, such as region, to other node labels. Nil takes the well-known ones.
type Aliases map[string]string

// Label returns the node label that key stands for.
func (a Aliases) Label(key string) string {
	return cmp.Or(a[key], wellKnown[key], key)
}

// Validate refuses a remapping of an unknown key, or to something that can't be a label.
func (a Aliases) Validate() error {
	for key, label := range a {
		if wellKnown[key] == "" {
			return fmt.Errorf("%q can't be remapped; the keys are %s", key, strings.Join(slices.Sorted(maps.Keys(wellKnown)), ", "))
		}
		if causes := validation.IsQualifiedName(label); len(causes) > 0 {
			return fmt.Errorf("%s: %q is not a label key: %s", key, label, causes[0])
		}
	}
	return nil
}

// BizVersion returns a pod's version and the label that holds it. Both are empty if it has none.
func BizVersion(podLabels map[string]string) (version, label string) {
	for _, label := range versionLabels {
		if version, ok := podLabels[label]; ok {
			return version, label
		}
	}
	return "", ""
}
