package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
)

// tenant calls with the token of a ServiceAccount, which at first may only read and write the contexts of its namespace.
type tenant struct {
	*harness.Env
	config *rest.Config
	own    client.Client
}

func newTenant(e *harness.Env) tenant {
	e.Kubectl("create", "serviceaccount", "tenant")
	u := tenant{Env: e, config: rest.AnonymousClientConfig(e.Config)}
	u.config.BearerToken = strings.TrimSpace(e.Kubectl("create", "token", "tenant"))
	var err error
	u.own, err = client.New(u.config, client.Options{Scheme: e.Client.Scheme()})
	e.Must(err)
	u.grant("*", "schedulingcontexts.usc.io")
	return u
}

func (u tenant) grant(verb, resource string) {
	role := strings.ReplaceAll(verb, "*", "all") + "-" + resource
	u.Kubectl("create", "role", role, "--verb="+verb, "--resource="+resource)
	u.Kubectl("create", "rolebinding", role, "--role="+role, "--serviceaccount="+u.Namespace+":tenant")
	u.Eventually("the role is in force", func() error {
		_, err := u.TryKubectl("auth", "can-i", verb, resource, "--as=system:serviceaccount:"+u.Namespace+":tenant")
		return err
	})
}

func (u tenant) object(kind, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
	object.SetNamespace(u.Namespace)
	object.SetName(name)
	return object
}

func (u tenant) create(kind, name, spec string, options ...client.CreateOption) error {
	object := u.object(kind, name)
	u.Must(yaml.Unmarshal([]byte("spec: {"+spec+"}"), &object.Object))
	return u.own.Create(u.T.Context(), object, options...)
}

func (u tenant) patch(kind, name, patch string) error {
	return u.own.Patch(u.T.Context(), u.object(kind, name), client.RawPatch(types.MergePatchType, []byte(patch)))
}

const contextKind, releaseKind = "SchedulingContext", "GrayRelease"

func TestTenantsCannotSteerWhatTheirRolesDeny(t *testing.T) {
	s := startReleased(parallel(t), 2, oneApproval)
	u, neighbour := newTenant(s.Env), newTenant(harness.New(t, s.Sandbox))
	name := s.ship("v2")
	s.waitParked(name, 1)

	// From another namespace, with every right to route there.
	neighbour.grant("*", "virtualservices.networking.istio.io")
	neighbour.grant("*", "grayreleases.usc.io")
	wantRefusal(t, tenant{Env: s.Env, own: neighbour.own}.create(contextKind, "rival", ""), "is forbidden")
	wantRefusal(t, neighbour.create(contextKind, "pay", "traffic: {service: pay."+s.Namespace+"}"), "must be the bare name")
	neighbour.Create(harness.Service("pay"))
	s.Must(neighbour.create(contextKind, "pay", "traffic: {}"))
	s.Must(neighbour.create(releaseKind, name, "context: pay, candidate: {version: v2}, steps: [{weight: 100}]"))
	neighbour.Eventually("the namesake has routes, and only for its own Service", func() error {
		hosts := strings.Fields(neighbour.Kubectl("get", "virtualservices,destinationrules", "-o=jsonpath={..host} {..hosts[*]}"))
		foreign := slices.IndexFunc(hosts, func(host string) bool { return host != "pay."+neighbour.Namespace+".svc.cluster.local" })
		return harness.Equal(fmt.Sprint(len(hosts) > 0, foreign), "true -1")
	})

	// In their own namespace.
	for _, provider := range []string{"Istio", "GatewayAPI", "SMI"} {
		err := u.create(contextKind, "rival", "traffic: {service: pay, provider: "+provider+"}")
		wantRefusal(t, err, "USC would create")
		s.expect(!strings.Contains(fmt.Sprint(err), "already has"), "the refusal tells of other objects: %v", err)
	}
	const owned = `{"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "none", "uid": "1"}]}}`
	for patch, want := range map[string]string{
		`{"spec": {"release": {"steps": [{"weight": 100}]}}}`: "USC would create virtualservices",
		`{"spec": {"traffic": {"service": "other"}}}`:         "USC would create virtualservices",
		`{"spec": {"computeProfile": "gpu-inference"}}`:       "USC would create virtualservices",
		`{"spec": {"traffic": null, "release": null}}`:        "USC would delete virtualservices",
		`{"spec": null}`: "USC would delete virtualservices",
		owned:            "USC would delete virtualservices",
	} {
		wantRefusal(t, u.patch(contextKind, "pay", patch), want)
	}
	sc := u.object(contextKind, "pay")
	wantRefusal(t, u.own.Delete(t.Context(), sc), "USC would delete virtualservices")
	wantRefusal(t, u.own.DeleteAllOf(t.Context(), sc, client.InNamespace(s.Namespace)), "USC would delete virtualservices")
	wantRefusal(t, u.own.Status().Patch(t.Context(), sc, client.RawPatch(types.MergePatchType, []byte(`{"status": {"traffic": null}}`))), "is forbidden")
	s.Must(u.patch(contextKind, "pay", `{"metadata": {"labels": {"team": "shop"}}, "status": {"arriving": {"generation": 9, "time": "2100-01-01T00:00:00.000000Z"}}}`))
	s.Must(harness.Equal(s.Kubectl("get", "usc/pay", "-o=jsonpath={.status.arriving}"), ""))
	wantRefusal(t, u.patch(releaseKind, name, `{"spec": {"action": "Promote"}}`), "is forbidden")

	// Kubernetes' own controllers, which may create nothing, can still clean up.
	for _, controller := range []string{"namespace-controller", "generic-garbage-collector"} {
		s.Kubectl("delete", "usc/pay", "--dry-run=server", "--as=system:serviceaccount:kube-system:"+controller)
	}

	// Each further right gives only its own power.
	u.grant("*", "grayreleases.usc.io")
	wantRefusal(t, u.create(releaseKind, "mine", "context: pay, candidate: {version: v2}"), "USC would create virtualservices")
	wantRefusal(t, u.create(releaseKind, "mine", "context: pay, deployment: pay, candidate: {version: v3}"), "name only candidate.version")
	wantRefusal(t, u.patch(releaseKind, name, `{"spec": {"steps": [{"weight": 100}]}}`), "only approvedStep and action can change")
	wantRefusal(t, u.patch(releaseKind, name, `{"spec": {"action": "Undo"}}`), "USC would patch deployments.apps")
	u.grant("create", "virtualservices.networking.istio.io")
	wantRefusal(t, u.patch(contextKind, "pay", `{"spec": {"release": null}}`), "USC would stop releasing Deployment pay")
	wantRefusal(t, u.own.Delete(t.Context(), sc), "USC would stop releasing Deployment pay")
	for plan, want := range map[string]string{
		"steps: [{weight: 5, gate: {job: {cronJob: smoke}}}]":                      "USC would create jobs.batch",
		"steps: [{weight: 5, gate: {http: {service: hook, port: 80}}}]":            "USC would create services/proxy",
		"guard: {counters: {port: 80, metric: calls, statusLabel: a}}":             "USC would get pods/proxy",
		"guard: {counters: {port: 80, path: '@other', metric: a, statusLabel: a}}": "spec.guard.counters.path",
		"checks: [{name: a, query: up, max: 1}]":                                   "USC would list pods",
	} {
		wantRefusal(t, u.create(releaseKind, "mine", "context: pay, candidate: {version: v2}, "+plan), want)
	}

	// Contexts alone give no traces, and the neighbour's rights give none of these.
	neighbour.grant("list", "pods")
	for _, who := range []tenant{u, neighbour} {
		traces, err := dashboardOf(s.Env, who.config).Traces(t.Context(), s.Namespace, "")
		s.expect(err == nil && len(traces) == 0, "a user of %s sees %v, %v", who.Namespace, traces, err)
	}
	s.Eventually("there were traces to see", func() error {
		traces, err := dashboardOf(s.Env, s.Config).Traces(t.Context(), s.Namespace, "")
		return harness.Equal(err == nil && len(traces) > 0, true)
	})

	s.waitParked(name, 1)
	s.waitAnswers("v1")
	s.waitAnswers("v2")
	s.finish()
	u.grant("patch", "deployments.apps")
	s.Must(u.own.Delete(t.Context(), sc, client.DryRunAll))
}

// largestConstraints has about as many values, steps and tries as a context may.
func largestConstraints() []v1alpha1.Constraint {
	constraints := []v1alpha1.Constraint{
		{Key: "node-id", Operator: v1alpha1.OperatorMatchRegex, Value: new(v1alpha1.Text("(?:.?){105}|a{999}b{740}"))},
		{Key: "rack", Operator: v1alpha1.OperatorNotIn},
	}
	for i := range 1000 {
		constraints[1].Values = append(constraints[1].Values, v1alpha1.Text(fmt.Sprintf("%063d", i)))
	}
	return append(constraints, slices.Repeat([]v1alpha1.Constraint{{Key: "spot", Operator: v1alpha1.OperatorDoesNotExist}}, 62)...)
}

func TestTenantsCannotStallOthersWithLargeOrManyContexts(t *testing.T) {
	u := newTenant(parallel(t))
	create := func(name string, constraints []v1alpha1.Constraint) error {
		return u.own.Create(t.Context(), &v1alpha1.SchedulingContext{
			ObjectMeta: metav1.ObjectMeta{Namespace: u.Namespace, Name: name}, Spec: v1alpha1.SchedulingContextSpec{Constraints: constraints},
		})
	}
	for want, extra := range map[string]v1alpha1.Constraint{
		"2000 steps in all":     {Operator: v1alpha1.OperatorMatchRegex, Values: []v1alpha1.Text{v1alpha1.Text(strings.Repeat("a{1000}", 300))}},
		"10000 tries":           {Operator: v1alpha1.OperatorMatchRegex, Values: []v1alpha1.Text{".*.*.*.*.*.*"}},
		"only ASCII":            {Operator: v1alpha1.OperatorMatchRegex, Values: []v1alpha1.Text{v1alpha1.Text(strings.Repeat(`(?i)\pL`, 300))}},
		"65536 bytes of values": {Operator: v1alpha1.OperatorIn, Values: largestConstraints()[1].Values},
		"at most 1000 items":    {Operator: v1alpha1.OperatorIn, Values: slices.Repeat([]v1alpha1.Text{"a"}, 1001)},
	} {
		extra.Key = "extra"
		wantRefusal(t, create("huge", append(largestConstraints()[:2], extra)), want)
	}

	u.Must(create("largest", largestConstraints()))

	// More arrive, while another team's pod is admitted, placed and reported on.
	slowest := largestConstraints()[:1]
	var filling errgroup.Group
	filling.Go(func() (err error) {
		for i := 0; err == nil && i < 20; i++ {
			err = create(fmt.Sprint("slow-", i), slowest)
		}
		return err
	})
	other := harness.New(t, u.Sandbox)
	placedContext(other)
	u.Must(filling.Wait())

	u.Node("a")
	u.Deploy("large", 1, harness.InContext("largest"))
	other.Apply(releaseContext("later", ""))
	other.Scale("pay", 2)
	other.Kubectl("wait", "usc/pay", "--for=jsonpath={.status.placement.pods}=2", "--timeout="+harness.Timeout.String())
	other.WaitRolledOut("pay")
	u.WaitRolledOut("large")
}
