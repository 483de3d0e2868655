package standin

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/mesh"
	"github.com/usc-scheduler/usc/internal/plan"
)

func TestLongAndSimilarNamesStayValidAndApart(t *testing.T) {
	seen := map[string]bool{}
	long := "usc-" + strings.Repeat("a", 46)
	for _, context := range []string{"1", "a.b", "a-b", strings.Repeat("x", 63), strings.Repeat("x", 62) + "y"} {
		for _, provider := range []v1alpha1.Provider{v1alpha1.ProviderGatewayAPI, v1alpha1.ProviderSMI} {
			for _, subset := range []string{Nobody, Everybody, long + "-0123abcd", long + "-0123abce"} {
				name := New(mesh.Owner{Name: context}, provider).Name(subset)
				if causes := validation.IsDNS1035Label(name); len(causes) > 0 || seen[name] {
					t.Errorf("%s is taken or invalid: %v", name, causes)
				}
				seen[name] = true
			}
		}
	}
}

func TestAStandInHasOnlyTheTeamsPodsAndTheSettingsThatAMeshReads(t *testing.T) {
	team := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "pay", Labels: map[string]string{"app": "pay", "istio.io/use-waypoint": "w", "mirror.linkerd.io/exported": "true"}},
		Spec: corev1.ServiceSpec{
			Type: corev1.ServiceTypeLoadBalancer, ClusterIP: "198.19.0.1", ExternalIPs: []string{"198.19.0.2"},
			Selector: map[string]string{"app": "pay", plan.RevisionKey: "v1"}, Ports: []corev1.ServicePort{{Port: 80, NodePort: 30080}},
		},
	}
	c := &mesh.Changes{}
	New(mesh.Owner{Name: "pay"}, v1alpha1.ProviderGatewayAPI).Declare(c, team, &plan.Plan{Subsets: []plan.Subset{
		{Name: "usc-east-1", Labels: map[string]string{corev1.LabelTopologyRegion: "east"}}, {Name: "usc-v2-2", Labels: map[string]string{plan.RevisionKey: "v2"}},
	}}, time.Time{})

	east := c.Subsets[0].(*corev1.Service)
	if diff := cmp.Diff(corev1.ServiceSpec{
		Type: corev1.ServiceTypeClusterIP, Ports: []corev1.ServicePort{{Port: 80}},
		Selector: map[string]string{"app": "pay", plan.RevisionKey: "v1", v1alpha1.LabelRegion: "east"},
	}, east.Spec) + cmp.Diff(map[string]string{"app.kubernetes.io/managed-by": "usc", Label: "pay", "istio.io/use-waypoint": "w"}, east.Labels); diff != "" {
		t.Error(diff)
	}
	for _, outside := range c.Subsets[1:] {
		if selector := outside.(*corev1.Service).Spec.Selector; selector[labelNoPod] == "" || len(c.Subsets) != 3 {
			t.Errorf("%s selects %v", outside.GetName(), selector)
		}
	}
}
