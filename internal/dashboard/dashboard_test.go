package dashboard_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/dashboard"
	"github.com/usc-scheduler/usc/internal/dashboard/dashboardtest"
	"github.com/usc-scheduler/usc/internal/tracing"
	"github.com/usc-scheduler/usc/internal/view"
)

var everyView = []string{
	"overview", "search", "units", "pools", "sites?site=g2-km114", "traces", "traces?namespace=ml",
	"context?namespace=shop&name=pay", "context?namespace=shop&name=pay&release=pay-58b4c1", "context?namespace=ml&name=ranker",
	"trace?id=" + dashboardtest.Drain, "trace?id=" + dashboardtest.ScaleOut,
}

func get(f *dashboardtest.Fixture, path string) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	f.As("ana").ServeHTTP(answer, httptest.NewRequest(http.MethodGet, path, nil))
	return answer
}

func decode[T any](t *testing.T, f *dashboardtest.Fixture, view string) (picture T) {
	t.Helper()
	answer := get(f, "/api/"+view)
	if err := json.Unmarshal(answer.Body.Bytes(), &picture); err != nil || answer.Code != http.StatusOK {
		t.Fatalf("%s: %d %s", view, answer.Code, answer.Body)
	}
	return picture
}

func TestNoViewShowsWhatAUserMayNotRead(t *testing.T) {
	without := func(resource string) dashboardtest.Rights {
		return func(_ string, wanted *authorizationv1.ResourceAttributes) bool { return wanted.Resource != resource }
	}
	for name, c := range map[string]struct {
		rights  dashboardtest.Rights
		secrets []string
	}{
		"one namespace": {dashboardtest.Within("shop"), []string{`"ml"`, "ranker-", "embeddings", "c8.large", "00-59", "g2-km", "gpu-0"}},
		"no contexts":   {without("schedulingcontexts"), []string{"us-2024", "checkout", "pay-00", "pay-7c9f6d", "ranker-usc"}},
		"no pods":       {without("pods"), []string{"pay-00", "shanghai-a1"}},
		"no releases":   {without("grayreleases"), []string{"v2.4.1-rc1", `"curve"`, "GrayRelease/pay"}},
		"no nodes":      {without("nodes"), []string{"c8.large", "A100"}},
		"no maps":       {without("unitmaps"), []string{"00-59", "x-user-id", `"drain`}},
		"no profiles":   {without("computeprofiles"), []string{"gpu-model Exists"}},
		"no topologies": {without("noderesourcetopologies"), []string{`"number":1`}},
		"no sites":      {without("edgesites"), []string{"g2-km", `"laggingSites":2`}},
	} {
		t.Run(name, func(t *testing.T) {
			f := dashboardtest.Sample(t)
			readAll := func() (all string) {
				for _, view := range everyView {
					all += get(f, "/api/"+view).Body.String()
				}
				return all
			}
			before := readAll()
			f.Grant(c.rights)
			after := readAll()
			for _, secret := range c.secrets {
				if !strings.Contains(before, secret) || strings.Contains(after, secret) {
					t.Errorf("%s: shown with the right %t, and without it %t", secret, strings.Contains(before, secret), strings.Contains(after, secret))
				}
			}
		})
	}
}

func TestAnOfflineDecisionNamesItsSiteOnlyToThoseWhoMayListSites(t *testing.T) {
	f, id := dashboardtest.Sample(t), strings.Repeat("e", 32)
	f.Traces.Add(id, tracing.Span{
		ID: "1", Name: "decide offline", Namespace: "shop", Context: "pay", Object: "EdgeSite/g2-km114", Attributes: map[string]string{"site": "g2-km114"},
		Start: dashboardtest.Now, End: dashboardtest.Now,
	})
	for _, seesSites := range []bool{false, true} {
		f.Grant(func(_ string, wanted *authorizationv1.ResourceAttributes) bool {
			return seesSites || wanted.Namespace == "shop"
		})
		for view, times := range map[string]int{"trace?id=" + id: 2, "traces": 1, "search?q=pay": 1} {
			body := get(f, "/api/"+view).Body.String()
			if named := strings.Count(body, "g2-km114"); !strings.Contains(body, "decide offline") || seesSites && named != times || !seesSites && named > 0 {
				t.Errorf("%s, with the right %t: %s", view, seesSites, body)
			}
		}
	}
}

func TestAScaleOutShowsItsAutoscalerOnlyToThoseWhoMayListThose(t *testing.T) {
	f, id := dashboardtest.Sample(t), strings.Repeat("e", 32)
	f.Traces.Add(id, tracing.Span{
		ID: "1", Name: "autoscale", Namespace: "shop", Object: "HorizontalPodAutoscaler/by-orders", Attributes: map[string]string{"metrics": "orders 900"},
		Start: dashboardtest.Now, End: dashboardtest.Now,
	})
	for allowed, times := range map[bool]int{false: 0, true: 3} {
		f.Grant(func(_ string, wanted *authorizationv1.ResourceAttributes) bool {
			return wanted.Namespace == "shop" && (allowed || wanted.Resource != "horizontalpodautoscalers")
		})
		body := get(f, "/api/trace?id="+id).Body.String() + get(f, "/api/traces").Body.String()
		if strings.Count(body, `"autoscale`) != 2 || strings.Count(body, "orders") != times {
			t.Errorf("with the right %t: %s", allowed, body)
		}
	}
}

func TestARefusalDoesNotTellWhetherAContextExists(t *testing.T) {
	f := dashboardtest.Sample(t)
	f.Grant(dashboardtest.Within("shop"))
	for _, name := range []string{"ranker", "nothing"} {
		if answer := get(f, "/api/context?namespace=ml&name="+name); answer.Code != http.StatusForbidden {
			t.Errorf("%s: %d %s", name, answer.Code, answer.Body)
		}
	}
}

func TestRightsAreRememberedBrieflyAndForOneUser(t *testing.T) {
	f := dashboardtest.Sample(t)
	f.Grant(func(user string, _ *authorizationv1.ResourceAttributes) bool { return user == "ana" })
	get(f, "/api/units")
	asked := f.Reviews.Load()
	if get(f, "/api/units"); f.Reviews.Load() != asked {
		t.Error("the same rights were reviewed again at once")
	}
	f.Clock.Step(11 * time.Second)
	if get(f, "/api/units"); f.Reviews.Load() != 2*asked {
		t.Error("rights weren't reviewed again after 11 s")
	}
	other := httptest.NewRecorder()
	if f.As("bob").ServeHTTP(other, httptest.NewRequest(http.MethodGet, "/api/units", nil)); other.Code != http.StatusForbidden {
		t.Errorf("another user gets %d", other.Code)
	}
}

func TestPoolsAddUpGPUsZonesAndBandwidth(t *testing.T) {
	pool := decode[dashboard.Pools](t, dashboardtest.Sample(t), "pools").Pools[0]
	got := fmt.Sprint(pool.Name, pool.GPU, pool.Zones, pool.PCIe, pool.IdleNodes, pool.Nodes[1].Zones[0].PCIe, pool.Nodes[1].Zones[1].PCIe)
	if want := "gpu-inference{11 24} {3 6} {132000000000 384000000000} 1 {36000000000 64000000000} {0 64000000000}"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestSitesComeWithTheLongestLagFirst(t *testing.T) {
	var got []string
	for _, site := range decode[view.Sites](t, dashboardtest.Sample(t), "sites").Sites {
		got = append(got, site.Name)
	}
	if !slices.Equal(got, []string{"g2-km114", "g2-km087", "g15-km044", "g15-km020"}) {
		t.Errorf("got %v", got)
	}
}

func TestBadRequestsAreRefusedUnderTheContentPolicy(t *testing.T) {
	f := dashboardtest.New(t)
	for _, c := range []struct {
		handler      http.Handler
		method, path string
		want         int
	}{
		{f.As("ana"), http.MethodGet, "/", http.StatusOK},
		{f, http.MethodGet, "/", http.StatusUnauthorized},
		{f.As("ana"), http.MethodPost, "/api/overview", http.StatusMethodNotAllowed},
		{f.As("ana"), http.MethodGet, "/api/secrets", http.StatusNotFound},
		{f.As("ana"), http.MethodGet, "/api/context?name=pay", http.StatusBadRequest},
		{f.As("ana"), http.MethodGet, "/api/search?q=" + strings.Repeat("x", 2000), http.StatusBadRequest},
	} {
		answer := httptest.NewRecorder()
		c.handler.ServeHTTP(answer, httptest.NewRequest(c.method, c.path, nil))
		if answer.Code != c.want || !strings.HasPrefix(answer.Header().Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s %.30s: got %d with %v, want %d", c.method, c.path, answer.Code, answer.Header(), c.want)
		}
	}
}

// follow opens a stream, and returns a function that reads until some text or the stream's end.
func follow(t *testing.T, handler http.Handler, view string) (code int, until func(text string) bool) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+"/api/"+view, nil)
	request.Header.Set("Accept", "text/event-stream")
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = response.Body.Close() })
	lines := bufio.NewScanner(response.Body)
	return response.StatusCode, func(text string) bool {
		for lines.Scan() {
			if strings.Contains(lines.Text(), text) {
				return true
			}
		}
		if lines.Err() != nil {
			t.Fatalf("waiting for %s: %v", text, lines.Err())
		}
		return false
	}
}

func TestAStreamFollowsChangesAndRightsAndEndsWithItsTicket(t *testing.T) {
	f := dashboardtest.Sample(t)
	_, until := follow(t, f.As("ana"), "context?namespace=shop&name=pay")
	for _, step := range []struct {
		do   func()
		want string
	}{
		{func() {}, "us-2024-q3-pay-7a2f"},
		{func() { f.Edit("shop", "pay", func(sc *v1alpha1.SchedulingContext) { sc.Spec.USCID = "renamed" }) }, "renamed"},
		{func() { f.Grant(dashboardtest.Within("ml")) }, `"code":403`},
		{func() { f.Grant(dashboardtest.Within("shop")) }, "renamed"},
	} {
		if step.do(); !until(step.want) {
			t.Fatalf("the stream ended before %s", step.want)
		}
	}
	f.Clock.Step(5 * time.Minute)
	f.Edit("shop", "pay", func(sc *v1alpha1.SchedulingContext) { sc.Spec.USCID = "too late" })
	if until("too late") {
		t.Error("the stream outlived its ticket")
	}
}

func TestOneUsersOpenPagesAreBoundedAndKeepNobodyElseOut(t *testing.T) {
	f := dashboardtest.New(t)
	for i := range 17 {
		if code, _ := follow(t, f.As("ana"), "session"); (code == http.StatusTooManyRequests) != (i == 16) {
			t.Fatalf("page %d gets %d", i+1, code)
		}
	}
	if code, until := follow(t, f.As("bob"), "session"); code != http.StatusOK || !until("bob") {
		t.Errorf("another user gets %d", code)
	}
}
