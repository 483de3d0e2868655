package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
)

func renderChart(e *harness.Env, chart string, args ...string) string {
	e.T.Helper()
	manifests, err := e.Helm(e.T.Context(), append([]string{"template", "usc", chart, "--namespace", e.Namespace}, args...)...)
	e.Must(err)
	return manifests
}

// `helm upgrade --reuse-values` renders the new chart with the old chart's defaults.
func TestChartSuppliesTheDefaultsThatAnOlderVersionLacks(t *testing.T) {
	e := parallel(t)
	older := t.TempDir()
	e.Must(os.CopyFS(older, os.DirFS(filepath.Join(e.Root, sandbox.Chart))))
	e.Must(os.WriteFile(filepath.Join(older, "values.yaml"), []byte("mesh: {clusterDomain: cluster.local}"), 0o600))

	const chosen = "--set=dashboard.enabled=false,controller.replicas=0,networkPolicy.enabled=true"
	if renderChart(e, older, chosen) != renderChart(e, sandbox.Chart, chosen) {
		t.Error("without its values.yaml the chart renders something else; is `make generate` due?")
	}
	removed := renderChart(e, sandbox.Chart, "--set=controller.resources.requests=null", "--show-only=templates/controller.yaml")
	if !strings.Contains(removed, "resources: {}") {
		t.Errorf("a default that was removed on purpose came back:\n%s", removed)
	}
}

func TestChartLeavesTheCertificateToCertManagerOnRequest(t *testing.T) {
	e := parallel(t)
	_, err := e.Helm(t.Context(), "template", sandbox.Chart, "--set=certManager.enabled=true")
	wantRefusal(t, err, "the cluster has no cert-manager")

	for issuer, made := range map[string]int{"": 2, ",certManager.issuerRef.name=ours": 0} {
		manifests := renderChart(e, sandbox.Chart, "--api-versions=cert-manager.io/v1", "--set=certManager.enabled=true"+issuer)
		for text, want := range map[string]int{
			"\nkind: Issuer\n": made, "inject-ca-from: " + e.Namespace + "/usc-webhook}": 2, "secretName: usc-webhook-tls": 2,
			"--rotate-certs=false": 1, "mutatingwebhookconfigurations": 1, "\nkind: Secret\n": 0,
		} {
			if got := strings.Count(manifests, text); got != want {
				t.Errorf("with %q, %q appears %d times, want %d", issuer, text, got, want)
			}
		}
	}
}

func TestViewEditAndAdminCoverUSCButChangeNothingClusterWide(t *testing.T) {
	e := parallel(t)
	for _, role := range []string{"view", "edit", "admin"} {
		user := e.Name(role)
		e.Apply(fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %s}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: %[1]s}]`, user, role))
		writes := role != "view"
		for action, want := range map[string]bool{
			"list schedulingcontexts": true, "watch grayreleases": true, "get unitmaps": true, "list computeprofiles": true, "list edgesites": true,
			"create schedulingcontexts": writes, "patch grayreleases": writes,
			"patch unitmaps": false, "create computeprofiles": false, "delete edgesites": false,
			"patch schedulingcontexts/status": false, "patch grayreleases/status": false,
		} {
			e.Eventually(fmt.Sprintf("whether %s may %s is %t", role, action, want), func() error {
				attributes := &authorizationv1.ResourceAttributes{Group: "usc.io"}
				attributes.Verb, attributes.Resource, _ = strings.Cut(action, " ")
				attributes.Resource, attributes.Subresource, _ = strings.Cut(attributes.Resource, "/")
				review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: attributes}}
				e.Must(e.Client.Create(t.Context(), review))
				return harness.Equal(review.Status.Allowed, want)
			})
		}
	}
}
