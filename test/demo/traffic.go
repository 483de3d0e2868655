package demo

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	corev1 "k8s.io/api/core/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox/load"
)

const (
	firstPods, scaledPods = 4, 8
	// With this many calls, chance moves the smallest pod's share by about 4% of itself.
	shareCalls     = 6000
	shareTolerance = 0.15
)

// eligible holds the score and unit of each node that meets the constraints.
var eligible = map[string]struct {
	score int
	unit  string
}{"shanghai-large": {200, "east"}, "shanghai-small": {100, "east"}, "beijing-small": {100, "north"}}

// addNodes goes first, as a new node is tainted for a moment, and the pods would crowd onto the others.
func (s *story) addNodes() {
	s.Kubectl("apply", "-f", Samples+"/1-nodes.yaml")
	s.Eventually("every node takes pods", func() error {
		return harness.Equal(s.Kubectl("get", "nodes", "--selector=sample=payment", "--output=jsonpath={.items[*].spec.taints}"), "")
	})
}

func (s *story) place() {
	s.addNodes()
	s.kubectl("apply", "-f", Samples)
	s.WaitRolledOut(Service)
	s.client = s.Connect(Service)
	s.traffic = s.client.Start(s.T.Context(), load.Spec{Rate: calmRate})
	s.Kubectl("wait", "schedulingcontext/"+Service, "--for=condition=Ready", "--timeout="+harness.Timeout.String())
	s.say("%s", s.kubectl("get", "usc"))
	// Only the live calls are shown, as a burst would wake the autoscaler.
	table, _ := compareShares(s.waitForPods(firstPods), s.NextCalls(s.traffic, settledCalls))
	s.say("%s", table)
	s.say("No pod is on beijing-staging (env) or guangzhou-large (region).")
}

func (s *story) routeUsers() {
	for _, user := range []struct{ id, unit string }{{"880042", "east"}, {"880077", "north"}} {
		var calls load.Calls
		s.Eventually("user "+user.id+" is served in "+user.unit, func() error {
			calls = s.burst(20, load.Spec{Headers: func(int) map[string]string { return map[string]string{"x-user-id": user.id} }})
			return harness.Equal(len(calls.Where(func(c load.Call) bool { return eligible[c.Node].unit == user.unit })), len(calls))
		})
		s.say("x-user-id %s: all %d calls were answered in unit %s, by %d pods", user.id, len(calls), user.unit, len(calls.ByPod()))
	}
}

func (s *story) scaleOut() {
	old := s.Pods(selector)
	s.Must(harness.Equal(len(old), firstPods))
	s.traffic.SetRate(busyRate)
	s.say("The client goes from %d to %d calls a second.", calmRate, busyRate)
	pods := s.waitForPods(scaledPods)
	s.say("%s", s.kubectl("get", "events", "--field-selector=reason=SuccessfulRescale", "-o=custom-columns=AUTOSCALER:.message"))
	s.Eventually("every pod answers", func() error { return harness.Equal(len(s.NextCalls(s.traffic, 100).ByPod()), scaledPods) })
	s.Eventually("each pod's share follows its capacity", func() error {
		table, fair := compareShares(pods, s.burst(shareCalls, load.Spec{}))
		if !fair {
			return errors.New("\n" + table)
		}
		s.say("%s", table)
		return nil
	})
	added := slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		return slices.ContainsFunc(old, func(other corev1.Pod) bool { return other.UID == pod.UID })
	})
	s.showTrace(&added[0])
}

func (s *story) waitForPods(n int) []corev1.Pod {
	var pods []corev1.Pod
	s.Eventually(fmt.Sprintf("%d pods are ready and registered", n), func() error {
		pods = s.ReadyPods(selector)
		return errors.Join(harness.Equal(len(pods), n), registered(pods))
	})
	return pods
}

func registered(pods []corev1.Pod) error {
	scores, units := map[int]bool{}, map[string]bool{}
	for _, pod := range pods {
		want, found := eligible[pod.Spec.NodeName]
		if !found {
			return fmt.Errorf("pod %s is on %s, against the constraints", pod.Name, pod.Spec.NodeName)
		}
		if err := errors.Join(
			harness.Equal(pod.Labels[v1alpha1.LabelCapacityScore], strconv.Itoa(want.score)),
			harness.Equal(pod.Labels[v1alpha1.LabelUnit], want.unit),
			harness.Equal(pod.Annotations[v1alpha1.AnnotationNodeID], pod.Spec.NodeName),
		); err != nil {
			return fmt.Errorf("pod %s: %w", pod.Name, err)
		}
		scores[want.score], units[want.unit] = true, true
	}
	if len(scores) < 2 || len(units) < 2 {
		return fmt.Errorf("the pods cover only the scores %v and the units %v", scores, units)
	}
	return nil
}

// compareShares tabulates each pod's share of calls beside its share of capacity, and reports whether they agree.
func compareShares(pods []corev1.Pod, calls load.Calls) (string, bool) {
	slices.SortFunc(pods, func(a, b corev1.Pod) int { return strings.Compare(a.Spec.NodeName, b.Spec.NodeName) })
	total := 0
	for _, pod := range pods {
		total += eligible[pod.Spec.NodeName].score
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "POD\tNODE-ID\tUNIT\tSCORE\tOF CAPACITY\tOF %d CALLS\n", len(calls))
	counts, fair := calls.ByPod(), true
	for _, pod := range pods {
		node := eligible[pod.Spec.NodeName]
		due, seen := percent(node.score, total), percent(counts[pod.Name], len(calls))
		fair = fair && math.Abs(seen-due) <= shareTolerance*due
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%.1f%%\t%.1f%%\n", pod.Name, pod.Spec.NodeName, node.unit, node.score, due, seen)
	}
	_ = table.Flush() // A Builder doesn't fail.
	return text.String(), fair
}
