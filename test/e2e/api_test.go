package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
)

func contextWith(spec string) string { return releaseContext("pay", spec) }

// In want, … stands for the value that failed a CRD's rule, which each version of Kubernetes shows differently.
func wantRefusal(t *testing.T, err error, want string) {
	t.Helper()
	pattern := strings.ReplaceAll(regexp.QuoteMeta(want), "…: ", `("[^"]*": )?`)
	if err == nil || !regexp.MustCompile(pattern).MatchString(err.Error()) {
		t.Errorf("want a refusal with %q, got %v", want, err)
	}
}

func TestBadContextsAreRefusedAtApplyWithFieldAndCause(t *testing.T) {
	e := parallel(t)
	for spec, want := range map[string]string{
		`constraints: [{key: biz-version, operator: MatchRegex, value: "v2.("}]`: `spec.constraints[0].value: Invalid value: "v2.(": not an RE2 pattern: missing closing )`,
		`constraints: [{key: env, operator: Equals, value: prod}]`:               `spec.constraints[0].operator: Unsupported value: "Equals": supported values: "In"`,
		`constraints: [{key: env, operater: Equal, value: prod}]`:                `unknown field "spec.constraints[0].operater"`,
		`constraints: [{key: env, operator: In, value: a, values: [b]}]`:         `give either value or values`,
		`constraints: [{key: version, operator: Equal, value: 2.10}]`:            `spec.constraints[0].value: Invalid value: "number"`,
		`computeProfile: General`:                                                `spec.computeProfile: Invalid value: …: must be an object's name`,
		`release: {}`:                                                            `spec.release: Invalid value: …: release needs traffic`,
		`traffic: {service: pay.shop}`:                                           `spec.traffic.service: Invalid value: …: must be the bare name`,
	} {
		wantRefusal(t, e.TryApply(contextWith(spec)), want)
	}

	e.Apply(contextWith(`constraints: [{key: gpus, operator: Gt, value: 4}, {key: rack, operator: In, values: [1, b]}], traffic: {}`))
	e.Eventually("a second context for the Service is refused", func() error {
		_, err := e.Exec(t.Context(), strings.Replace(contextWith("traffic: {service: pay}"), "name: pay", "name: rival", 1), "kubectl", "-n", e.Namespace, "apply", "--dry-run=server", "-f", "-")
		return harness.Equal(err != nil && strings.Contains(err.Error(), `SchedulingContext "pay" already has this service`), true)
	})
}

func TestBadUnitMapsAreRefusedAtApply(t *testing.T) {
	e := parallel(t)
	e.Apply(eastAndNorth)
	for want, edit := range map[string][]string{
		`spec.units[1].buckets[0]: Invalid value: "55-99": overlaps unit "east"`: {"60-99", "55-99"},
		`no unit owns the buckets 60-69`:                                         {"60-99", "70-99"},
		`which is being drained itself`:                                          {"failoverTo", "drainPercent: 10, failoverTo"},
		`every unit is fully drained`:                                            {"failoverTo", "drainPercent: 100, failoverTo"},
		`spec.fence: Invalid value: …: must be a duration such as 30s`:           {"  units:", "  fence: 2 seconds\n  units:"},
	} {
		wantRefusal(t, e.TryApply(strings.NewReplacer(edit...).Replace(eastAndNorth)), want)
	}
}

func TestAUnitMapInUseKeepsItsUsersThroughEditsAndDeletion(t *testing.T) {
	e := parallel(t)
	inTwoUnits(e, eastAndNorth, "pay")
	e.Kubectl("wait", "unitmap", e.Namespace, "--for=jsonpath={.metadata.finalizers}")
	wantRefusal(t, e.TryApply(strings.Replace(eastAndNorth, "X-User-ID", "x-uid", 1)), "spec.key: Forbidden: changing the key of a map in use")
	wantRefusal(t, e.TryApply(contextWith("traffic: {unitMap: misspelt}")), `spec.traffic.unitMap: Invalid value: "misspelt": UnitMap "misspelt" doesn't exist`)

	e.Kubectl("delete", "unitmap", e.Namespace, "--wait=false")
	waitUnitMap(e, "InUse")
	waitHomes(e, e.Connect("pay"), "x-user-id", map[string]string{"1": "east", "61": "north"})

	e.Kubectl("delete", "usc", "pay")
	e.Kubectl("wait", "unitmap", e.Namespace, "--for=delete")
}

func TestUninstallIsRefusedWhileContextsExist(t *testing.T) {
	e := parallel(t)
	e.Apply(contextWith(""))
	_, err := e.Helm(t.Context(), "uninstall", sandbox.Release, "--namespace", sandbox.Namespace)
	wantRefusal(t, err, "kubectl delete schedulingcontexts --all")
	if status, err := e.Helm(t.Context(), "status", sandbox.Release, "--namespace", sandbox.Namespace); err != nil || !strings.Contains(status, "STATUS: deployed") {
		t.Errorf("the release can't be upgraded any more: %s %v", status, err)
	}
}
