package admission

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// Handle answers with the patch that Default makes. Unlike controller-runtime's defaulter it doesn't
// compare, as JSON, the bulk of a pod that hasn't changed, which was half of the work.
func (a podAdmission) Handle(ctx context.Context, request admission.Request) admission.Response {
	before := &corev1.Pod{}
	if err := json.Unmarshal(request.Object.Raw, before); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	before.ManagedFields, before.Spec.Volumes = nil, nil
	after := before.DeepCopy()
	if err := a.Default(admission.NewContextWithRequest(ctx, request), after); err != nil {
		return admission.Denied(err.Error())
	}
	if reflect.DeepEqual(before.Spec.Containers, after.Spec.Containers) && reflect.DeepEqual(before.Spec.InitContainers, after.Spec.InitContainers) {
		before.Spec.Containers, before.Spec.InitContainers, after.Spec.Containers, after.Spec.InitContainers = nil, nil, nil, nil
	}
	from, fromErr := json.Marshal(before)
	to, toErr := json.Marshal(after)
	if err := errors.Join(fromErr, toErr); err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	return admission.PatchResponseFromRaw(from, to)
}
