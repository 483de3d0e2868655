package kubelet

import (
	"context"
	"net/http"

	"gomodules.xyz/jsonpatch/v2"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// HostWebhook is a mutating webhook that puts each pod that it is shown on HostNode, before a scheduler can see it.
func HostWebhook() http.Handler {
	return &admission.Webhook{Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
		return admission.Patched("", jsonpatch.NewOperation("add", "/spec/nodeName", HostNode))
	})}
}
