package admission

import (
	"context"
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create

// requireAccess refuses the field at path unless the request's user could do by hand what USC would do for them.
func requireAccess(ctx context.Context, c client.Client, path *field.Path, access authorizationv1.ResourceAttributes) field.ErrorList {
	request, err := admission.RequestFromContext(ctx)
	if err != nil {
		return field.ErrorList{field.InternalError(path, err)}
	}
	user := request.UserInfo
	access.Namespace = request.Namespace
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		ResourceAttributes: &access, User: user.Username, UID: user.UID, Groups: user.Groups,
		Extra: map[string]authorizationv1.ExtraValue{},
	}}
	for key, values := range user.Extra {
		review.Spec.Extra[key] = authorizationv1.ExtraValue(values)
	}
	if err := c.Create(ctx, review); err != nil {
		return field.ErrorList{field.InternalError(path, err)}
	}
	if review.Status.Allowed {
		return nil
	}
	resource := schema.GroupResource{Group: access.Group, Resource: access.Resource}.String()
	if access.Subresource != "" {
		resource += "/" + access.Subresource
	}
	return field.ErrorList{field.Forbidden(path, fmt.Sprintf("USC would %s %s in %q on your behalf, which %q may not do",
		access.Verb, resource, access.Namespace, user.Username))}
}
