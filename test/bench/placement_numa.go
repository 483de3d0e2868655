package main

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
	"github.com/usc-scheduler/usc/test/sandbox/machine"
)

func init() { placementParts["numa"] = benchPlacementNUMA }

const (
	numaNodes  = 100
	numaPlaced = 10_000
	// A burst is more than the nodes have room for, so every one ends on full zones.
	numaBurst = 400
	// numaQuiet is how long the scheduler must have bound nothing for a burst to be over.
	numaQuiet = 1500 * time.Millisecond
)

// numaRun sends bursts of random pods to random machines.
type numaRun struct {
	*race
	*kubelets
	env    *harness.Env
	random *rand.Rand
	sent   int
}

func benchPlacementNUMA(b *B) []Figure {
	s := b.Sandbox(sandbox.Options{Bare: true, Set: []string{"controller.replicas=1", "scheduler.replicas=1", "scheduler.qps=5000"}})
	defer s.Close()
	s.Component(sandbox.KubeScheduler).Stop()
	r := &numaRun{race: &race{Runner: b.Runner, Sandbox: s}, env: &harness.Env{Sandbox: s, T: b, Namespace: metav1.NamespaceDefault}, random: rand.New(rand.NewPCG(1, 1))}
	r.setUp()

	var judged, pending, wronged, missed int
	for round := 1; r.counts().placed < numaPlaced; round++ {
		if round == 6 {
			s.Component(sandbox.Scheduler).Stop()
			r.Must(s.Component(sandbox.Scheduler).Start())
		}
		r.burst(map[string]string{v1alpha1.LabelContext: "aligned"})
		// After every third burst the reports stay as they are, for the whole of the next one too.
		if round%3 != 2 {
			r.publish()
			r.settle()
			left, alone, together := r.judgePending()
			judged, pending, wronged, missed = judged+numaBurst, pending+left, wronged+alone, missed+together
		}
		r.deletePending()
		b.Logf("burst %d: %d placed, %d refused by a kubelet, %d of %d pending pods admissible", round, r.counts().placed, r.counts().refused, wronged, pending)
	}
	counts := r.counts()
	return []Figure{
		{Key: "numa_false_accepts", Value: float64(counts.refused), Target: AtMost(0)},
		{Key: "numa_false_rejects_pct", Value: 100 * float64(wronged) / float64(judged), Target: AtMost(1)},
		{Key: "numa_missed_pct", Value: 100 * float64(missed) / float64(judged)},
		{Key: "numa_placed", Value: float64(counts.placed)},
		{Key: "numa_pending_pct", Value: 100 * float64(pending) / float64(judged)},
		{Key: "numa_stock_refused_pct", Value: r.stockRefusals()},
	}
}

func (r *numaRun) setUp() {
	machines := map[string]*machine.Machine{}
	for i := range numaNodes {
		m, err := machine.New(machine.RandomSpec(r.random))
		r.Must(err)
		node := harness.NewNode(fmt.Sprint("numa-", i))
		node.Status.Capacity, node.Status.Allocatable = m.Capacity(), m.Capacity()
		r.Must(r.Client.Create(r.Context(), node))
		machines[node.Name] = m
	}
	r.env.Apply(`
{apiVersion: usc.io/v1alpha1, kind: ComputeProfile, metadata: {name: aligned}, spec: {numa: Required}}
---
{apiVersion: usc.io/v1alpha1, kind: SchedulingContext, metadata: {name: aligned}, spec: {computeProfile: aligned}}`)
	r.kubelets = startKubelets(r.Runner, r.Clientset, machines)
	r.publish()
}

func (r *numaRun) publish() {
	reports := r.reports()
	r.inParallel(len(reports), func(i int) error { return machine.Publish(r.Context(), r.Clientset, reports[i]) })
}

// burst creates pods while half of the running ones terminate, and waits for the outcome.
func (r *numaRun) burst(labels map[string]string) {
	pods := r.Clientset.CoreV1().Pods(metav1.NamespaceDefault)
	var writes []func() error
	for _, pod := range r.list(isBound) {
		if r.random.IntN(2) == 0 {
			writes = append(writes, func() error { return pods.Delete(r.Context(), pod.Name, metav1.DeleteOptions{}) })
		}
	}
	for range numaBurst {
		r.sent++
		pod := machine.RandomPod(r.random, fmt.Sprint("pod-", r.sent))
		pod.UID, pod.Labels = "", labels
		writes = append(writes, func() error {
			_, err := pods.Create(r.Context(), pod, metav1.CreateOptions{})
			return err
		})
	}
	r.random.Shuffle(len(writes), func(i, j int) { writes[i], writes[j] = writes[j], writes[i] })
	r.inParallel(len(writes), func(i int) error { return writes[i]() })
	r.settle()
}

func isBound(pod *corev1.Pod) bool   { return pod.Spec.NodeName != "" }
func isPending(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" }

// settle waits until every pod runs or is unschedulable, and nothing has moved for a while.
func (r *numaRun) settle() {
	began := time.Now()
	r.env.Eventually("the burst is over", func() error {
		busy := r.list(func(pod *corev1.Pod) bool {
			return pod.DeletionTimestamp != nil || pod.Status.StartTime == nil &&
				!slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable })
		})
		if len(busy) > 0 || time.Since(began) < numaQuiet || time.Since(r.counts().lastEvent) < numaQuiet {
			return fmt.Errorf("%d pods are on their way", len(busy))
		}
		return nil
	})
}

// judgePending counts the pending pods that some kubelet would admit: each on its own, and one after another.
func (r *numaRun) judgePending() (pending, alone, together int) {
	pods, nodes := r.list(isPending), slices.Sorted(maps.Keys(r.machines))
	admissible := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		return !slices.ContainsFunc(nodes, func(node string) bool { return r.admitsInTurn(node, []*corev1.Pod{pod}) != nil })
	})
	alone = len(admissible)
	for _, node := range nodes {
		admitted := r.admitsInTurn(node, admissible)
		admissible = slices.DeleteFunc(admissible, func(pod *corev1.Pod) bool { return slices.Contains(admitted, pod) })
	}
	return len(pods), alone, alone - len(admissible)
}

func (r *numaRun) deletePending() {
	pods := r.list(isPending)
	r.inParallel(len(pods), func(i int) error { return r.remove(pods[i].Name, pods[i].UID) })
	r.env.Eventually("they are gone", func() error { return harness.Equal(len(r.list(isPending)), 0) })
}

// stockRefusals returns the share of one burst's bindings by kube-scheduler that the kubelets refuse.
func (r *numaRun) stockRefusals() float64 {
	before := r.counts()
	r.Must(r.Component(sandbox.KubeScheduler).Start())
	r.burst(nil)
	after := r.counts()
	return 100 * float64(after.refused-before.refused) / float64(after.placed-before.placed)
}
