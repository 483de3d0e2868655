package trim

import (
	"crypto/sha256"
	"hash/maphash"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/lru"
)

// What is shared outlives its objects until it is pushed out, so its size and number are bounded.
const (
	maxWord, maxWords = 64, 1 << 16
	maxPart, maxParts = 16 << 10, 8192
)

var (
	seed = maphash.MakeSeed()
	// vocabulary has one place for each word, which it holds until another needs it.
	vocabulary struct {
		sync.Mutex
		words [maxWords]string
	}
	recentMaps                  [maxParts]atomic.Pointer[map[string]string]
	containers, specs, requests = lru.New(maxParts), lru.New(maxParts), lru.New(maxParts)
)

// word returns an equal string, most often one that is in memory already.
func word[S ~string](text S) S {
	if len(text) > maxWord {
		return text
	}
	vocabulary.Lock()
	defer vocabulary.Unlock()
	known := &vocabulary.words[maphash.String(seed, string(text))%maxWords]
	if *known != string(text) {
		*known = string(text)
	}
	return S(*known)
}

// words returns the entries to keep, which without a test are all, in a map that others may have too.
func words(entries map[string]string, keep func(key string) bool) map[string]string {
	var sum uint64
	var count, longest int
	for key, value := range entries {
		if keep == nil || keep(key) {
			sum, count, longest = sum+maphash.Comparable(seed, [2]string{key, value}), count+1, max(longest, len(key)+len(value))
		}
	}
	if count == 0 {
		return nil
	}
	known := &recentMaps[sum%maxParts]
	if recent := known.Load(); recent != nil && len(*recent) == count && within(*recent, entries, keep) {
		return *recent
	}
	kept := make(map[string]string, count)
	for key, value := range entries {
		if keep == nil || keep(key) {
			kept[word(key)] = word(value)
		}
	}
	if count*longest <= maxPart {
		known.Store(&kept)
	}
	return kept
}

// within reports whether each entry of some is one of those to keep.
func within(some, entries map[string]string, keep func(key string) bool) bool {
	for key, value := range some {
		if other, has := entries[key]; !has || other != value || keep != nil && !keep(key) {
			return false
		}
	}
	return true
}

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

// requesting returns a list of one container that has only requests.
func requesting(amounts corev1.ResourceList) []corev1.Container {
	list := []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: amounts}}}
	return shared(requests, &list[0].Resources, list)
}

// template loses nothing. A Deployment's revisions mostly differ in their images alone, and share the rest.
func template(template *corev1.PodTemplateSpec) {
	template.Labels, template.Annotations = words(template.Labels, nil), words(template.Annotations, nil)
	rest := template.Spec
	rest.InitContainers, rest.Containers = nil, nil
	rest = shared(specs, &rest, rest)
	rest.InitContainers, rest.Containers = template.Spec.InitContainers, template.Spec.Containers
	for _, list := range [][]corev1.Container{rest.InitContainers, rest.Containers} {
		for i, container := range list {
			image := container.Image
			container.Image = ""
			list[i] = shared(containers, &container, container)
			list[i].Image = word(image)
		}
	}
	template.Spec = rest
}
