package main

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
)

const cpuPerEvent = "cpu_per_pod_event_ms"

// restart times a new process, which finds the lease free.
func (f *fleet) restart() []Figure {
	f.peakMB = max(f.peakMB, f.usage(sandbox.Controller).peakMB)
	f.Component(sandbox.Controller).Stop()
	before, _ := f.audit.count()
	began := time.Now()
	f.Must(f.Component(sandbox.Controller).Start())
	f.awaitReconciled()
	took, used := time.Since(began), f.usage(sandbox.Controller)
	f.awaitQuiet()
	after, _ := f.audit.count()
	return []Figure{
		{Key: "ready_s", Value: took.Seconds(), Target: AtMost(20)},
		{Key: "start_cpu_s", Value: used.cpu},
		{Key: "start_writes", Value: float64(after - before)},
	}
}

// idle lets nodes report every five minutes, as kubelets do, and scrapes all metrics every half minute.
func (f *fleet) idle() []Figure {
	const scrapeEvery, reportEvery = 30 * time.Second, 5 * time.Minute
	scrapes := 4
	if f.cells < largeCells {
		scrapes = 1
	}
	writes, leaseWrites := f.audit.count()
	began, before, nodes := time.Now(), f.usage(sandbox.Controller), f.cells*cellNodes/int(reportEvery/scrapeEvery)
	var series int
	var took []time.Duration
	for round := range scrapes {
		scraped := time.Now()
		lines, err := f.Metrics(sandbox.Controller, f.metricsToken, "usc_")
		f.Must(err)
		series, took = len(lines), append(took, time.Since(scraped))
		f.paced(nodes, scrapeEvery-time.Since(scraped), func(i int) error {
			node := fmt.Sprint(cellName("node", i%f.cells), "-", round)
			patch := fmt.Appendf(nil, `{"status": {"conditions": [{"type": "Ready", "lastHeartbeatTime": %q}]}}`, time.Now().Format(time.RFC3339))
			_, err := f.Clientset.CoreV1().Nodes().Patch(f.T.Context(), node, types.StrategicMergePatchType, patch, metav1.PatchOptions{FieldManager: "kubelet"}, "status")
			return err
		})
	}
	writesAfter, leaseWritesAfter := f.audit.count()
	return []Figure{
		{Key: "idle_writes", Value: float64(writesAfter - writes), Target: AtMost(0)},
		{Key: "idle_lease_writes", Value: float64(leaseWritesAfter - leaseWrites)},
		{Key: "idle_millicores", Value: 1000 * (f.usage(sandbox.Controller).cpu - before.cpu) / time.Since(began).Seconds()},
		{Key: "metrics_series", Value: float64(series)},
		{Key: "metrics_scrape_ms", Value: Milliseconds(Percentile(took, 50))},
	}
}

// spread returns the pods of the i-th of count services, which lie evenly over the cells.
func (f *fleet) spread(i, count int) []corev1.Pod {
	cell := i * f.cells / count
	list, err := f.Clientset.CoreV1().Pods(cellName("team", cell)).List(f.T.Context(), metav1.ListOptions{
		LabelSelector: "app=" + cellName(cellApps[i%len(cellApps)], cell), ResourceVersion: "0",
	})
	f.Must(err)
	return list.Items
}

// admission creates one more pod for the ReplicaSets of many services.
func (f *fleet) admission() []Figure {
	const services, creates = 100, 1000
	var pods []*corev1.Pod
	for i := range services {
		sibling := f.spread(i, services)[0]
		owner := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: sibling.Namespace}}
		f.Get(sibling.OwnerReferences[0].Name, owner)
		template := owner.Spec.Template
		template.Namespace, template.GenerateName, template.OwnerReferences = owner.Namespace, sibling.GenerateName, sibling.OwnerReferences
		pods = append(pods, &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec})
	}
	return timeAdmission(f.Env, creates, func(i int) *corev1.Pod { return pods[i%services] })
}

// churn deletes pods of many services, and then of the big one. Each is replaced, placed and routed to.
func (f *fleet) churn() []Figure {
	const replaced, span = 100, 20 * time.Second
	cost := func(victims []corev1.Pod) float64 {
		before, events, started := f.usage(sandbox.Controller), f.kubelets.events.Load(), f.kubelets.started.Load()
		f.paced(len(victims), span*time.Duration(len(victims))/replaced, func(i int) error { return f.Client.Delete(f.T.Context(), &victims[i]) })
		f.await("the pods are replaced", func() error { return harness.Equal(f.kubelets.started.Load()-started, int64(len(victims))) })
		f.awaitQuiet()
		return 1000 * (f.usage(sandbox.Controller).cpu - before.cpu) / float64(f.kubelets.events.Load()-events)
	}
	var victims []corev1.Pod
	for i := range replaced {
		victims = append(victims, f.spread(i, replaced)[0])
	}
	figures := []Figure{{Key: cpuPerEvent, Value: cost(victims)}}
	if f.app == bigApp {
		figures = append(figures, Figure{Key: "big_" + cpuPerEvent, Value: cost(f.Pods(labels.Set{v1alpha1.LabelContext: bigApp}.String())[:replaced/4])})
	}
	return figures
}
