package trim

import (
	"crypto/sha256"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"
)

// What is shared outlives its objects until it is pushed out, so its size and number are bounded.
const maxPart, maxParts = 16 << 10, 8192

var containers, specs, labelMaps = lru.New(maxParts), lru.New(maxParts), lru.New(maxParts)

// shared returns a recent value whose part had the same encoding, or else the one given.
func shared[V any](recent *lru.Cache, part interface{ Marshal() ([]byte, error) }, value V) V {
	encoded, err := part.Marshal()
	if err != nil || len(encoded) > maxPart {
		return value
	}
	key := sha256.Sum256(encoded)
	if known, ok := recent.Get(key); ok {
		return known.(V)
	}
	recent.Add(key, value)
	return value
}

func sharedMap(entries map[string]string) map[string]string {
	return shared(labelMaps, &metav1.LabelSelector{MatchLabels: entries}, entries)
}

// template loses nothing. A Deployment's revisions mostly differ in their images alone, and share the rest.
func template(template *corev1.PodTemplateSpec) {
	template.Labels, template.Annotations = sharedMap(template.Labels), sharedMap(template.Annotations)
	rest := template.Spec
	rest.InitContainers, rest.Containers = nil, nil
	rest = shared(specs, &rest, rest)
	rest.InitContainers, rest.Containers = template.Spec.InitContainers, template.Spec.Containers
	for _, list := range [][]corev1.Container{rest.InitContainers, rest.Containers} {
		for i, container := range list {
			image := container.Image
			container.Image = ""
			list[i] = shared(containers, &container, container)
			list[i].Image = image
		}
	}
	template.Spec = rest
}
