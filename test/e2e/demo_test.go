package e2e

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/test/demo"
	"github.com/usc-scheduler/usc/test/harness"
)

func TestDemoStoryPlaysThroughAllFourLayers(t *testing.T) {
	t.Parallel()
	t.Cleanup(func() {
		_, err := shared.Kubectl(context.WithoutCancel(t.Context()), "delete", "nodes", "--selector", demo.NodeSelector)
		if err != nil {
			t.Errorf("removing the nodes: %v", err)
		}
	})
	e := harness.NewNamed(t, shared, demo.Namespace)
	e.Annotate(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: demo.Namespace}}, harness.NodeSelectorAnnotation, demo.NodeSelector)
	_, err := demo.ServeDashboard(t.Context(), e.Config)
	e.Must(err)
	demo.Play(e, t.Output())
}
