package main

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/dashboard"
	"github.com/usc-scheduler/usc/internal/dashboard/access"
	"github.com/usc-scheduler/usc/internal/tracing"
	"github.com/usc-scheduler/usc/test/browser"
	"github.com/usc-scheduler/usc/test/harness"
)

const pageLoads = 3

type dashboardBench struct {
	*fleet
	chromium *browser.Browser
}

// pages times each page in Chromium with an empty cache, through the local proxy and the API server.
func (f *fleet) pages() (figures []Figure) {
	d, context := dashboardBench{fleet: f, chromium: browser.Start(f.T)}, f.app
	admin, err := access.NewClient(d.Config)
	d.Must(err)
	d.Eventually("the dashboard has it all", func() error {
		page, pageErr := access.Get[dashboard.Context](d.T.Context(), admin, "context", url.Values{"namespace": {d.Namespace}, "name": {context}})
		overview, err := access.Get[dashboard.Overview](d.T.Context(), admin, "overview", nil)
		return errors.Join(pageErr, err, harness.Equal([2]int{overview.Contexts, page.Placement.Ready}, [2]int{f.contexts, f.pods}))
	})
	trace := tracing.Of(&d.Pods(v1alpha1.LabelContext + "=" + context)[0]).ID()
	for _, p := range []struct{ name, address, drawn string }{
		{"floor", "icon.svg", "svg rect"},
		{"overview", "", ".contexts td"},
		{"overview_one_namespace", "", ".contexts td"},
		{"context", "#/context/" + d.Namespace + "/" + context + "?nodes=all", "a.pod"},
		{"units", "#/units", ".ticks i"},
		{"pools", "#/pools/general", ".machines .node"},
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
				tab.Screenshot(filepath.Join(dir, fmt.Sprint(f.contexts, "-", p.name, ".png")), false)
			}
			tab.Close()
		}
		figures = append(figures, Figure{Key: "page_" + p.name + "_ms", Value: Percentile(times, 50), Target: AtMost(1000)})
	}
	figures[0].Target = nil
	return append(figures, Figure{Key: "page_update_ms", Value: d.update(context), Target: AtMost(1000)})
}

// painted is a promise that waits until the frame after the next one begins.
const painted = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"

// address starts a new proxy for a new user, so that none of their rights is remembered.
func (d dashboardBench) address(limited bool) string {
	config := rest.CopyConfig(d.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: "user-" + rand.String(8), Groups: []string{"system:masters"}}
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
func (d dashboardBench) update(context string) float64 {
	tab := d.chromium.NewPage()
	defer tab.Close()
	tab.Open(d.address(false) + "#/context/" + d.Namespace + "/" + context + "?nodes=all")
	tab.Wait("h1", context)
	var times []float64
	for range pageLoads {
		time.Sleep(500 * time.Millisecond)
		uscid, began := "edit-"+rand.String(8), time.Now()
		sc := &v1alpha1.SchedulingContext{ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: context}}
		d.Must(d.Client.Patch(d.T.Context(), sc, client.RawPatch("application/merge-patch+json", fmt.Appendf(nil, `{"spec":{"uscid":%q}}`, uscid))))
		tab.Wait(".heading code", uscid)
		browser.Eval[float64](tab, painted)
		times = append(times, Milliseconds(time.Since(began)))
	}
	return Percentile(times, 50)
}
