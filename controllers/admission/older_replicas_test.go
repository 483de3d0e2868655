package admission

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func TestKnownPathsWorkOnlyBesideReplicasWithoutSecretPaths(t *testing.T) {
	older, newer := map[string]string{"app": "usc"}, map[string]string{"app": "usc", labelSecretPaths: "true"}
	for name, c := range map[string]struct {
		template, pod map[string]string
		deleted       *metav1.Time
		want          bool
	}{
		"at rest":                     {newer, newer, nil, false},
		"in an upgrade":               {newer, older, nil, true},
		"while the last one drains":   {newer, older, &metav1.Time{Time: time.Now().Add(time.Hour)}, true},
		"with one left on a bad node": {newer, older, &metav1.Time{Time: time.Now().Add(-time.Hour)}, false},
		"as a rollback begins":        {older, newer, nil, true},
		"beside another program":      {newer, map[string]string{"app": "other"}, nil, false},
	} {
		deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "usc-system", Name: "usc-controller"}}
		deployment.Spec.Selector, deployment.Spec.Template.Labels = &metav1.LabelSelector{MatchLabels: older}, c.template
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "usc-system", Name: "a", Labels: c.pod, DeletionTimestamp: c.deleted, Finalizers: []string{"example.com/keep"}},
			Status:     corev1.PodStatus{Phase: corev1.PodRunning},
		}
		replicas := olderReplicas{live: fake.NewClientBuilder().WithObjects(deployment, pod).Build(), deployment: client.ObjectKeyFromObject(deployment)}
		if got, err := replicas.exist(t.Context()); got != c.want || err != nil {
			t.Errorf("%s: got %t, %v", name, got, err)
		}
	}
}
