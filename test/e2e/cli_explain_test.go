package e2e

import (
	"strings"
	"testing"

	"github.com/usc-scheduler/usc/test/harness"
)

func TestCLIExplainsAnIncidentAndItsPastedFixEndsIt(t *testing.T) {
	p := plugin{parallel(t)}
	p.Node("a", harness.NodeLabel("env", "prod"))
	p.Apply(releaseContext("pay", `constraints: [{key: env, operator: Equal, value: prod}, {key: biz-version, operator: MatchRegex, value: 'v2\.4\.\d+'}]`))
	p.AddWorkload("pay", "pay", 7, harness.InContext("pay"), harness.Version("v2.4.0"))
	p.Create(harness.Workload("pay", "sale", 1, harness.InContext("pay"), harness.Version("v2.5.0")))

	found := p.comesToSay("explain", "1 of 8 pods (12%)", `biz-version MatchRegex v2\.4\.\d+`, `"v2.5.0" for 1 pod of Deployment/sale`)
	p.run("explain -A").gives(0, "$NS/pay")
	p.run("status").gives(0, "PodsRefused", "fail the constraint on biz-version")
	p.run("status usc/pay -o yaml").gives(0, "refused: 1", "findings:")
	p.run("status pay --wait").gives(2, `The pods of Deployment "sale" are refused`)
	p.run("status deploy/pay --wait").gives(0)
	p.run("explain "+p.Pods("workload=pay")[0].Name).gives(0, "is ready on node $NS-a", `env is "prod"`)

	found.paste("kubectl patch")
	p.run("status pay --wait --timeout=2m").gives(0)
	p.comesToSay("explain pay", "Nothing is wrong", `biz-version MatchRegex [v2\.4\.\d+, v2\.5\.0]`)
}

func TestCLISaysWhichConstraintLeavesAPodNoNode(t *testing.T) {
	p := plugin{parallel(t)}
	p.Node("a", harness.NodeLabel(p.Name("cores"), "4"))
	p.Apply(releaseContext("pay", `constraints: [{key: $NS-cores, operator: Gt, value: 8}]`))
	p.Create(harness.Deployment("pay", 1, harness.InContext("pay")))

	pod := p.comesToSay("explain", "leaves no node for 1 pod")
	pod.gives(0, "kubectl usc explain pod/"+p.Pods("app=pay")[0].Name)
	p.run("status pay --wait --timeout=500ms").gives(3, "still waiting after 500ms")
	p.run("explain pod/"+p.Pods("app=pay")[0].Name).gives(0, "waits for a node", `1 with "4"`, "No node is left after the constraint on $NS-cores").paste("kubectl patch")
	p.run("status pay --wait --timeout=2m").gives(0)
}

func TestCLIFindsPodsThatNameAMissingContext(t *testing.T) {
	p := plugin{parallel(t)}
	p.Node("a")
	p.Create(harness.Deployment("pay", 2, harness.InContext("pya")))
	p.comesToSay("explain", "✗ error  $NS/pya: The pods of Deployment/pay name a context that doesn't exist", "refuses to create 2 pods", "kubectl edit deployment/pay")

	p.Apply(releaseContext("pya", ""))
	p.WaitRolledOut("pay")
	p.comesToSay("explain", "Nothing needs attention")

	p.Kubectl("delete", "usc", "pya")
	p.run("explain").gives(0, "! warning", "They keep running")
	p.Scale("pay", 0)
	p.comesToSay("explain", "There are no contexts")
}

func TestCLIDoesWhatATenantMayAndSaysWhatItCouldNotSee(t *testing.T) {
	p := plugin{parallel(t)}
	p.Node("a", harness.Region(p.Name("east")))
	p.Apply(releaseContext("pay", `constraints: [{key: region, operator: Equal, value: $NS-east}], computeProfile: cpu-batch`) + `
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: tenant},
 rules: [{apiGroups: ["", apps, usc.io], resources: ["*"], verbs: [get, list]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: tenant},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tenant}, subjects: [{kind: User, name: $NS}]}`)
	p.Deploy("pay", 1, harness.InContext("pay"))

	p.run("status pay --wait --timeout=2m --as=$NS").gives(0)
	p.run("status pay --as=$NS").gives(0, "1 pod, 1 ready", `you may not read ComputeProfile "cpu-batch"`)
	p.run("explain pay --as=$NS").gives(0, "you may not read nodes", "nodes can't be seen")
	p.run("explain -A --as=$NS").gives(1, "forbidden", "kubectl usc doctor")
	p.run("doctor --as=$NS").gives(0, "you may not read Deployment usc-controller", "patch grayreleases")
	p.run("doctor").gives(0, "✓  CRDs", "✓  Controller", "✓  Webhooks", "it serves usc-scheduler", "✓  Mesh", "✓  Versions", "✓  Rights")
	p.run("status cart").gives(1, `has no SchedulingContext "cart"`)

	for typed, want := range map[string]string{"p": "pay", "deploy/": "deploy/pay", "gray": "grayrelease/"} {
		if got := p.complete("status", "-n", p.Namespace, typed); got != want {
			t.Errorf("%q completes to %q", typed, got)
		}
	}
}

// complete returns the first word that a shell would get from kubectl.
func (p plugin) complete(words ...string) string {
	p.T.Helper()
	output, err := p.Sandbox.Kubectl(p.T.Context(), append([]string{"__complete", "usc"}, words...)...)
	p.Must(err)
	first, _, _ := strings.Cut(output, "\n")
	return first
}
