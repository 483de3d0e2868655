package tracestore

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/usc-scheduler/usc/internal/tracing"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func span(namespace, name, object string, second int) tracing.Span {
	start := epoch.Add(time.Duration(second) * time.Second)
	return tracing.Span{
		ID: tracing.Derive(namespace, name, object).SpanID(), ParentID: "ffffffffffffffff", Name: name, Object: object,
		Namespace: namespace, Context: "pay", USCID: "ID-" + namespace, Start: start, End: start.Add(time.Second),
	}
}

func root(namespace, name, object string) tracing.Span {
	s := span(namespace, name, object, 0)
	s.ParentID = ""
	return s
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func ids(summaries []tracing.Summary) string {
	var found []string
	for _, summary := range summaries {
		found = append(found, summary.ID)
	}
	return strings.Join(found, " ")
}

func TestASpanIsKeptOnceAndOnlyAChangeIsAnnounced(t *testing.T) {
	store, s := New(Limits{}), root("a", "scale", "Deployment/pay")
	announced := func(add tracing.Span) [2]bool {
		changed := store.Changed()
		isNew := store.Add("t", add)
		select {
		case <-changed:
			return [2]bool{isNew, true}
		default:
			return [2]bool{isNew, false}
		}
	}
	expect(t, "first", announced(s), [2]bool{true, true})
	expect(t, "again", announced(s), [2]bool{false, false})
	s.Refusal = "no"
	expect(t, "replaced", announced(s), [2]bool{false, true})
	trace, _ := store.Get("t")
	expect(t, "spans", trace.Spans, []tracing.Span{s})
}

func TestALargeScaleOutIsFoldedAlikeInAnyOrder(t *testing.T) {
	spans := []tracing.Span{root("a", "scale", "Deployment/pay")}
	for i := range 2000 {
		for _, name := range []string{"admit", "schedule", "ready"} {
			spans = append(spans, span("a", name, fmt.Sprintf("Pod/%04d", i), i))
		}
	}
	refused := span("a", "wait", "Pod/1999", 5)
	refused.Name, refused.Refusal = "schedule", "no room"
	spans = append(spans, refused)

	var traces []tracing.Trace
	for seed := range uint64(2) {
		store, twice := New(Limits{}), slices.Concat(spans, spans)
		rand.New(rand.NewPCG(seed, 1)).Shuffle(len(twice), func(i, j int) { twice[i], twice[j] = twice[j], twice[i] })
		for _, s := range twice {
			store.Add("t", s)
		}
		trace, _ := store.Get("t")
		traces = append(traces, trace)
		expect(t, "summary", store.Recent(Query{}), []tracing.Summary{{
			ID: "t", Name: "scale Deployment/pay", Namespace: "a", Context: "pay", USCID: "ID-a",
			Start: epoch, End: epoch.Add(2000 * time.Second), Spans: 6002, Refusals: 1,
		}})
	}
	expect(t, "the other order", traces[1], traces[0])
	perObject := map[string]int{}
	for _, s := range traces[0].Spans[1:] {
		perObject[s.Object]++
		expect(t, "parent", s.ParentID, spans[0].ID)
	}
	expect(t, "objects, the last pod shown, folds, refusals and dropped",
		[]int{len(perObject), perObject["Pod/0019"], perObject["1980 more"], perObject["Pod/1999"], traces[0].Dropped}, []int{22, 3, 3, 1, 5940})
}

func TestSearchAndVisibility(t *testing.T) {
	store := New(Limits{})
	drain := root("", "drain", "UnitMap/shop")
	drain.Context, drain.USCID = "", ""
	store.Add("ab1", drain)
	store.Add("ab1", span("a", "route", "Service/pay", 1))
	store.Add("ab1", span("b", "route", "Service/secret", 9))
	store.Add("ac2", span("b", "scale", "Deployment/pay", 3))
	onlyA := func(namespace string) bool { return namespace == "a" }
	for _, c := range []struct {
		query Query
		want  string
	}{
		{Query{}, "ab1 ac2"}, {Query{Limit: 1}, "ab1"}, {Query{ID: "AC"}, "ac2"}, {Query{Text: " ab"}, "ab1"}, {Query{Text: "id-A"}, "ab1"},
		{Query{Text: "b/pay"}, "ab1 ac2"}, {Query{Namespace: "a", Context: "pay"}, "ab1"}, {Query{Context: "other"}, ""},
		{Query{USCID: "ID-b"}, "ab1 ac2"}, {Query{USCID: "ID-b", Visible: onlyA}, ""},
	} {
		expect(t, fmt.Sprintf("%+v", c.query), ids(store.Recent(c.query)), c.want)
	}

	own := span("a", "route", "Service/pay", 1)
	own.ParentID = ""
	trace, _ := store.GetVisible("ab1", onlyA)
	expect(t, "a's spans", trace.Spans, []tracing.Span{own})
	expect(t, "a's list", store.Recent(Query{Visible: onlyA}), []tracing.Summary{{
		ID: "ab1", Name: "route Service/pay", Namespace: "a", Context: "pay", USCID: "ID-a", Start: own.Start, End: own.End, Spans: 1,
	}})
	_, found := store.GetVisible("ac2", onlyA)
	expect(t, "b's trace is found", found, false)
}

func TestANamespaceCannotTakeOverADrainsTrace(t *testing.T) {
	store, drain, usurper := New(Limits{}), root("", "drain", "UnitMap/shop"), root("a", "admit", "Pod/early")
	usurper.Start = epoch.Add(-time.Hour)
	for _, s := range []tracing.Span{drain, usurper, span("b", "route", "Service/pay", 1)} {
		store.Add("t", s)
	}
	trace, _ := store.Get("t")
	expect(t, "name, and the route's parent", []string{store.Recent(Query{})[0].Name, trace.Spans[2].ParentID}, []string{"drain UnitMap/shop", drain.ID})
}

func TestANoisyNamespaceEvictsOnlyItsOwnTraces(t *testing.T) {
	for _, limits := range []Limits{{Traces: 10}, {Bytes: 20_000}} {
		store := New(limits)
		store.Add("quiet", span("a", "scale", "Deployment/pay", 0))
		for i := range 1000 {
			store.Add(fmt.Sprint(i), span("noisy", "scale", "Deployment/pay", i))
		}
		kept := ids(store.Recent(Query{}))
		if !strings.HasPrefix(kept, "999 998 ") || !strings.HasSuffix(kept, " quiet") || len(kept) > 60 {
			t.Errorf("with %+v, kept %s", limits, kept)
		}
	}
}

func TestTheOldestTracesGoWhateverTheOrderOfARebuild(t *testing.T) {
	store := New(Limits{Traces: 3})
	for _, i := range []int{4, 9, 1, 7, 8, 2, 3} {
		store.Add(fmt.Sprint(i), span("a", "scale", "Deployment/pay", i))
	}
	expect(t, "kept", ids(store.Recent(Query{})), "9 8 7")
}

func TestOneTraceKeepsNoMoreSpansThanItsLimit(t *testing.T) {
	store := New(Limits{Spans: 5})
	for i := range 50 {
		store.Add("t", span("a", "route", fmt.Sprint("Service/", i), i))
	}
	trace, _ := store.Get("t")
	expect(t, "spans with the fold, and dropped", []int{len(trace.Spans), trace.Dropped}, []int{6, 45})
}

func TestTheHeapStaysWithinTheLimitOfBytes(t *testing.T) {
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	const limit = 4 << 20
	for _, pods := range []int{1, 10, 2000} {
		before, store := heap(), New(Limits{Bytes: limit})
		for i := range 20_000 {
			s := span(fmt.Sprint(i/pods%7), "schedule", fmt.Sprint("Pod/pay-", i), i)
			s.Attributes = map[string]string{"node": fmt.Sprint("node-", i), "constraints": strings.Repeat("x", 100)}
			store.Add(tracing.Derive(fmt.Sprint(i/pods)).ID(), s)
		}
		if used := heap() - before; used > limit {
			t.Errorf("traces of %d pods take %d bytes, over %d", pods, used, limit)
		}
		runtime.KeepAlive(store)
	}
}

func TestANewLargeTraceOutlastsOldOnesAmongManyNamespaces(t *testing.T) {
	store, at := New(Limits{Bytes: 1 << 20}), time.Unix(1000, 0)
	add := func(trace, namespace string, spans int) {
		for i := range spans {
			at = at.Add(time.Second)
			store.Add(trace, tracing.Span{ID: fmt.Sprint(i), Name: "step", Namespace: namespace, Start: at, End: at})
		}
	}
	for i := range 1000 {
		add(fmt.Sprint("old-", i), fmt.Sprint("team-", i), 1)
	}
	add("new", "shop", 100)
	if _, kept := store.Span("new", "shop", "0"); !kept {
		t.Error("the newest trace lost its first span")
	}
	if _, kept := store.Span("old-0", "team-0", "0"); kept {
		t.Error("the oldest trace was kept")
	}
}
