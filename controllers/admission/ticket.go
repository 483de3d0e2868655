package admission

import (
	"context"
	"encoding/json"
	"net/http"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

type ticketMaker func(context.Context, authenticationv1.UserInfo, *v1alpha1.DashboardTicket) (*v1alpha1.DashboardTicket, error)

// registerTickets signs the caller's identity into a new DashboardTicket, and lets no other be stored.
func registerTickets(mgr ctrl.Manager, config Config) {
	webhookOf := func(replace ticketMaker) http.Handler {
		if config.Tickets == nil {
			replace = nil
		}
		return &admission.Webhook{Handler: replace}
	}
	sign := webhookOf(func(ctx context.Context, user authenticationv1.UserInfo, asked *v1alpha1.DashboardTicket) (*v1alpha1.DashboardTicket, error) {
		return config.Tickets.Issue(ctx, user, asked.Spec.SecretHash)
	})
	confirm := webhookOf(func(_ context.Context, user authenticationv1.UserInfo, signed *v1alpha1.DashboardTicket) (*v1alpha1.DashboardTicket, error) {
		return config.Tickets.Confirm(user, signed.Status.Ticket)
	})
	config.Paths.serve(mgr.GetWebhookServer(), "sign.dashboardtickets.usc.io", sign)
	mgr.GetWebhookServer().Register("/sign-ticket", config.olderReplicas(mgr).choose(sign, confirm))
}

func (replace ticketMaker) Handle(ctx context.Context, request admission.Request) admission.Response {
	if replace == nil {
		return admission.Denied("the dashboard is off")
	}
	var asked v1alpha1.DashboardTicket
	if err := json.Unmarshal(request.Object.Raw, &asked); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	ticket, err := replace(ctx, request.UserInfo, &asked)
	if apierrors.IsTooManyRequests(err) {
		return admission.Errored(http.StatusTooManyRequests, err)
	} else if err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	signed, _ := json.Marshal(ticket) // API types always encode.
	return admission.PatchResponseFromRaw(request.Object.Raw, signed)
}
