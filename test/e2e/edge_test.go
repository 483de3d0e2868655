package e2e

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/dashboard/access"
	"github.com/usc-scheduler/usc/internal/edge/site"
	"github.com/usc-scheduler/usc/internal/tracing"
	"github.com/usc-scheduler/usc/internal/view"
	"github.com/usc-scheduler/usc/test/edge"
	"github.com/usc-scheduler/usc/test/harness"
)

func requireEnv(e *harness.Env, context, env string) {
	e.T.Helper()
	e.Apply(fmt.Sprintf(`
apiVersion: usc.io/v1alpha1
kind: SchedulingContext
metadata: {name: %s}
spec:
  constraints:
    - {key: env, operator: Equal, value: %s}
    - {key: disk, operator: Equal, value: ssd, preference: 1}`, context, env))
}

func awaitLinkProblem(e *harness.Env, agent *edge.Agent, text string) {
	e.T.Helper()
	e.Eventually("the link is down because "+text, func() error {
		status, err := agent.Status()
		if err == nil && !strings.Contains(status.Link.Problem, text) {
			return fmt.Errorf("its status is %+v", status)
		}
		return err
	})
}

func TestASiteKeepsSchedulingOverABadLinkAndWithNone(t *testing.T) {
	centre := parallel(t)
	requireEnv(centre, "pay", "prod")
	requireEnv(centre, "old", "prod")
	cluster := edge.StartCluster(centre)
	cluster.AddNode("prod", harness.NodeLabel("env", "prod"))
	cluster.AddNode("prod-ssd", harness.NodeLabel("env", "prod"), harness.NodeLabel("disk", "ssd"), harness.Capacity(corev1.ResourceCPU, "1"))
	cluster.AddNode("next", harness.NodeLabel("env", "next"), harness.Capacity(corev1.ResourceCPU, "1"))
	agent := edge.StartAgent(centre, edge.RoundTrip, append(cluster.Flags, "--link-timeout=5s")...)
	lands := func(pod, context, node string) {
		t.Helper()
		cluster.Create(harness.Pod(pod, harness.InContext(context)))
		centre.Must(harness.Equal(cluster.Bound(pod), node))
	}
	lands("online", "pay", "prod-ssd")
	agent.AwaitState(v1alpha1.SiteSynced)

	t.Log("The link stalls, the rules move on, and the agent is down for a while.")
	agent.Link.Stall()
	requireEnv(centre, "pay", "next")
	requireEnv(centre, "new", "prod")
	centre.Kubectl("delete", "schedulingcontext", "old")
	lands("stalled", "pay", "prod-ssd")
	agent.AwaitOnline(false)
	agent.Link.Cut()
	agent.AwaitState(v1alpha1.SiteOffline)
	agent.Stop(0)
	cluster.Create(harness.Pod("held", harness.InContext("old")), harness.Pod("plain", harness.OnNodes("env", "prod")))
	cluster.Waits("held", "connection refused")
	cluster.Bound("plain")
	centre.Must(agent.Start())
	centre.Must(harness.Equal(cluster.Bound("held"), "prod-ssd"))
	cluster.Create(harness.Pod("early", harness.InContext("new")))
	cluster.Waits("early", "isn't known")

	t.Log("The link returns, to the other replica.")
	before := agent.AtCentre().Replica
	agent.Link.Point(edge.Replicas(centre)[1])
	agent.Link.Heal()
	cluster.Bound("early")
	lands("back", "pay", "next")
	cluster.Create(harness.Pod("orphan", harness.InContext("old")))
	cluster.Waits("orphan", "isn't known")
	centre.Eventually("the other replica has the site", func() error { return harness.Equal(agent.AtCentre().Replica == before, false) })
	dashboardShowsOfflineDecisions(centre, agent, "stalled", "held", "early")
	preemptsOnlyWhereAllowed(cluster)
	noPodGetsPastTheAgent(cluster)
}

// noPodGetsPastTheAgent needs the pods plain, which is bound and has no context, and orphan, which waits for one.
func noPodGetsPastTheAgent(cluster *edge.Cluster) {
	elsewhere := harness.Pod("elsewhere", harness.InContext("pay"))
	elsewhere.Spec.SchedulerName = "another"
	if err := cluster.DryRun(elsewhere); err == nil || !strings.Contains(err.Error(), "spec.schedulerName") {
		cluster.T.Fatalf("a pod for another scheduler got %v", err)
	}
	cluster.Create(harness.Pod("late", harness.OnNodes("env", "none")))
	if _, err := cluster.TryKubectl("label", "pod", "late", "usc.io/context=pay"); err == nil || !strings.Contains(err.Error(), "needs the resource limit") {
		cluster.T.Fatalf("labelling a pod that waits got %v", err)
	}
	cluster.Kubectl("label", "pod", "plain", "orphan", "--overwrite", "usc.io/context=new")
	cluster.Kubectl("label", "pod", "late", "online", "unrelated=yes")
}

func dashboardShowsOfflineDecisions(centre *harness.Env, agent *edge.Agent, pods ...string) {
	dashboard := dashboardOf(centre, centre.Config)
	centre.Eventually("the dashboard has the site's offline decisions and their traces", func() error {
		sites, err := access.Get[view.Sites](centre.T.Context(), dashboard, "sites", url.Values{"q": {agent.Site}, "site": {agent.Site}})
		if err != nil || len(sites.Sites) != 1 {
			return errors.Join(fmt.Errorf("it lists %+v", sites), err)
		}
		for _, pod := range pods {
			decisions := sites.Sites[0].Decisions
			i := slices.IndexFunc(decisions, func(d v1alpha1.OfflineDecision) bool { return d.Pod == pod })
			if i < 0 {
				return fmt.Errorf("pod %s isn't among %+v", pod, decisions)
			}
			trace, err := access.Get[tracing.Trace](centre.T.Context(), dashboard, "trace", url.Values{"id": {tracing.Parse(decisions[i].Traceparent).ID()}})
			if !slices.ContainsFunc(trace.Spans, func(span tracing.Span) bool { return span.Object == "Pod/"+pod }) {
				return errors.Join(fmt.Errorf("the trace is %+v", trace), err)
			}
		}
		return nil
	})
}

// preemptsOnlyWhereAllowed needs the context pay to allow only the node next, which has one CPU.
func preemptsOnlyWhereAllowed(cluster *edge.Cluster) {
	cluster.Create(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "low"}, Value: -10})
	cluster.Create(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "high"}, Value: 10})
	// The scheduler would rather evict this one.
	cluster.AddNode("tempting", harness.Capacity(corev1.ResourceCPU, "1"))
	bystander := harness.Pod("bystander", harness.Requests(corev1.ResourceCPU, "1"))
	bystander.Spec.NodeName, bystander.Spec.PriorityClassName = "tempting", "low"
	urgent := harness.Pod("urgent", harness.InContext("pay"), harness.Requests(corev1.ResourceCPU, "1"))
	urgent.Spec.PriorityClassName = "high"
	for _, pod := range []*corev1.Pod{bystander, urgent} {
		cluster.Eventually("pod "+pod.Name+" is admitted", func() error { return cluster.TryCreate(pod) })
	}
	cluster.Eventually("the preemptor is nominated", func() error {
		cluster.Get("urgent", urgent)
		return harness.Equal(urgent.Status.NominatedNodeName, "next")
	})
	if cluster.Get("bystander", bystander); bystander.DeletionTimestamp != nil {
		cluster.T.Fatalf("a pod was evicted from a node that the preemptor may not use")
	}
}

func TestASiteFollowsItsProfileAndADrain(t *testing.T) {
	e := parallel(t)
	platform := `
apiVersion: usc.io/v1alpha1
kind: UnitMap
metadata: {name: $NS}
spec:
  key: {header: x-user-id}
  fence: 1s
  units:
    - {name: east, region: $NS-east, buckets: ["00-59"], failoverTo: north, drainPercent: %d}
    - {name: north, region: $NS-north, buckets: ["60-99"]}
---
apiVersion: usc.io/v1alpha1
kind: ComputeProfile
metadata: {name: $NS}
spec: {constraints: [{key: disk, operator: %s}]}`
	e.Apply(fmt.Sprintf(platform, 0, "Exists"))
	e.Apply(`{apiVersion: usc.io/v1alpha1, kind: SchedulingContext, metadata: {name: pay}, spec: {computeProfile: $NS, traffic: {unitMap: $NS}}}`)
	agent := edge.StartAgent(e, 0)
	agent.AwaitState(v1alpha1.SiteSynced)
	answers := func(unit string, allowed int) func() error {
		return func() error {
			assignment, unitErr := agent.Unit("pay", "1207")
			placement, placeErr := agent.Place("pay", site.NodesRequest{Nodes: []site.Node{{Name: "a", Labels: map[string]string{corev1.LabelTopologyRegion: e.Name("north")}}}})
			return errors.Join(unitErr, placeErr, harness.Equal(assignment.Unit, unit), harness.Equal(assignment.Fenced, false), harness.Equal(len(placement.Allowed), allowed))
		}
	}
	e.Eventually("the site has the rules", answers("east", 0))
	e.Apply(fmt.Sprintf(platform, 100, "DoesNotExist"))
	e.Eventually("the site has the drain and the new profile", answers("north", 1))
}

func TestSiteCredentialsAreRenewedAndDieWithTheSite(t *testing.T) {
	e := parallel(t)
	requireEnv(e, "pay", "prod")
	agent := edge.StartAgent(e, 0)
	first := agent.AtCentre().Credentials[0]
	agent.Issue("--valid-for=1h")
	agent.Link.Cut()
	agent.Link.Heal()
	e.Eventually("the first use of new credentials drops the old ones", func() error {
		if listed := agent.AtCentre().Credentials; len(listed) != 1 || listed[0].Fingerprint == first.Fingerprint || time.Until(listed[0].ExpiresAt.Time) > time.Hour {
			return fmt.Errorf("the site has %+v", listed)
		}
		return nil
	})

	backup := e.Kubectl("get", "edgesite", agent.Site, "-o", "json")
	e.Kubectl("delete", "edgesite", agent.Site)
	agent.AwaitOnline(false)
	_, err := e.Exec(t.Context(), backup, "kubectl", "create", "-f", "-")
	e.Must(err)
	agent.Kill()
	awaitLinkProblem(e, agent, "refuses these credentials")
	if status, err := agent.Status(); err != nil || status.Contexts != 1 || len(agent.AtCentre().Credentials) > 0 {
		t.Errorf("the revoked site has %+v, %v", status, err)
	}
	agent.Issue()
	agent.AwaitOnline(true)

	if _, err := e.TryKubectl("usc", "edge", "credentials", agent.Site, "--as=tenant"); err == nil || !strings.Contains(err.Error(), "forbidden") {
		t.Errorf("a user without rights got %v", err)
	}
}
