package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
)

func init() { register("scale", benchScale) }

const (
	smallCells, largeCells = 50, 500
	// bigApp is the one service of bigPods pods that the large cluster has too.
	bigApp, bigPods = "big", 2000
)

// fleet is a cluster of cells, which are copies of the first.
type fleet struct {
	*harness.Env
	audit    *auditLog
	kubelets *fleetKubelets
	// specimen is what etcd held of the first cell once it had settled.
	specimen []record

	cells, contexts int
	// app is the service that verbs and pages are about, and pods its size.
	app  string
	pods int

	metricsToken string
	// peakMB is the largest resident set of the controller's earlier lives.
	peakMB float64
}

// fleetParts run in this order at each size. PART=NAME runs one.
var fleetParts = map[string]func(*fleet) []Figure{
	"controller": func(f *fleet) []Figure { return slices.Concat(f.restart(), f.idle(), f.admission(), f.churn()) },
	"cli":        (*fleet).verbs,
	"dashboard":  (*fleet).pages,
}

func benchScale(b *B) []Figure {
	parts := []string{"controller", "dashboard", "cli"}
	if part := os.Getenv("PART"); fleetParts[part] != nil {
		parts = []string{part}
	} else if part != "" {
		b.Fatalf("PART=%s is not one of: %s", part, strings.Join(slices.Sorted(maps.Keys(fleetParts)), ", "))
	}
	f := newFleet(b)
	f.grow(smallCells)
	small := f.measure(parts)
	f.grow(largeCells)
	large := append(f.addBigApp(), f.measure(parts)...)

	for i := range small {
		if j := slices.IndexFunc(large, func(figure Figure) bool { return figure.Key == small[i].Key }); small[i].Key == cpuPerEvent {
			large = append(large, Figure{Key: "growth", Value: large[j].Value / small[i].Value, Target: AtMost(1.5)})
		}
		small[i].Key = "small_" + small[i].Key
	}
	return append(small, large...)
}

// newFleet starts a cluster of one cell.
func newFleet(b *B) *fleet {
	f := &fleet{audit: newAuditLog(b), cells: 1, contexts: len(cellApps), app: cellName(cellApps[0], 0), pods: cellPods}
	options := harness.ShortWaits("")
	options.Bare, options.Set = true, append(options.Set, "controller.replicas=1", "scheduler.replicas=1", "profiling.enabled=true")
	options.Args = map[string][]string{
		sandbox.APIServer: f.audit.flags(),
		// The first would take the unattended nodes for dead. The others would only compete for the machine.
		sandbox.ControllerManager: {"--controllers=-node-lifecycle-controller,-garbage-collector-controller,-horizontal-pod-autoscaler-controller," +
			"-endpoints-controller,-ttl-controller,-resourcequota-controller,-persistentvolume-attach-detach-controller,-taint-eviction-controller"},
	}
	// With Go's default the API server alone would take 9 GB.
	options.Env = map[string][]string{sandbox.APIServer: {"GOMEMLIMIT=7GiB"}}
	f.Env = &harness.Env{Sandbox: b.Sandbox(options), T: b, Namespace: cellName("team", 0)}
	f.Component(sandbox.KubeScheduler).Stop()
	f.Must(f.InstallMeshCRDs(b.Context()))
	f.Must(f.Component(sandbox.ControllerManager).Start())
	f.kubelets = f.startKubelets()
	f.buildSpecimen()
	f.metricsToken = f.MetricsToken()
	f.Create(harness.Deployment("plain", 0), harness.Service("plain"))
	f.Kubectl("create", "role", "reader", "--verb=get,list", "--resource=pods,schedulingcontexts.usc.io,grayreleases.usc.io")
	f.Kubectl("create", "rolebinding", "reader", "--role=reader", "--group=team")
	return f
}

func (f *fleet) measure(parts []string) (figures []Figure) {
	for _, part := range parts {
		f.T.Logf("%d contexts: %s", f.contexts, part)
		figures = append(figures, fleetParts[part](f)...)
	}
	return append(figures,
		Figure{Key: "rss_mb", Value: max(f.peakMB, f.usage(sandbox.Controller).peakMB), Target: AtMost(400)},
		Figure{Key: "scheduler_rss_mb", Value: f.usage(sandbox.Scheduler).peakMB})
}

// await is Eventually for what takes minutes on a busy machine.
func (f *fleet) await(what string, check func() error) {
	var last error
	if err := wait.PollUntilContextTimeout(f.T.Context(), 400*time.Millisecond, 15*time.Minute, true, func(context.Context) (bool, error) {
		last = check()
		return last == nil, nil
	}); err != nil {
		f.Must(fmt.Errorf("waiting until %s: %w: %w", what, err, last))
	}
}

// paced calls do count times, each on time however long the others take, and waits for them all.
func (f *fleet) paced(count int, span time.Duration, do func(int) error) {
	errs := make(chan error, count)
	for i := range count {
		time.AfterFunc(span*time.Duration(i+1)/time.Duration(count), func() { errs <- do(i) })
	}
	for range count {
		f.Must(<-errs)
	}
}
