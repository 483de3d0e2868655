package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
	"github.com/usc-scheduler/usc/test/sandbox/process"
)

func init() { placementParts["speed"] = benchPlacementSpeed }

const (
	speedNodes = 5000
	speedPods  = 2000
	speedQPS   = 5000

	stockScheduler = "stock-scheduler"
)

var qpsFlags = []string{fmt.Sprint("--kube-api-qps=", speedQPS), fmt.Sprint("--kube-api-burst=", 2*speedQPS)}

// race is a cluster in which one scheduler at a time binds a backlog of pods.
type race struct {
	*harness.Runner
	*sandbox.Sandbox
	runs int
}

func benchPlacementSpeed(b *B) []Figure {
	r := &race{Runner: b.Runner, Sandbox: b.Sandbox(sandbox.Options{
		Bare: true,
		Set:  []string{"controller.replicas=1", "scheduler.replicas=1", fmt.Sprint("scheduler.qps=", speedQPS)},
		Args: map[string][]string{sandbox.KubeScheduler: qpsFlags},
	})}
	defer r.Close()
	r.Component(sandbox.KubeScheduler).Stop()
	r.Component(sandbox.Scheduler).Stop()
	r.addStockScheduler()
	r.populate()

	selective := speedCase{name: "selective", pools: 1}
	figures := []Figure{{Key: "stock_pods_per_s_pinned", Value: r.rate(sandbox.KubeScheduler, selective, pinned).bound}}
	for _, c := range []struct {
		speedCase
		target float64
	}{{selective, 3}, {speedCase{name: "broad", pools: speedPools / 2}, 2}, {speedCase{name: "owned", pools: 1, owned: true}, 2}} {
		r.inParallel(speedPools, func(i int) error { return r.Client.Create(r.Context(), c.context(i)) })
		stock, usc := r.rate(stockScheduler, c.speedCase, c.affine), r.rate(sandbox.Scheduler, c.speedCase, c.joining)
		figures = append(figures,
			Figure{Key: "stock_pods_per_s_" + c.name, Value: stock.bound},
			Figure{Key: "pods_per_s_" + c.name, Value: usc.bound},
			Figure{Key: "speedup_" + c.name, Value: usc.bound / stock.bound, Target: AtLeast(c.target)},
			Figure{Key: "speedup_with_events_" + c.name, Value: usc.announced / stock.announced})
	}
	return append(figures, r.wakeUps()...)
}

// addStockScheduler gives kube-scheduler the account and limits of usc-scheduler. The sandbox's own
// runs as an admin, whose requests skip authorization and flow control.
func (r *race) addStockScheduler() {
	token, err := r.Clientset.CoreV1().ServiceAccounts(sandbox.Namespace).CreateToken(r.Context(), sandbox.Scheduler, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	r.Must(err)
	kubeconfig := filepath.Join(r.Dir, "state", stockScheduler+".kubeconfig")
	r.Must(r.WriteKubeconfig(kubeconfig, sandbox.Namespace, token.Status.Token))
	_, err = r.Run(process.Spec{Name: stockScheduler, Path: r.Bin(sandbox.KubeScheduler), Args: append([]string{
		"--kubeconfig=" + kubeconfig, "--secure-port=0", "--leader-elect=false",
	}, qpsFlags...)})
	r.Must(err)
	r.Component(stockScheduler).Stop()
}

func (r *race) populate() {
	r.inParallel(speedNodes, func(i int) error {
		_, err := r.Clientset.CoreV1().Nodes().Create(r.Context(), speedNode(i), metav1.CreateOptions{})
		return err
	})
	unitMap := &v1alpha1.UnitMap{ObjectMeta: metav1.ObjectMeta{Name: speedUnitMap}}
	for i, region := range speedRegions {
		unitMap.Spec.Units = append(unitMap.Spec.Units, v1alpha1.Unit{Name: region, Location: v1alpha1.Location{Region: region}, Weight: new(int32(3 - i))})
	}
	r.Must(r.Client.Create(r.Context(), unitMap))
}

// speed is in pods a second, from a scheduler's first binding to its last, and to its last Scheduled Event.
type speed struct{ bound, announced float64 }

func (r *race) rate(scheduler string, c speedCase, option func(int) harness.PodOption) speed {
	version := r.createPods(c, option)
	// USC is timed with its controller at work on each bound pod. Its peers needn't share the machine with that.
	if scheduler != sandbox.Scheduler {
		r.Component(sandbox.Controller).Stop()
	}
	ctx, cancel := context.WithTimeout(r.Context(), 5*time.Minute)
	defer cancel()
	pods := r.Clientset.CoreV1().Pods(metav1.NamespaceDefault)
	watch, err := watchtools.NewRetryWatcherWithContext(ctx, version, &cache.ListWatch{WatchFuncWithContext: pods.Watch})
	r.Must(err)
	r.Must(r.Component(scheduler).Start())

	var first time.Time
	bound := sets.New[string]()
	for bound.Len() < speedPods {
		pod, ok := (<-watch.ResultChan()).Object.(*corev1.Pod)
		if !ok {
			r.Fatalf("%s bound only %d of %d pods:\n%s", scheduler, bound.Len(), speedPods, r.Component(scheduler).LogTail("", 10))
		}
		if pod.Spec.NodeName == "" {
			continue
		}
		if bound.Insert(pod.Name).Len() == 1 {
			first = time.Now()
		}
		r.Must(c.check(pod))
	}
	rate := speed{bound: (speedPods - 1) / time.Since(first).Seconds()}
	watch.Stop()
	r.awaitScheduledEvents(ctx, version)
	rate.announced = (speedPods - 1) / time.Since(first).Seconds()
	r.Logf("%s, %s: %.0f pods a second, and %.0f with their Events", c.name, scheduler, rate.bound, rate.announced)

	r.Component(scheduler).Stop()
	r.inParallel(speedPods, func(i int) error { return pods.Delete(ctx, speedPodName(i), *metav1.NewDeleteOptions(0)) })
	r.Must(r.Component(sandbox.Controller).Start())
	r.Must(wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		probe := c.context(0)
		probe.Name = "probe"
		return r.Client.Create(ctx, probe, client.DryRunAll) == nil, nil
	}))
	return rate
}

func (r *race) awaitScheduledEvents(ctx context.Context, version string) {
	watch, err := r.Clientset.CoreV1().Events(metav1.NamespaceDefault).Watch(ctx, metav1.ListOptions{ResourceVersion: version, FieldSelector: "reason=Scheduled"})
	r.Must(err)
	defer watch.Stop()
	for announced := sets.New[string](); announced.Len() < speedPods; {
		event, ok := (<-watch.ResultChan()).Object.(*corev1.Event)
		if !ok {
			r.Fatalf("only %d of %d pods got a Scheduled Event", announced.Len(), speedPods)
		}
		announced.Insert(event.InvolvedObject.Name)
	}
}

func speedPodName(i int) string { return fmt.Sprintf("pod-%04d", i) }

// createPods makes the backlog, in which contexts take turns, and returns a version to watch from.
func (r *race) createPods(c speedCase, option func(int) harness.PodOption) string {
	r.runs++
	owners := make([]*appsv1.ReplicaSet, speedPools)
	for i := 0; c.owned && i < len(owners); i++ {
		owners[i] = r.createOwner(fmt.Sprintf("run-%d-%d", r.runs, i), option(i))
	}
	pods := r.Clientset.CoreV1().Pods(metav1.NamespaceDefault)
	r.inParallel(speedPods, func(i int) error {
		pod := harness.Pod(speedPodName(i), option(i))
		if owner := owners[i%speedPools]; owner != nil {
			pod.Labels = owner.Spec.Template.Labels
			pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
		}
		_, err := pods.Create(r.Context(), pod, metav1.CreateOptions{})
		return err
	})
	list, err := pods.List(r.Context(), metav1.ListOptions{Limit: 1})
	r.Must(err)
	return list.ResourceVersion
}

// check fails a pod that is bound outside its pools.
func (c speedCase) check(pod *corev1.Pod) error {
	var i, node int
	if _, err := fmt.Sscanf(pod.Name+" "+pod.Spec.NodeName, "pod-%d node-%d", &i, &node); err != nil {
		return err
	}
	if !slices.Contains(c.poolsOf(i), poolName(node)) {
		return fmt.Errorf("%s is on %s, outside %v", pod.Name, pod.Spec.NodeName, c.poolsOf(i))
	}
	return nil
}

func (r *race) inParallel(count int, do func(int) error) {
	var workers errgroup.Group
	workers.SetLimit(16)
	for i := range count {
		workers.Go(func() error { return do(i) })
	}
	r.Must(workers.Wait())
}
