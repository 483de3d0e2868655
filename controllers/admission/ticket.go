package admission

import (
	"context"
	"encoding/json"
	"net/http"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/dashboard"
)

// registerTickets signs the caller's identity into the dry run of a DashboardTicket.
func registerTickets(mgr ctrl.Manager, tickets *dashboard.Tickets) {
	mgr.GetWebhookServer().Register("/sign-ticket", &admission.Webhook{Handler: admission.HandlerFunc(func(_ context.Context, request admission.Request) admission.Response {
		if tickets == nil {
			return admission.Denied("the dashboard is off")
		}
		if request.DryRun == nil || !*request.DryRun {
			return admission.Denied("a DashboardTicket is never stored; create it with --dry-run=server")
		}
		var ticket v1alpha1.DashboardTicket
		err := json.Unmarshal(request.Object.Raw, &ticket)
		if err != nil {
			return admission.Errored(http.StatusBadRequest, err)
		}
		if ticket.Status, err = tickets.Issue(request.UserInfo, ticket.Spec.SecretHash); err != nil {
			return admission.Errored(http.StatusInternalServerError, err)
		}
		signed, _ := json.Marshal(ticket) // API types always encode.
		return admission.PatchResponseFromRaw(request.Object.Raw, signed)
	})})
}
