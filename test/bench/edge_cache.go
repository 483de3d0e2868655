package main

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/edge/cache"
	"github.com/usc-scheduler/usc/internal/edge/link"
	"github.com/usc-scheduler/usc/internal/edge/rules"
	"github.com/usc-scheduler/usc/internal/edge/site"
	"github.com/usc-scheduler/usc/internal/edge/wire"
	"github.com/usc-scheduler/usc/internal/resolve"
	"github.com/usc-scheduler/usc/test/harness"
)

// benchEdgeCache measures what 10 contexts add to the live heap of a site that has decided by each.
// It takes the mean of many sites, as the runtime's own heap varies by a few kilobytes.
func benchEdgeCache(b *B) []Figure {
	const contexts, copies = 10, 50
	dir, err := os.MkdirTemp("", "usc-edge")
	b.Must(err)
	defer os.RemoveAll(dir)
	profile, unitMap := samplePlatform(b)
	nodes := []site.Node{{Name: "a", Labels: map[string]string{corev1.LabelTopologyRegion: "shanghai", "env": "prod"}}}
	decide := func(s *site.Site, i int) site.Placement {
		return s.Place("shop", sampleContext(i).Name, site.Pod{Labels: map[string]string{"biz-version": fmt.Sprintf("v2.%d.7", i)}}, nodes)
	}

	sites := make([]*site.Site, copies)
	for i := range sites {
		store, err := cache.Open(filepath.Join(dir, fmt.Sprint(i, ".db")), time.Now, slog.Default())
		b.Must(err)
		defer store.Close()
		sites[i] = &site.Site{Cache: store, Link: func() link.Status { return link.Status{} }, Now: time.Now, Log: slog.Default()}
		decide(sites[i], 0)
	}
	empty := liveHeap()
	for _, s := range sites {
		for i := range contexts {
			sc := sampleContext(i)
			sc.Namespace = "shop"
			encoded, err := rules.Encode(sc, profile, unitMap, nil)
			b.Must(err)
			b.Must(s.Cache.Apply(&wire.Update{Put: [][]byte{encoded}, Current: true}))
			b.Must(harness.Equal(len(decide(s, i).Allowed), 1))
		}
	}
	serving := liveHeap()

	var compiled []*resolve.Resolved
	for i := range contexts * copies {
		resolved, err := resolve.Context(sampleContext(i%contexts), profile, unitMap, nil)
		b.Must(err)
		compiled = append(compiled, resolved)
	}
	withCompiled := liveHeap()
	runtime.KeepAlive(compiled)

	const decisions = 5000
	pod, began := site.Pod{Labels: map[string]string{"biz-version": "v2.0.7"}}, time.Now()
	for range decisions {
		sites[0].Evaluate("shop", "pay-0", pod, nodes)
	}
	return []Figure{
		{Key: "rules_heap_kb", Value: (serving - empty) / copies / 1000, Target: AtMost(12)},
		{Key: "rules_if_kept_compiled_kb", Value: (withCompiled - serving) / copies / 1000},
		{Key: "compile_and_decide_us", Value: Milliseconds(time.Since(began)) * 1000 / decisions},
	}
}

func liveHeap() float64 {
	runtime.GC()
	runtime.GC() // The first only ages what is in pools.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func samplePlatform(b *B) (*v1alpha1.ComputeProfile, *v1alpha1.UnitMap) {
	content, err := os.ReadFile("config/samples/payment/2-platform.yaml")
	b.Must(err)
	documents, profile, unitMap := strings.Split(string(content), "\n---\n"), &v1alpha1.ComputeProfile{}, &v1alpha1.UnitMap{}
	b.Must(yaml.UnmarshalStrict([]byte(documents[0]), profile))
	b.Must(yaml.UnmarshalStrict([]byte(documents[1]), unitMap))
	return profile, unitMap
}
