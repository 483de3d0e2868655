package site

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/usc-scheduler/usc/internal/edge/cache"
	"github.com/usc-scheduler/usc/internal/edge/link"
	"github.com/usc-scheduler/usc/internal/edge/wire"
)

// offline is a site without a link, whose clock the test advances. It has the context shop/pay.
type offline struct {
	*Site
	t    testing.TB
	time time.Time
}

var nodes = &corev1.NodeList{Items: []corev1.Node{
	{ObjectMeta: metav1.ObjectMeta{Name: "plain", Labels: map[string]string{corev1.LabelTopologyRegion: "beijing"}}, Spec: corev1.NodeSpec{ProviderID: "kept"}},
	{ObjectMeta: metav1.ObjectMeta{Name: "fast", Labels: map[string]string{corev1.LabelTopologyRegion: "beijing", "disk": "ssd"}}},
	{ObjectMeta: metav1.ObjectMeta{Name: "drained", Labels: map[string]string{corev1.LabelTopologyRegion: "shanghai"}}},
}}

func newOffline(t testing.TB) *offline {
	o := &offline{t: t, time: time.Unix(1e9, 0)}
	o.Site = &Site{Name: "road", Link: func() link.Status { return link.Status{} }, Now: func() time.Time { return o.time }, Log: slog.New(slog.DiscardHandler)}
	var err error
	o.Cache, err = cache.Open(filepath.Join(t.TempDir(), "cache.db"), o.Now, o.Log)
	o.must(err)
	t.Cleanup(func() { _ = o.Cache.Close() })
	o.allow("v2")
	return o
}

func (o *offline) must(err error) {
	o.t.Helper()
	if err != nil {
		o.t.Fatal(err)
	}
}

func (o *offline) allow(version string) {
	encoded, _ := proto.Marshal(&wire.Context{
		Namespace: "shop", Name: "pay", Generation: 4,
		Constraints: []*wire.Constraint{
			{Key: "biz-version", Operator: "Equal", Values: []string{version}}, {Key: "disk", Operator: "Exists", Preference: 3},
		},
		UnitMap: &wire.UnitMap{KeyFormat: "Decimal", Fence: &wire.Fence{Buckets: []string{"00-09"}}, Units: []*wire.Unit{
			{Name: "east", Region: "shanghai", Drained: true}, {Name: "north", Region: "beijing", Buckets: []string{"00-99"}},
		}},
	})
	o.must(o.Cache.Apply(&wire.Update{Put: [][]byte{encoded}, Current: true}))
}

// knowNodes gives the site an API server that lists some nodes.
func (o *offline) knowNodes(nodes *corev1.NodeList) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { answer(w, http.StatusOK, nodes) }))
	o.t.Cleanup(server.Close)
	dir := o.t.TempDir()
	o.must(os.WriteFile(filepath.Join(dir, "ca.crt"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	o.must(os.WriteFile(filepath.Join(dir, "token"), nil, 0o600))
	var err error
	o.Nodes, err = NewNodeSource(server.URL, dir)
	o.must(err)
}

func (o *offline) ask(method, path, body string) (int, string) {
	response := httptest.NewRecorder()
	o.Handler().ServeHTTP(response, httptest.NewRequest(method, path, strings.NewReader(body)))
	return response.Code, strings.TrimSpace(response.Body.String())
}

func extender[Result any, Args any](o *offline, verb string, args Args) (result Result) {
	o.t.Helper()
	body, _ := json.Marshal(args)
	code, text := o.ask(http.MethodPost, "/extender/"+verb, string(body))
	if code != http.StatusOK {
		o.t.Fatal(code, text)
	}
	o.must(json.Unmarshal([]byte(text), &result))
	return result
}

func (o *offline) filter(pod *corev1.Pod) extenderv1.ExtenderFilterResult {
	return extender[extenderv1.ExtenderFilterResult](o, "filter", extenderv1.ExtenderArgs{Pod: pod, Nodes: nodes})
}

func pod(context, version string, owner types.UID) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "p", Namespace: "shop", UID: "1", Labels: map[string]string{"version": version}}}
	if context != "" {
		pod.Labels["usc.io/context"] = context
	}
	if owner != "" {
		pod.OwnerReferences = []metav1.OwnerReference{{UID: owner, Controller: new(true)}}
	}
	return pod
}

func TestAnswersSayHowOldTheirRulesAre(t *testing.T) {
	o := newOffline(t)
	for _, c := range []struct {
		later time.Duration
		age   string
	}{{30 * time.Minute, "1800"}, {30 * 24 * time.Hour, "2593800"}, {-365 * 24 * time.Hour, "null"}} {
		o.time = o.time.Add(c.later)
		want := fmt.Sprintf(`{"unit":"north","region":"beijing","fenced":true,"rules":{"generation":4,"ageSeconds":%s,"online":false}}`, c.age)
		if _, got := o.ask(http.MethodGet, "/v1/contexts/shop/pay/unit?key=1207", ""); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestFilterHandsBackTheAllowedNodesWhole(t *testing.T) {
	o := newOffline(t)
	o.time = o.time.Add(30 * time.Minute)
	result := o.filter(pod("pay", "v2", ""))
	if diff := cmp.Diff(nodes.Items[:2], result.Nodes.Items); diff != "" {
		t.Error(diff)
	}
	if why := result.FailedAndUnresolvableNodes["drained"]; !strings.HasPrefix(why, "node(s) were in the drained unit east; the site is offline, and its rules are 30 min old (trace-id ") {
		t.Errorf("the reason is %q", why)
	}
	if result := o.filter(pod("", "", "")); len(result.Nodes.Items) != len(nodes.Items) {
		t.Errorf("a pod without a context got %+v", result)
	}
}

func TestAPodOfAnUnknownContextWaitsAndItsRetriesAreOneDecision(t *testing.T) {
	o := newOffline(t)
	for range 3 {
		o.time = o.time.Add(time.Second)
		if result := o.filter(pod("cart", "v2", "")); !strings.Contains(result.Error, `"shop/cart" isn't known at site "road"`) {
			t.Fatalf("got %+v", result)
		}
	}
	if kept, _ := o.Cache.Decisions(o.Cache.LastDecision(), 10); len(kept) != 1 || kept[0].Refusal == "" {
		t.Errorf("the decisions are %v", kept)
	}
}

func TestAnAdmittedRevisionHealsAfterTheRulesMoveOn(t *testing.T) {
	o := newOffline(t)
	o.filter(pod("pay", "v2", "live"))
	o.filter(pod("pay", "v1", "refused"))
	o.allow("v3")
	if result := o.filter(pod("pay", "v2", "live")); result.Error != "" {
		t.Error(result.Error)
	}
	for _, other := range []*corev1.Pod{pod("pay", "v2", "new"), pod("pay", "v2", ""), pod("pay", "v1", "live"), pod("pay", "v1", "refused")} {
		if result := o.filter(other); !strings.Contains(result.Error, "doesn't admit this revision") {
			t.Errorf("%v got %+v", other.ObjectMeta, result)
		}
	}
}

func TestNamedNodesAreFilteredRankedAndPreemptedByTheirLabels(t *testing.T) {
	o := newOffline(t)
	args := extenderv1.ExtenderArgs{Pod: pod("pay", "v2", ""), NodeNames: &[]string{"plain", "fast", "drained", "deleted"}}
	if result := extender[extenderv1.ExtenderFilterResult](o, "filter", args); !strings.Contains(result.Error, "--kube-api") {
		t.Errorf("without labels, got %+v", result)
	}
	o.knowNodes(nodes)
	if diff := cmp.Diff(&[]string{"plain", "fast"}, extender[extenderv1.ExtenderFilterResult](o, "filter", args).NodeNames); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(extenderv1.HostPriorityList{{Host: "plain"}, {Host: "fast", Score: 10}}, extender[extenderv1.HostPriorityList](o, "prioritize", args)); diff != "" {
		t.Error(diff)
	}
	victims := &extenderv1.MetaVictims{Pods: []*extenderv1.MetaPod{{UID: "9"}}, NumPDBViolations: 1}
	result := extender[extenderv1.ExtenderPreemptionResult](o, "preempt", extenderv1.ExtenderPreemptionArgs{
		Pod: args.Pod, NodeNameToMetaVictims: map[string]*extenderv1.MetaVictims{"plain": victims, "drained": victims},
	})
	if diff := cmp.Diff(map[string]*extenderv1.MetaVictims{"plain": victims}, result.NodeNameToMetaVictims); diff != "" {
		t.Error(diff)
	}
}

func TestAPodFindsItsAPIServerAtAnAddressOfEitherFamily(t *testing.T) {
	o := newOffline(t)
	o.knowNodes(nodes)
	credentials := filepath.Dir(o.Nodes.tokenFile)
	t.Setenv("KUBERNETES_SERVICE_PORT", "443")
	for host, want := range map[string]string{"192.0.2.1": "https://192.0.2.1:443/api/", "2001:db8::1": "https://[2001:db8::1]:443/api/"} {
		t.Setenv("KUBERNETES_SERVICE_HOST", host)
		if source, err := NewNodeSource(InCluster, credentials); err != nil || !strings.HasPrefix(source.url, want) {
			t.Errorf("%s gives %+v, %v", host, source, err)
		}
	}
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for server, want := range map[string]string{InCluster: "only in a pod", "https://2001:db8::1:443": "in brackets", "192.0.2.1:443": "https://HOST:PORT"} {
		if _, err := NewNodeSource(server, credentials); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", server, err)
		}
	}
}

func TestTheLocalAPIAnswersOrSaysWhatIsWrong(t *testing.T) {
	const pay = "/v1/contexts/shop/pay"
	o := newOffline(t)
	for _, c := range []struct {
		method, path, body string
		code               int
		want               string
	}{
		{"POST", pay + "/nodes", `{"pod": {"labels": {"version": "v2"}}, "nodes": [{"name": "a"}]}`, 200, `"allowed":[],"refused":{"a":"node(s) were in no unit`},
		{"POST", pay + "/nodes", `{"nodes": []}`, 200, `"wait":"SchedulingContext \"shop/pay\" doesn't admit this revision: biz-version is not set`},
		{"POST", pay + "/nodes", `{"node": []}`, 400, `unknown field \"node\"`},
		{"POST", pay + "/nodes", `{"nodes": [{"name": "a"}, {"name": "a"}]}`, 400, "nodes[1].name"},
		{"POST", pay + "/nodes", `{"pod": {"name": "` + strings.Repeat("x", 300) + `"}}`, 400, "the pod's name"},
		{"POST", "/extender/filter", strings.Repeat(" ", maxBodyBytes+1), 413, "at most 4194304 bytes"},
		{"POST", "/extender/preempt", `{}`, 400, "nodeCacheCapable"},
		{"GET", "/v1/contexts/shop/cart/unit?key=1", "", 404, "isn't known"},
		{"GET", pay + "/unit?key=malformed", "", 200, `"unit":""`},
		{"GET", pay + "/unit?key=", "", 200, `"unit":""`},
		{"GET", pay + "/unit?user=1207", "", 400, "key: "},
		{"GET", pay + "/unit?key=a;1207", "", 400, "key: "},
		{"GET", pay + "/unit?key=1&key=2", "", 400, "key: "},
		{"GET", pay + "/history", "", 200, `"generation":4`},
		{"GET", "/v1/status", "", 200, `"contexts":1`},
		{"GET", "/metrics", "", 200, "usc_slim_decisions_total{kind=\"waiting\"} 2\n"},
		{"GET", "/metrics", "", 200, `go_sched_latencies_seconds_bucket{le="+Inf"} `},
		{"GET", "/debug/pprof/", "", 404, ""},
	} {
		if code, got := o.ask(c.method, c.path, c.body); code != c.code || !strings.Contains(got, c.want) {
			t.Errorf("%s %s: got %d %s, want %d with %s", c.method, c.path, code, got, c.code, c.want)
		}
	}
}

func FuzzAnyBodyGetsJSON(f *testing.F) {
	o := newOffline(f)
	whole, _ := json.Marshal(extenderv1.ExtenderArgs{Pod: pod("pay", "v2", "x"), Nodes: nodes})
	for _, seed := range []string{string(whole), `null`, `{"Pod": null, "Nodes": {"items": [null, 1]}}`, `{"nodes": [{"name": "a"}]}`, `{"Pod": {}, "NodeNameToMetaVictims": {"a": null}}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		for _, path := range []string{"/extender/filter", "/extender/prioritize", "/extender/preempt", "/v1/contexts/shop/pay/nodes"} {
			if code, got := o.ask(http.MethodPost, path, body); code >= 500 || !json.Valid([]byte(got)) {
				t.Errorf("%s: got %d %s", path, code, got)
			}
		}
	})
}

func TestTheSchedulerMayPreemptOnlyIfSomeNodeIsAllowed(t *testing.T) {
	o := newOffline(t)
	o.knowNodes(nodes)
	args := extenderv1.ExtenderArgs{Pod: pod("pay", "v2", ""), NodeNames: &[]string{"drained"}}
	if result := extender[extenderv1.ExtenderFilterResult](o, "filter", args); result.Error != "" || len(result.FailedAndUnresolvableNodes) != 1 {
		t.Errorf("with the allowed nodes full, got %+v", result)
	}
	encoded, _ := proto.Marshal(&wire.Context{Namespace: "shop", Name: "pay", Constraints: []*wire.Constraint{{Key: "gpu", Operator: "Exists"}}})
	o.must(o.Cache.Apply(&wire.Update{Put: [][]byte{encoded}}))
	if result := extender[extenderv1.ExtenderFilterResult](o, "filter", args); !strings.Contains(result.Error, "failed the constraint (gpu Exists)") {
		t.Errorf("with no node allowed, got %+v", result)
	}
}

func TestASiteWithTooManyNodesSaysSo(t *testing.T) {
	o := newOffline(t)
	o.knowNodes(&corev1.NodeList{Items: []corev1.Node{{ObjectMeta: metav1.ObjectMeta{Name: strings.Repeat("x", maxBodyBytes)}}}})
	args := extenderv1.ExtenderArgs{Pod: pod("pay", "v2", ""), NodeNames: &[]string{"plain"}}
	if result := extender[extenderv1.ExtenderFilterResult](o, "filter", args); !strings.Contains(result.Error, "over the limit of 4194304 bytes") {
		t.Errorf("got %+v", result)
	}
}
