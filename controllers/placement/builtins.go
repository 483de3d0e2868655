package placement

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/lookup"
)

// +kubebuilder:rbac:groups=usc.io,resources=computeprofiles,verbs=create

var (
	gpuTaint = []corev1.Toleration{{Key: "nvidia.com/gpu", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}}

	builtinProfiles = map[string]v1alpha1.ComputeProfileSpec{
		"gpu-inference": {
			// NVIDIA-A100-SXM4-80GB and GRID-H100L-94C, but not NVIDIA-RTX-A1000.
			Constraints: []v1alpha1.Constraint{{Key: constraint.KeyGPUModel, Operator: v1alpha1.OperatorMatchRegex, Values: []v1alpha1.Text{
				`(.*-)?A100[A-Z]?(-.*)?`, `(.*-)?H100[A-Z]?(-.*)?`,
			}}},
			Tolerations: gpuTaint,
			Strategy:    v1alpha1.StrategyPack,
		},
		"cpu-batch": {
			Constraints: []v1alpha1.Constraint{
				{Key: constraint.KeyGPUModel, Operator: v1alpha1.OperatorDoesNotExist},
				// NVIDIA's operator sets this before the driver is up and the model known.
				{Key: "nvidia.com/gpu.present", Operator: v1alpha1.OperatorNotEqual, Value: new(v1alpha1.Text("true"))},
			},
			Strategy: v1alpha1.StrategyPack,
		},
		"mixed": {Tolerations: gpuTaint, NUMA: v1alpha1.NUMARequired, PCIeBandwidth: new(resource.MustParse("8G"))},
	}
)

// builtins creates the built-in profiles that are missing. Helm can't, as it installs their CRD.
type builtins struct{ client client.Client }

func (b builtins) setup(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).Named("builtin-profiles").
		// After an install, creating fails until the webhook is reachable.
		WithOptions(controller.Options{RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](250*time.Millisecond, 5*time.Second)}).
		For(&v1alpha1.ComputeProfile{}).
		WatchesRawSource(source.Func(func(_ context.Context, q queue) error {
			for name := range builtinProfiles {
				q.Add(reconcile.Request{NamespacedName: client.ObjectKey{Name: name}})
			}
			return nil
		})).
		Complete(b)
}

// Reconcile creates one built-in profile, if it is missing.
func (b builtins) Reconcile(ctx context.Context, request reconcile.Request) (ctrl.Result, error) {
	spec, builtin := builtinProfiles[request.Name]
	if !builtin {
		return ctrl.Result{}, nil
	}
	if existing, err := lookup.Optional[v1alpha1.ComputeProfile](ctx, b.client, request.NamespacedName); existing != nil || err != nil {
		return ctrl.Result{}, err
	}
	profile := &v1alpha1.ComputeProfile{ObjectMeta: metav1.ObjectMeta{Name: request.Name}, Spec: *spec.DeepCopy()}
	return ctrl.Result{}, client.IgnoreAlreadyExists(b.client.Create(ctx, profile))
}
