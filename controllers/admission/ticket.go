package admission

import (
	"context"
	"encoding/json"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/dashboard"
)

// registerTickets signs the caller's identity into a new DashboardTicket.
func registerTickets(mgr ctrl.Manager, tickets *dashboard.Tickets) {
	mgr.GetWebhookServer().Register("/sign-ticket", &admission.Webhook{Handler: admission.HandlerFunc(func(ctx context.Context, request admission.Request) admission.Response {
		if tickets == nil {
			return admission.Denied("the dashboard is off")
		}
		var asked v1alpha1.DashboardTicket
		if err := json.Unmarshal(request.Object.Raw, &asked); err != nil {
			return admission.Errored(http.StatusBadRequest, err)
		}
		ticket, err := tickets.Issue(ctx, request.UserInfo, asked.Spec.SecretHash)
		if apierrors.IsTooManyRequests(err) {
			return admission.Errored(http.StatusTooManyRequests, err)
		} else if err != nil {
			return admission.Errored(http.StatusInternalServerError, err)
		}
		signed, _ := json.Marshal(ticket) // API types always encode.
		return admission.PatchResponseFromRaw(request.Object.Raw, signed)
	})})
}
