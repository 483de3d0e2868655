//go:build external

package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/usc-scheduler/usc/test/browser"
	"github.com/usc-scheduler/usc/test/harness"
)

func TestExternalDashboardSolvesTheIncidentInTwoClicks(t *testing.T) {
	e := parallel(t)
	e.Node("a")
	e.Apply(releaseContext("cart", "constraints: [{key: biz-version, operator: In, values: [v1]}]"))
	e.Create(harness.Deployment("cart", 22, harness.InContext("cart"), harness.Version("v1")))
	e.WaitRolledOut("cart")

	proxy, err := dashboardOf(e, teamMember(e)).Listen(t.Context(), 0)
	e.Must(err)
	go func() { _ = proxy.Serve(t.Context()) }()
	page := browser.Start(t).NewPage()
	page.Open(proxy.URL())
	page.Wait("h1", "The context is healthy")

	e.Create(harness.Deployment("sale", 3, harness.InContext("cart"), harness.Version("v2")))
	page.Click(".finding-row", "3 of 25 pods (12%)")
	page.Wait(".part.constraint", "biz-version In v1")
	page.Wait(".part.values", "v2")
	page.Click(".copy", "Copy")
	page.Until("(await navigator.clipboard.readText()).startsWith('kubectl')")

	paste := exec.CommandContext(t.Context(), "sh", "-c", browser.Eval[string](page, "navigator.clipboard.readText()"))
	paste.Env = append(os.Environ(), "KUBECONFIG="+e.Kubeconfig, "PATH="+e.Bin("")+":"+os.Getenv("PATH"))
	if output, err := paste.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", paste, err, output)
	}
	page.Wait(".placement", "25 of 25 pods ready")
	page.Wait("h1", "Healthy")

	page.Click("a.pod", "")
	page.Wait("button.span", "schedule")
	if complaints := page.Complaints(); len(complaints) > 0 {
		t.Errorf("the console says: %s", strings.Join(complaints, "\n"))
	}
}
