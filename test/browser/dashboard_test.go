//go:build external

package browser_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/dashboard/access"
	"github.com/usc-scheduler/usc/internal/dashboard/dashboardtest"
	"github.com/usc-scheduler/usc/internal/tracing"
	"github.com/usc-scheduler/usc/test/browser"
)

// visit is the real dashboard over made-up objects, in a browser that must have no complaints at the end.
type visit struct {
	*browser.Page
	t      *testing.T
	server *httptest.Server
	down   atomic.Bool
	// expected is in the complaints that the test causes.
	expected string
}

func open(t *testing.T, f *dashboardtest.Fixture, address string) *visit {
	v := &visit{t: t}
	v.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if v.down.Load() {
			access.Refuse(w, apierrors.NewServiceUnavailable("no endpoints available").ErrStatus)
			return
		}
		f.As("ana").ServeHTTP(w, r)
	}))
	t.Cleanup(v.server.Close)
	v.Page = browser.Start(t).NewPage()
	t.Cleanup(func() {
		for _, complaint := range v.Complaints() {
			if v.expected == "" || !strings.Contains(complaint, v.expected) {
				t.Errorf("the console says: %s", complaint)
			}
		}
	})
	v.goTo(address)
	return v
}

func (v *visit) goTo(address string) { v.Open(v.server.URL + "/#/" + address) }

func (v *visit) count(selector string) int {
	return browser.Eval[int](v.Page, fmt.Sprintf("document.querySelectorAll(%q).length", selector))
}

func (v *visit) expect(selector string, want int) {
	v.t.Helper()
	if got := v.count(selector); got != want {
		v.t.Errorf("%d elements match %s, want %d", got, selector, want)
	}
}

// look fails if anything sticks out of its card or the window. With SHOTS=DIR it keeps a screenshot.
func (v *visit) look(name string) {
	v.t.Helper()
	if dir := os.Getenv("SHOTS"); dir != "" {
		v.Screenshot(filepath.Join(dir, name+".png"), true)
	}
	if outside := browser.Eval[[]string](v.Page, `[...document.querySelectorAll('.top *, main *')].filter(e => {
		const box = e.getBoundingClientRect(), frame = (e.parentElement.closest('.card') ?? document.body).getBoundingClientRect();
		return box.width > 0 && getComputedStyle(e.parentElement).textOverflow !== 'ellipsis' && (box.right > frame.right + 1 || box.left < frame.left - 1);
	}).map(e => e.outerHTML.slice(0, 120))`); len(outside) > 0 {
		v.t.Errorf("%s: these stick out: %q", name, outside)
	}
}

var everyPage = []struct{ name, address, selector, text string }{
	{"overview", "", "h1", "3 of 5 contexts need attention"},
	{"release", "context/shop/pay", ".verdict", "Pass"},
	{"rollback", "context/shop/pay?release=pay-58b4c1", ".verdict", "28.4%"},
	{"incident", "context/shop/checkout", ".tray", "3 refused by admission"},
	{"waiting", "context/ml/ranker", ".tray", "1 waiting for a node"},
	{"units", "units", ".legend", "8 fenced"},
	{"pools", "pools", ".stat", "11 of 24"},
	{"traces", "traces", "tr", "drain UnitMap/china"},
	{"trace", "trace/" + dashboardtest.ScaleOut, ".refusal", "3 fail env Equal prod"},
	{"sites", "sites?site=g2-km114", "tr", "22 min"},
	{"search", "search?q=q3-pay", "h1", "q3-pay"},
}

func TestExternalDashboardPagesFitEveryWidthInBothThemes(t *testing.T) {
	v := open(t, dashboardtest.Sample(t), "")
	for _, page := range everyPage {
		v.goTo(page.address)
		v.Wait(page.selector, page.text)
		for width, theme := range map[int]string{1440: "light", 1150: "dark", 820: "dark", 390: "light"} {
			v.Resize(width, 700)
			v.Prefer(theme)
			v.look(fmt.Sprintf("%s-%d", page.name, width))
		}
	}
}

func TestExternalDashboardDrawsTheFourLayersAndFollowsChanges(t *testing.T) {
	f := dashboardtest.Sample(t)
	v := open(t, f, "context/shop/pay")
	v.Wait(".box", "v2.4.1candidate25%4 pods")
	for selector, want := range map[string]int{
		".node": 4, "a.pod": 16, "a.pod.candidate": 4, ".ribbons path": 6, ".ticks i": 100, ".steps .Passed": 1, ".steps .Current": 1, "path.line[d^=M]": 2,
	} {
		v.expect(selector, want)
	}

	browser.Eval[bool](v.Page, `Boolean(window.kept = document.querySelector('a.pod')), kept.focus(), true`)
	f.Edit("shop", "pay", func(sc *v1alpha1.SchedulingContext) {
		for i := range sc.Status.Traffic.Shares {
			sc.Status.Traffic.Shares[i].Permille = 250
		}
	})
	v.Wait(".box", "candidate50%")
	if !browser.Eval[bool](v.Page, "document.activeElement === kept") {
		t.Error("an update took the focus away")
	}
}

func TestExternalDashboardWorksByKeyboardAlone(t *testing.T) {
	v := open(t, dashboardtest.Sample(t), "")
	v.Wait(".finding-row", "checkout")
	v.Press("j", "j", "k", "Enter")
	v.Wait(".part.values", "v2.5.0")
	v.Press("c")
	v.Until(`(await navigator.clipboard.readText()).startsWith('kubectl patch usc checkout')`)

	v.Press("/")
	v.Type("Q3-pay")
	v.Until(`document.querySelector('h1').textContent.includes('Q3-pay') && document.querySelectorAll('.contexts tbody tr').length === 1`)
	v.Press("Enter")
	v.Wait("h1", "shop / pay")
	v.Press("Escape")
	for range 30 {
		if !browser.Eval[bool](v.Page, `document.activeElement.matches('.pod')`) {
			v.Press("Tab")
		}
	}
	v.Press("ArrowRight")
	v.Until(`!tip.hidden && document.activeElement === document.querySelectorAll('a.pod')[1] && tip.textContent.startsWith('pay-')`)
	v.Press("Enter")
	v.Wait("h1", "scale Deployment/pay")
	v.Press("j", "j", "j", "Enter")
	v.Wait(".attributes", "shanghai-a1")

	v.Press("g", "u")
	v.Wait("h1", "Units")
	v.Press("?")
	v.Wait("dialog[open]", "Copy the first fix")
	v.Press("Escape", "/")
	v.Type("00-" + dashboardtest.Drain + "-00f067aa0ba902b7-01")
	v.Wait("h1", "drain UnitMap/china")
}

func TestExternalDashboardFollowsTheSystemsThemeUntilOneIsChosen(t *testing.T) {
	v := open(t, dashboardtest.Sample(t), "")
	v.Wait("h1", "attention")
	const dark = `getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 64`
	v.Until("!(" + dark + ")")
	v.Prefer("dark")
	v.Until(dark)
	v.Click("#theme", "")
	v.Until("!(" + dark + ")")
	v.Open(v.server.URL + "/?again")
	v.Until(`location.search && document.querySelector('h1') && !(` + dark + ")")
}

func TestExternalDashboardKeepsUsersTextAsText(t *testing.T) {
	hostile := `<img src=x onerror="document.title='owned'"><script>alert(1)</script>` + "\n\ndata: " + strings.Repeat("W", 200)
	f := dashboardtest.Sample(t)
	f.Edit("shop", "checkout", func(sc *v1alpha1.SchedulingContext) {
		sc.Spec.USCID = hostile
		sc.Status.Conditions[1] = metav1.Condition{Type: v1alpha1.ConditionRouted, Status: metav1.ConditionFalse, Reason: "WriteRefused", Message: hostile}
		sc.Status.Placement.Failures[0].Constraint, sc.Status.Placement.Failures[0].Values[0].Value = hostile, &hostile
	})
	f.Traces.Add(dashboardtest.Drain, tracing.Span{
		ID: "1", Namespace: "shop", Name: hostile, Object: hostile, Refusal: hostile, Layer: "x);background:url(//x", Attributes: map[string]string{hostile: hostile},
		Start: dashboardtest.Now, End: dashboardtest.Now,
	})
	v := open(t, f, "")
	for i, page := range [][2]string{
		{"", ".versus"}, {"context/shop/checkout", ".part.values"}, {"trace/" + dashboardtest.Drain + "?span=1", ".attributes"},
		{"search?q=<img src=x onerror=", "h1"}, {"context/shop/<img src=x onerror=", "[role=alert]"},
	} {
		v.goTo(page[0])
		v.Wait(page[1], "<img src=x onerror=")
		v.expect("main img, main script", 0)
		v.look(fmt.Sprint("hostile-", i))
	}
}

func TestExternalDashboardSaysWhatIsEmptyOrDenied(t *testing.T) {
	v := open(t, dashboardtest.New(t), "")
	for address, text := range map[string]string{
		"": "kubectl usc init", "units": "No UnitMaps yet", "pools": "No ComputeProfiles yet", "traces": "No traces yet", "sites": "No edge sites yet",
		"search?q=x": "Nothing matches", "context/shop/gone": "no SchedulingContext shop/gone", "trace/0af7": "No trace 0af7", "nowhere": "no such page", "context": "incomplete",
	} {
		v.goTo(address)
		v.Wait(".empty", text)
		v.look("empty-" + strings.NewReplacer("/", "-", "?", "-").Replace(address))
	}

	f := dashboardtest.Sample(t)
	v = open(t, f, "pools")
	v.Wait(".node", "gpu-0")
	f.Grant(dashboardtest.Within("shop"))
	v.Wait(".empty", "right to list computeprofiles.usc.io")
	v.goTo("context/shop/pay")
	v.Wait(".denied", "get unitmaps.usc.io/china")
	v.Wait("ul.units", "62.5%")
	v.look("limited")
	f.Grant(func(string, *authorizationv1.ResourceAttributes) bool { return false })
	v.Wait(".empty", "You may not see this")
	v.goTo("")
	v.Wait(".empty", "No context that you may see")
}

func TestExternalDashboardKeepsThePageWhileItReconnects(t *testing.T) {
	f := dashboardtest.Sample(t)
	v := open(t, f, "context/shop/checkout")
	v.expected = `"source":"network"`
	v.Wait("h1", "Failing")

	v.down.Store(true)
	v.server.CloseClientConnections()
	v.Wait(".banner", "no endpoints available")
	v.expect("a.pod", 22)
	v.look("reconnecting")
	f.Edit("shop", "checkout", func(sc *v1alpha1.SchedulingContext) {
		sc.Status.Conditions[0].Status, sc.Status.Placement = metav1.ConditionTrue, &v1alpha1.PlacementStatus{Pods: 22}
	})
	v.down.Store(false)
	v.Wait("h1", "Healthy")
	v.expect(".banner span", 0)

	v.down.Store(true)
	v.goTo("units")
	v.Wait("[role=alert]", "can't be reached")
}
