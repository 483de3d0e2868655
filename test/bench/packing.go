package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/podspec"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/inprocess"
	"github.com/usc-scheduler/usc/test/sandbox"
)

func init() { register("packing", benchPacking) }

const (
	packingSeeds = 5
	gpuResource  = "nvidia.com/gpu"

	mostAllocatedConfig = inprocess.StockConfig + `
profiles:
  - pluginConfig:
      - name: NodeResourcesFit
        args:
          scoringStrategy:
            type: MostAllocated
            resources: [{name: cpu, weight: 1}, {name: memory, weight: 1}, {name: nvidia.com/gpu, weight: 1}]
`
)

var (
	idleTargets   = map[string]*Target{"idle_default": AtMost(30), "idle_gpuspec33": AtMost(350), "idle_multigpu40": AtMost(30)}
	gpuModelLabel = constraint.Aliases{}.Label(constraint.KeyGPUModel)
)

// packer is a scheduler under test, with the prefix of its figures.
type packer struct {
	prefix, config string
	usc            bool
}

// benchPacking counts the GPUs that stay idle when pods ask for all of them. PEERS=0 runs only USC.
func benchPacking(b *B) []Figure {
	nodes, lists, err := readTrace(os.Getenv("TRACE"))
	b.Must(err)
	uscConfig, err := inprocess.ChartConfig(b.Context(), sandbox.Chart, "")
	b.Must(err)
	packers := []packer{{"", uscConfig, true}}
	if os.Getenv("PEERS") != "0" {
		packers = append(packers, packer{"stock_", inprocess.StockConfig, false}, packer{"most_allocated_", mostAllocatedConfig, false})
	}
	debug.SetGCPercent(400) // The stock scorers make much garbage on a small heap.

	var figures []Figure
	for _, list := range slices.Sorted(maps.Keys(lists)) {
		for _, p := range packers {
			key := p.prefix + "idle_" + list
			idle, err := p.meanIdle(b.Context(), nodes, lists[list])
			b.Must(err)
			b.Logf("%s: %g", key, idle)
			figures = append(figures, Figure{Key: key, Value: idle, Target: idleTargets[key]})
		}
	}
	return figures
}

func (p packer) meanIdle(ctx context.Context, nodes, pods []traceRow) (float64, error) {
	var runs errgroup.Group
	runs.SetLimit(runtime.GOMAXPROCS(0))
	var total atomic.Int64
	for seed := range uint64(packingSeeds) {
		runs.Go(func() error {
			shuffled := slices.Clone(pods)
			rand.New(rand.NewPCG(seed, 0)).Shuffle(len(pods), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
			idle, err := p.idle(ctx, nodes, shuffled)
			total.Add(idle)
			return err
		})
	}
	err := runs.Wait()
	return float64(total.Load()) / packingSeeds, err
}

// idle places pods in order until they have asked for as many GPUs as the nodes have.
func (p packer) idle(ctx context.Context, nodes, pods []traceRow) (int64, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s, err := inprocess.New(ctx, p.config)
	if err != nil {
		return 0, err
	}
	var idle int64
	for i, row := range nodes {
		node := harness.NewNode(fmt.Sprint("node-", i), harness.NodeLabel(gpuModelLabel, strings.Join(row.models, "")))
		maps.Copy(node.Status.Capacity, row.list())
		idle, err = idle+row.GPUs, errors.Join(err, s.Put(node))
	}
	if p.usc {
		err = errors.Join(err, putPackingContexts(s, pods))
	}
	for i, unasked := 0, idle; err == nil && i < len(pods) && pods[i].GPUs <= unasked; i++ {
		unasked -= pods[i].GPUs
		if _, err = s.Place(pods[i].pod(i, p.usc)); err == nil {
			idle -= pods[i].GPUs
		}
		if _, unplaced := errors.AsType[*framework.FitError](err); err == nil || unplaced {
			err = ctx.Err()
		}
	}
	return idle, err
}

// putPackingContexts makes a context for each set of models that pods accept.
func putPackingContexts(s *inprocess.Scheduler, pods []traceRow) error {
	err := s.Put(&v1alpha1.ComputeProfile{
		ObjectMeta: metav1.ObjectMeta{Name: "pack"}, Spec: v1alpha1.ComputeProfileSpec{Strategy: v1alpha1.StrategyPack},
	})
	for _, row := range pods {
		sc := &v1alpha1.SchedulingContext{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: row.context()},
			Spec:       v1alpha1.SchedulingContextSpec{ComputeProfile: "pack"},
		}
		if len(row.models) > 0 {
			sc.Spec.Constraints = []v1alpha1.Constraint{in(constraint.KeyGPUModel, row.models...)}
		}
		err = errors.Join(err, s.Put(sc))
	}
	return err
}

func (r traceRow) context() string { return strings.Join(append([]string{"gpu"}, r.models...), "-") }

func (r traceRow) list() corev1.ResourceList {
	list := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(r.MilliCPU, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(r.Memory, resource.BinarySI),
	}
	if r.GPUs > 0 {
		list[gpuResource] = *resource.NewQuantity(r.GPUs, resource.DecimalSI)
	}
	return list
}

// pod has the node affinity that admission would give it, whichever scheduler it is for.
func (r traceRow) pod(i int, joins bool) *corev1.Pod {
	pod := harness.Pod(fmt.Sprint("pod-", i))
	pod.Namespace, pod.Spec.Containers[0].Resources.Requests = metav1.NamespaceDefault, r.list()
	pod.Spec.PreemptionPolicy = new(corev1.PreemptNever)
	if len(r.models) > 0 {
		podspec.Affinity{{Key: gpuModelLabel, Operator: corev1.NodeSelectorOpIn, Values: r.models}}.AddTo(&pod.Spec)
	}
	if joins {
		pod.Labels[v1alpha1.LabelContext] = r.context()
	}
	return pod
}

func in(key string, values ...string) v1alpha1.Constraint {
	c := v1alpha1.Constraint{Key: key, Operator: v1alpha1.OperatorIn}
	for _, value := range values {
		c.Values = append(c.Values, v1alpha1.Text(value))
	}
	return c
}
