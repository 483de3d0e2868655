package admission

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
	strictjson "sigs.k8s.io/json"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/rollout"
)

// rawDeployment keeps a Deployment's pod spec as the API server wrote it.
type rawDeployment struct {
	Spec struct {
		Template struct {
			Spec json.RawMessage `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
}

// refuseUnknownFields refuses to release a pod spec with a field that is newer than this build. A change
// to that field would ship unseen, and a candidate, which would lack it, could never be handed over.
func (h deploymentHolder) refuseUnknownFields(ctx context.Context, request admission.Request, old, deployment *appsv1.Deployment) error {
	var before, after rawDeployment
	if err := errors.Join(json.Unmarshal(request.OldObject.Raw, &before), json.Unmarshal(request.Object.Raw, &after)); err != nil {
		return err
	}
	unchanged := bytes.Equal(before.Spec.Template.Spec, after.Spec.Template.Spec) && !rollout.NeedsHold(old, deployment)
	if unchanged || deployment.Spec.Template.Labels[v1alpha1.LabelContext] != rollout.ContextOf(old) {
		return nil
	}
	// The stable template counts too, as an undo would bring it back without the field.
	for _, spec := range []json.RawMessage{after.Spec.Template.Spec, before.Spec.Template.Spec} {
		if unknown, _ := strictjson.UnmarshalStrict(spec, &corev1.PodSpec{}, strictjson.DisallowUnknownFields); len(unknown) > 0 {
			return h.refuseIfGoverned(ctx, request.Namespace, old, field.Forbidden(field.NewPath("spec", "template", "spec"),
				fmt.Sprintf("this version of USC can't release from or to a template with the %v; upgrade USC, or remove spec.release from the context", unknown[0])))
		}
	}
	return nil
}
