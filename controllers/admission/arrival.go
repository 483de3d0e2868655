package admission

import (
	"context"
	"encoding/json"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/rollout"
	"github.com/usc-scheduler/usc/internal/serverless"
	"github.com/usc-scheduler/usc/internal/status"
)

// arrivals takes a context's readiness away before its Deployment's new template is stored. Helm doesn't
// wait for a paused Deployment, and would else find the context as the last release left it.
type arrivals struct{ status status.Writer }

func registerArrivals(mgr ctrl.Manager, config Config) {
	writer := status.Writer{Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Events: mgr.GetEventRecorder("usc-admission")}
	config.Paths.serve(mgr.GetWebhookServer(), "announce.deployments.usc.io", &admission.Webhook{Handler: arrivals{writer}})
}

// Handle refuses nothing, as the release controller says the same a moment later.
func (a arrivals) Handle(ctx context.Context, request admission.Request) admission.Response {
	old, updated := &appsv1.Deployment{}, &appsv1.Deployment{}
	err := errors.Join(json.Unmarshal(request.OldObject.Raw, old), json.Unmarshal(request.Object.Raw, updated))
	if err == nil && !*request.DryRun && rollout.Arrives(old, updated) && serverless.Platform(old) == "" {
		err = a.announce(ctx, old)
	}
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Couldn't announce a new template")
	}
	return admission.Allowed("")
}

func (a arrivals) announce(ctx context.Context, old *appsv1.Deployment) error {
	sc, err := lookup.Optional[v1alpha1.SchedulingContext](ctx, a.status.Live, client.ObjectKey{Namespace: old.Namespace, Name: rollout.ContextOf(old)})
	if !rollout.Governs(sc, old.Name) {
		return err
	}
	arriving := &v1alpha1.ArrivingTemplate{Generation: old.Generation + 1, Time: metav1.NowMicro()}
	return a.status.Write(ctx, sc, status.Report{
		Conditions: []metav1.Condition{rollout.Starting(old.Name)},
		Fields:     func(s *v1alpha1.SchedulingContextStatus) { s.Arriving = arriving },
		Trace:      rollout.TraceOfTemplate(old, arriving.Generation),
	})
}
