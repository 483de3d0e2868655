package admission

import (
	"context"
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/usc-scheduler/usc/internal/tracing"
)

// The reasons for which a pod is refused.
const (
	reasonContextNotFound   = "ContextNotFound"
	reasonConstraintFailed  = "ConstraintFailed"
	reasonNodeNotAllowed    = "NodeNotAllowed"
	reasonInvalidAnnotation = "InvalidAnnotation"
)

var refusals = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "usc_admission_refusals_total", Help: "The pods and the objects of USC's kinds that this replica has refused.",
}, []string{"kind", "reason"})

func init() {
	// increase() misses a series that begins at 1.
	for _, reason := range []string{reasonContextNotFound, reasonConstraintFailed, reasonNodeNotAllowed, reasonInvalidAnnotation} {
		refusals.WithLabelValues("Pod", reason)
	}
}

// refusal is an error with the reason that it is counted under.
type refusal struct {
	reason string
	error
}

// countRefusal counts err, if it refuses a request that is no dry run.
func countRefusal(ctx context.Context, kind string, err error, trace tracing.Parent) {
	request, _ := admission.RequestFromContext(ctx) // A webhook always has one.
	if err == nil || ptr.Deref(request.DryRun, false) {
		return
	}
	counted := refusal{reason: "Other"}
	if status := apierrors.ReasonForError(err); !errors.As(err, &counted) && status != "" {
		counted.reason = string(status)
	}
	refusals.WithLabelValues(kind, counted.reason).(prometheus.ExemplarAdder).AddWithExemplar(1, trace.Exemplar())
}
