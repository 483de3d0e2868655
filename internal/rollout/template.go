package rollout

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/constraint"
)

const (
	restartedAt = "kubectl.kubernetes.io/restartedAt"
	hashLength  = 10
	// A release's name is a label value.
	maxNamePrefix = 63 - 1 - hashLength
)

// sameTemplate compares as the Deployment controller does, but sees through a disguise.
func sameTemplate(a, b *corev1.PodTemplateSpec) bool { return alike(a, b, disguise) }

// SameVersion reports whether two templates differ by a `kubectl rollout restart` at most.
func SameVersion(a, b *corev1.PodTemplateSpec) bool { return alike(a, b, disguise, restartedAt) }

// alike looks at the images first, as that is where most revisions differ.
func alike(a, b *corev1.PodTemplateSpec, annotationsApart ...string) bool {
	bare := func(template corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
		template.Labels, template.Annotations = maps.Clone(template.Labels), maps.Clone(template.Annotations)
		delete(template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
		for _, key := range annotationsApart {
			delete(template.Annotations, key)
		}
		return &template
	}
	sameImage := func(a, b corev1.Container) bool { return a.Image == b.Image }
	return slices.EqualFunc(a.Spec.Containers, b.Spec.Containers, sameImage) && equality.Semantic.DeepEqual(bare(*a), bare(*b))
}

// isNamed reports whether name is a template's biz-version or one of its images.
func isNamed(template *corev1.PodTemplateSpec, name string) bool {
	version, _ := constraint.BizVersion(template.Labels)
	return version == name || slices.ContainsFunc(template.Spec.Containers, func(c corev1.Container) bool { return c.Image == name })
}

// revisionHash differs for each attempt at a template, so that a new candidate never shares a
// subset or a ReplicaSet with one that is still draining.
func revisionHash(d *appsv1.Deployment, attempt string) string {
	hash := fnv.New32a()
	hash.Write([]byte(string(d.UID) + "/" + attempt))
	return rand.SafeEncodeString(fmt.Sprintf("%0*d", hashLength, hash.Sum32()))
}

func revisionName(d *appsv1.Deployment, hash string) string {
	return strings.TrimRight(d.Name[:min(len(d.Name), maxNamePrefix)], ".") + "-" + hash
}

func newRevision(template *corev1.PodTemplateSpec, hash string) v1alpha1.Revision {
	version, _ := constraint.BizVersion(template.Labels)
	raw, _ := json.Marshal(template) // API types always encode.
	return v1alpha1.Revision{Version: version, Hash: hash, Template: &runtime.RawExtension{Raw: raw}}
}

// templateOf returns a revision's template, or an empty one, which equals no Deployment's.
func templateOf(revision *v1alpha1.Revision) *corev1.PodTemplateSpec {
	template := &corev1.PodTemplateSpec{}
	if revision == nil || revision.Template == nil || json.Unmarshal(revision.Template.Raw, template) != nil {
		return &corev1.PodTemplateSpec{}
	}
	return template
}
