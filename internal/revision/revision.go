// Package revision knows which revisions of a context's workloads are live, and so may heal and scale
// whatever the pod constraints say now.
package revision

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/constraint"
)

const restartedAt = "kubectl.kubernetes.io/restartedAt"

// Namer names the revisions of pods.
type Namer struct {
	templates map[types.UID]template
}

type template struct {
	workload metav1.OwnerReference
	// digest is worked out on demand, as most ReplicaSets are history.
	digest func() string
	labels map[string]string
	wanted bool
}

// NewNamer returns a Namer for the pods of these ReplicaSets, and for those of any other controller.
func NewNamer(replicaSets []appsv1.ReplicaSet) Namer {
	namer := Namer{templates: make(map[types.UID]template, len(replicaSets))}
	for i := range replicaSets {
		set := &replicaSets[i]
		// `kubectl rollout restart` makes a new ReplicaSet of the same revision.
		same := set.Spec.Template
		same.Labels, same.Annotations = maps.Clone(same.Labels), maps.Clone(same.Annotations)
		delete(same.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
		delete(same.Annotations, restartedAt)
		namer.templates[set.UID] = template{
			workload: *cmp.Or(metav1.GetControllerOfNoCopy(set), &metav1.OwnerReference{Kind: "ReplicaSet", Name: set.Name, UID: set.UID}),
			digest: sync.OnceValue(func() string {
				encoded, _ := json.Marshal(same) // API types always encode.
				return digest(string(encoded))
			}),
			labels: same.Labels,
			wanted: set.Spec.Replicas == nil || *set.Spec.Replicas > 0,
		}
	}
	return namer
}

// Of returns a pod's revision. A bare pod has none.
func (n Namer) Of(pod *corev1.Pod) (v1alpha1.LiveRevision, bool) {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return v1alpha1.LiveRevision{}, false
	}
	if template, ok := n.templates[owner.UID]; ok {
		return template.revision(pod.Labels), true
	}
	// The version tells templates apart for controllers that give their pods no hash.
	version, _ := constraint.BizVersion(pod.Labels)
	id := digest(string(owner.UID), version, pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	if hash := pod.Labels[appsv1.ControllerRevisionHashLabelKey]; hash != "" {
		id = Hashed(owner.UID, hash)
	}
	return v1alpha1.LiveRevision{Workload: owner.Kind + "/" + owner.Name, ID: id}, true
}

// Hashed returns the ID of a revision that its controller names by a controller-revision-hash.
func Hashed(owner types.UID, hash string) string { return digest(string(owner), hash) }

// Wanted reports whether a ReplicaSet asks for pods of a revision.
func (n Namer) Wanted(revision v1alpha1.LiveRevision) bool {
	for _, template := range n.templates {
		if template.wanted && template.revision(template.labels) == revision {
			return true
		}
	}
	return false
}

// revision takes the labels from the pod, as a ReplicaSet's template can be edited under its pods.
func (t template) revision(podLabels map[string]string) v1alpha1.LiveRevision {
	parts := []string{string(t.workload.UID), t.digest()}
	for _, key := range slices.Sorted(maps.Keys(t.labels)) {
		parts = append(parts, podLabels[key])
	}
	return v1alpha1.LiveRevision{Workload: t.workload.Kind + "/" + t.workload.Name, ID: digest(parts...)}
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:8])
}
