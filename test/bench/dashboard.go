package main

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/dashboard"
	"github.com/usc-scheduler/usc/internal/dashboard/access"
	"github.com/usc-scheduler/usc/internal/tracing"
	"github.com/usc-scheduler/usc/test/browser"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
)

func init() { register("dashboard", benchDashboard) }

const (
	manyContexts, manyNamespaces, manyPods, manyNodes, manySites = 2000, 100, 2000, 100, 1000
	pageLoads                                                    = 5
)

type dashboardBench struct {
	*harness.Env
	chromium *browser.Browser
	admin    *access.Client
	users    int
}

// benchDashboard times each page in Chromium with an empty cache, through the local proxy and the API server.
func benchDashboard(b *B) []Figure {
	d := &dashboardBench{Env: harness.NewNamed(b, b.Sandbox(sandbox.Options{}), "shop"), chromium: browser.Start(b)}
	var err error
	d.admin, err = access.NewClient(d.Config)
	b.Must(err)
	d.Node("east", harness.Region("east"))
	d.Node("north", harness.Region("north"))
	d.Apply(`
{apiVersion: usc.io/v1alpha1, kind: UnitMap, metadata: {name: china},
 spec: {key: {header: x-user-id}, units: [{name: east, region: east, buckets: ["00-59"]}, {name: north, region: north, buckets: ["60-99"]}]}}
---
{apiVersion: usc.io/v1alpha1, kind: SchedulingContext, metadata: {name: pay}, spec: {traffic: {unitMap: china}}}
---
{apiVersion: usc.io/v1alpha1, kind: ComputeProfile, metadata: {name: all}}
---
{apiVersion: usc.io/v1alpha1, kind: EdgeSite, metadata: {name: site}}`)
	d.Kubectl("create", "role", "reader", "--verb=get,list", "--resource=pods,schedulingcontexts.usc.io,grayreleases.usc.io")
	d.Kubectl("create", "rolebinding", "reader", "--role=reader", "--group=team")
	d.Deploy("pay", 5, harness.InContext("pay"))
	figures := d.pages("small", "pay", 1, 5)

	d.grow()
	return append(figures, d.pages("large", "batch", manyContexts+2, manyPods)...)
}

// grow adds contexts, of which one in twenty fails, and one context with very many pods.
func (d *dashboardBench) grow() {
	var objects []client.Object
	for i := range manyNamespaces {
		d.Must(d.Client.Create(d.T.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("team-%d", i)}}))
	}
	for i := range manyNodes {
		objects = append(objects, harness.NewNode(fmt.Sprintf("node-%03d", i),
			harness.NodeLabel(harness.OwnerLabel, d.Namespace), harness.Region([]string{"east", "north"}[i%2]), harness.Capacity("nvidia.com/gpu", "8")))
	}
	for i := range manyContexts {
		sc := &v1alpha1.SchedulingContext{ObjectMeta: metav1.ObjectMeta{Namespace: fmt.Sprintf("team-%d", i%manyNamespaces), Name: fmt.Sprintf("service-%d", i)}}
		sc.Spec.Constraints = []v1alpha1.Constraint{{Key: "region", Operator: v1alpha1.OperatorIn, Values: []v1alpha1.Text{"east", "north"}}}
		if i%20 == 0 {
			sc.Spec.ComputeProfile = "missing"
		}
		objects = append(objects, sc)
	}
	for i := range manySites {
		objects = append(objects, &v1alpha1.EdgeSite{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("site-%d", i)}})
	}
	var group errgroup.Group
	group.SetLimit(16)
	for _, object := range objects {
		group.Go(func() error { return d.Client.Create(d.T.Context(), object) })
	}
	d.Must(group.Wait())
	d.Apply(`{apiVersion: usc.io/v1alpha1, kind: SchedulingContext, metadata: {name: batch}}`)
	d.Create(harness.Deployment("batch", manyPods, harness.InContext("batch")))
}

func (d *dashboardBench) pages(size, context string, contexts, pods int) (figures []Figure) {
	var page dashboard.Context
	d.Eventually("the dashboard has it all", func() (err error) {
		time.Sleep(time.Second)
		if page, err = access.Get[dashboard.Context](d.T.Context(), d.admin, "context", url.Values{"namespace": {d.Namespace}, "name": {context}}); err != nil {
			return err
		}
		overview, err := access.Get[dashboard.Overview](d.T.Context(), d.admin, "overview", nil)
		if err != nil {
			return err
		}
		return harness.Equal([3]int{overview.Contexts, overview.Health["failing"], page.Placement.Ready}, [3]int{contexts, contexts / 20, pods})
	})
	trace := tracing.Of(&d.Pods(v1alpha1.LabelContext + "=" + context)[0]).ID()
	for _, p := range []struct{ name, address, drawn string }{
		{"floor", "icon.svg", "svg rect"},
		{"overview", "", ".contexts td"},
		{"overview_one_namespace", "", ".contexts td"},
		{"context", "#/context/shop/" + context + "?nodes=all", "a.pod"},
		{"units", "#/units", ".ticks i"},
		{"pools", "#/pools/all", ".machines .node"},
		{"sites", "#/sites", ".sites td"},
		{"traces", "#/traces", ".traces td"},
		{"trace", "#/trace/" + trace, "button.span"},
		{"search", "#/search?q=" + context, ".contexts td"},
	} {
		var times []float64
		for range pageLoads {
			tab := d.chromium.NewPage()
			tab.Open(d.address(p.name == "overview_one_namespace") + p.address)
			tab.Until(fmt.Sprintf("document.querySelector(%q)", p.drawn))
			times = append(times, browser.Eval[float64](tab, painted+".then(() => performance.now())"))
			if dir := os.Getenv("SHOTS"); dir != "" && len(times) == 1 {
				tab.Screenshot(filepath.Join(dir, size+"-"+p.name+".png"), false)
			}
			tab.Close()
		}
		figures = append(figures, Figure{Key: size + "_" + p.name + "_ms", Value: Percentile(times, 50), Target: AtMost(1000)})
	}
	figures[0].Target = nil
	return append(figures, Figure{Key: size + "_update_ms", Value: d.update(context), Target: AtMost(1000)})
}

// painted is a promise that waits until the frame after the next one begins.
const painted = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"

// address starts a new proxy for a new user, so that none of their rights is remembered.
func (d *dashboardBench) address(limited bool) string {
	config := rest.CopyConfig(d.Config)
	d.users++
	config.Impersonate = rest.ImpersonationConfig{UserName: fmt.Sprint("user-", d.users), Groups: []string{"system:masters"}}
	if limited {
		config.Impersonate.Groups = []string{"team"}
	}
	c, err := access.NewClient(config)
	d.Must(err)
	proxy, err := c.Listen(d.T.Context(), 0)
	d.Must(err)
	go func() { _ = proxy.Serve(d.T.Context()) }()
	return proxy.URL()
}

// update is the median time from sending an edit of a context until its open page shows it.
func (d *dashboardBench) update(context string) float64 {
	tab := d.chromium.NewPage()
	defer tab.Close()
	tab.Open(d.address(false) + "#/context/shop/" + context + "?nodes=all")
	tab.Wait("h1", context)
	var times []float64
	for i := range pageLoads {
		time.Sleep(500 * time.Millisecond)
		uscid, began := fmt.Sprint("edit-", i), time.Now()
		sc := &v1alpha1.SchedulingContext{ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: context}}
		d.Must(d.Client.Patch(d.T.Context(), sc, client.RawPatch("application/merge-patch+json", fmt.Appendf(nil, `{"spec":{"uscid":%q}}`, uscid))))
		tab.Wait(".heading code", uscid)
		browser.Eval[float64](tab, painted)
		times = append(times, Milliseconds(time.Since(began)))
	}
	return Percentile(times, 50)
}
