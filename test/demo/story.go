// Package demo plays the story of a payment service through USC's four layers, under live traffic.
// It drives the real kubectl with the files in config/samples/payment, and fails if a step goes wrong.
package demo

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox/load"
)

// What the sample files define.
const (
	Samples   = "config/samples/payment"
	Namespace = "shop"
	Service   = "pay"
	// NodeSelector matches the samples' nodes.
	NodeSelector = "sample=payment"

	selector = "app=" + Service
)

// Calls a second.
const calmRate, busyRate = 40, 200

// settledCalls is how many live calls are shown at the end of a step.
const settledCalls = 200

type story struct {
	*harness.Env
	out    io.Writer
	client *load.Client
	// traffic runs from the first ready pods to the end. bursts are the calls made beside it.
	traffic *load.Run
	bursts  load.Calls
	ledger  ledger
}

// Play tells the story on out. e's namespace must be Namespace.
func Play(e *harness.Env, out io.Writer) {
	s := &story{Env: e, out: out}
	s.keepLedger()
	for i, step := range []struct {
		title string
		play  func()
	}{
		{"A payment service is placed by its constraints, over two regions with unequal nodes", s.place},
		{"Each user goes to the unit that holds their data", s.routeUsers},
		{"Load rises, the autoscaler adds pods, and they take traffic by their capacity", s.scaleOut},
		{"A good version is released and promoted", s.releaseGood},
		{"A version outside the biz-version pattern is refused", s.releaseForbidden},
		{"A version that fails 30% of its calls is rolled back with nobody's help", s.releaseBad},
		{"Before a sale, 12% of another team's pods fail a constraint, and one command says why", func() { s.sale(s.watchMetric()) }},
	} {
		fmt.Fprintf(out, "\n%d. %s\n", i+1, step.title)
		step.play()
		s.NoneLost(s.traffic.Calls())
	}
	calls := slices.Concat(s.traffic.Stop(), s.bursts)
	s.NoneLost(calls)
	fmt.Fprintf(out, "\nThe client made %d calls. The bad version failed %d of them, and %d others failed.\n",
		len(calls), len(calls.Injected()), len(calls.Lost()))
}

// say prints a line, or several, of the current step.
func (s *story) say(format string, args ...any) {
	for line := range strings.Lines(fmt.Sprintf(format, args...)) {
		fmt.Fprintln(s.out, "   "+strings.TrimRight(line, " \n"))
	}
}

// kubectl shows a command and runs it.
func (s *story) kubectl(args ...string) string {
	s.say("$ kubectl -n %s %s", s.Namespace, strings.Join(args, " "))
	return s.Kubectl(args...)
}

func (s *story) burst(n int, spec load.Spec) load.Calls {
	calls := s.client.Send(s.T.Context(), n, spec)
	s.bursts = append(s.bursts, calls...)
	return calls
}

// sayVersions prints what the client saw of calls.
func (s *story) sayVersions(lead string, calls load.Calls) {
	counts := calls.ByVersion()
	var shares []string
	for _, version := range slices.Sorted(maps.Keys(counts)) {
		shares = append(shares, fmt.Sprintf("%s %.0f%%", version, percent(counts[version], len(calls))))
	}
	s.say("%s: of %d calls the client saw %s, and %d failed", lead, len(calls), strings.Join(shares, ", "), len(calls.Failed()))
}

func percent(part, whole int) float64 { return 100 * float64(part) / float64(whole) }
