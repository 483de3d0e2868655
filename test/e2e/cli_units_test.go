package e2e

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/preview"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox/load"
)

// routesAgree waits until each user's calls go where `route` says, and returns the places that they went to.
func (p plugin) routesAgree(client *load.Client, users ...map[string]string) map[string]bool {
	p.T.Helper()
	places := map[string]bool{}
	for _, headers := range users {
		line := "route pay -o json --key " + headers["x-user-id"]
		if tester := headers["x-tester"]; tester != "" {
			line += " --header X-Tester=" + tester
		}
		answer := decoded[preview.Answer](p.run(line))
		places[answer.Unit+" "+answer.Version] = true
		p.Eventually(fmt.Sprintf("the calls of %v go to %+v", headers, answer), func() error {
			calls := client.Send(p.T.Context(), 6, load.Spec{Headers: func(int) map[string]string { return headers }})
			return harness.Equal(len(calls.Where(func(c load.Call) bool { return c.Node == p.Name(answer.Unit) && c.Version == answer.Version })), 6)
		})
	}
	return places
}

func TestCLIRouteAgreesWithCallsThroughAReleaseAndADrain(t *testing.T) {
	s := &released{Env: parallel(t)}
	p := plugin{s.Env}
	inTwoUnits(s.Env, eastAndNorth, "pay")
	s.setContext("traffic: {unitMap: $NS}, release: {allow: [{header: x-tester, values: [qa]}], " + oneApproval + "}")
	s.waitReason(s.ship("v2"), 1, "AwaitingApproval")
	client := s.Connect("pay")

	// The third digit from the end counts most in a release's window, so these fall on both sides of any half.
	var users []map[string]string
	for _, key := range []string{"107", "607", "388", "888"} {
		users = append(users, map[string]string{"x-user-id": key}, map[string]string{"x-user-id": key, "x-tester": "qa"})
	}
	places := p.routesAgree(client, users...)
	s.expect(len(places) == 4, "the users went only to %v", places)
	p.run("route pay --key nobody").gives(0, "east", "north", "no Decimal key in the header x-user-id")
	p.run("route pay -H x-user-id:188").gives(0, "bucket 88")

	p.run("drain $NS west").gives(1, "its units are east, north")
	p.run("drain $NS east --percent=50% --dry-run").gives(0, "east → north: 30% of users (buckets 30-59)", "$NS/pay has a capacity of 100 in north")
	waitUnitMap(s.Env, "InForce")
	p.run("drain unitmap/$NS east --wait --timeout=2m").gives(0, "buckets 00-59", "east is 100% drained")
	places = p.routesAgree(client, users[0], users[2])
	s.expect(places["north v1"] && places["north v2"], "the drained users went to %v", places)
	p.run("drain $NS north").gives(1, "being drained itself")
	p.run("undrain $NS east --wait --timeout=2m").gives(0, "north → east")
	s.expect(p.routesAgree(client, users[1])["east v2"], "the user didn't return")
	s.expect(p.complete("drain", s.Namespace, "no") == "north", "units aren't completed")
}

func TestCLIPlanForeseesWhatApplyingDoesAndWritesNothing(t *testing.T) {
	s := &released{Env: parallel(t)}
	p := plugin{s.Env}
	inTwoUnits(s.Env, eastAndNorth, "pay")
	s.Node("spare", harness.Region(s.Name("east")), harness.NodeLabel("disk", "ssd"))
	const profile = "{apiVersion: usc.io/v1alpha1, kind: ComputeProfile, metadata: {name: $NS}, spec: {%s}}\n---\n"
	const rest = "computeProfile: $NS, traffic: {unitMap: $NS}, release: {" + oneApproval + "}"
	s.Apply(fmt.Sprintf(profile, ""))
	s.setContext("constraints: [{key: disk, operator: DoesNotExist}], " + rest)
	deployment := func(version string) string {
		d := harness.Deployment("pay", 2, harness.InContext("pay"), harness.Version(version))
		d.APIVersion, d.Kind = "apps/v1", "Deployment"
		text, err := yaml.Marshal(d)
		s.Must(err)
		return "\n---\n" + string(text)
	}
	plan := func(manifests string) printed { return p.start(manifests, "plan -f -")() }
	stored := func() string {
		return s.Kubectl("get", "usc/pay", "deployment/pay", "unitmap/"+s.Namespace, "computeprofile/"+s.Namespace, "-o", "jsonpath={..metadata.generation}")
	}
	before := stored()

	plan(deployment("v1")).gives(0, "has the same spec", "for 0 contexts")
	plan(releaseContext("pay", rest)).gives(0, "2 → 3 may take new pods", "+ $NS-spare")
	plan(releaseContext("pay", "constraints: [{key: region, operator: Equal, value: $NS-east}], "+rest)).gives(0, "- $NS-north", "1 would stop matching")
	plan(fmt.Sprintf(profile, "capacity: [{constraints: [{key: region, operator: Equal, value: $NS-east}], score: 300}]")).gives(0, "from 100 to 300", "50% east v1, 50% north v1 → 75% east v1, 25% north v1")
	plan(releaseContext("pay", "constraints: [{key: biz-version, operator: Equal, value: v1}], "+rest)+deployment("v2")).gives(2, "The release of v2 would be refused")
	plan(releaseContext("pay", "traffic: {unitMap: $NS}")+deployment("v2")).gives(0, "without a release")
	plan(releaseContext("pay", "constraints: [{key: a, operator: MatchRegex, value: '('}]")).gives(2, "not an RE2 pattern")
	plan(releaseContext("pay", "trafic: {}")).gives(2, `unknown field "spec.trafic"`)
	const newcomer = "---\n{apiVersion: usc.io/v1alpha1, kind: SchedulingContext, metadata: {name: pay}}"
	p.start(newcomer, "plan -f - -n $NS-new")().gives(2, `namespaces "$NS-new" not found`)
	p.start("---\n{apiVersion: v1, kind: Namespace, metadata: {name: $NS-new}}\n"+newcomer, "plan -f - -n $NS-new")().gives(0, "would be created")
	change := strings.NewReplacer("00-59", "00-49", "60-99", "50-99").Replace(eastAndNorth) + deployment("v2")
	plan(change).gives(0, "east → north: 10% of users (buckets 50-59)", "east stable: 60% → 50%", "A release of v2 over v1 would start: 50% until approved")
	s.expect(stored() == before && len(s.releases()) == 0, "a plan wrote something: %s became %s", before, stored())

	s.started(func() { s.Apply(change) })
	s.Eventually("east has half of the calls", func() error {
		var sc v1alpha1.SchedulingContext
		s.Get("pay", &sc)
		var east int32
		for _, share := range sc.Status.Traffic.Shares {
			if share.Unit == "east" {
				east += share.Permille
			}
		}
		return harness.Equal(east, 500)
	})
}
