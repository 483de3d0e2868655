package dashboard

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	// A right that is taken away lasts this long. A refusal is kept longer, as a user of one
	// namespace is refused in every other.
	allowedFor, deniedFor = 10 * time.Second, 30 * time.Second
	maxAnswers            = 65536
	reviewsAtOnce         = 16
)

var (
	contexts    = schema.GroupResource{Group: "usc.io", Resource: "schedulingcontexts"}
	releases    = schema.GroupResource{Group: "usc.io", Resource: "grayreleases"}
	unitMaps    = schema.GroupResource{Group: "usc.io", Resource: "unitmaps"}
	profiles    = schema.GroupResource{Group: "usc.io", Resource: "computeprofiles"}
	sites       = schema.GroupResource{Group: "usc.io", Resource: "edgesites"}
	topologies  = schema.GroupResource{Group: "topology.node.k8s.io", Resource: "noderesourcetopologies"}
	autoscalers = schema.GroupResource{Group: "autoscaling", Resource: "horizontalpodautoscalers"}
	pods        = schema.GroupResource{Resource: "pods"}
	nodes       = schema.GroupResource{Resource: "nodes"}
)

// right is to get the named object, or without a name to list. The empty namespace is the whole cluster.
type right struct {
	resource        schema.GroupResource
	namespace, name string
}

func (r right) verb() string {
	if r.name != "" {
		return "get"
	}
	return "list"
}

func (r right) String() string {
	text := r.verb() + " " + r.resource.String()
	if r.name != "" {
		text += "/" + r.name
	}
	if r.namespace != "" {
		text += " in " + r.namespace
	}
	return text
}

// reader reads the cache for one user, within their rights.
type reader struct {
	*Server
	user authenticationv1.UserInfo
	// key stands for all that an authorizer knows of the user.
	key [sha256.Size]byte
}

func (s *Server) readerFor(user authenticationv1.UserInfo) reader {
	encoded, _ := json.Marshal(user) // API types always encode.
	return reader{Server: s, user: user, key: sha256.Sum256(encoded)}
}

func (r reader) may(ctx context.Context, wanted right) (bool, error) {
	key := sha256.Sum256(fmt.Appendf(nil, "%x %q %q %q", r.key, wanted.resource, wanted.namespace, wanted.name))
	if answer, known := r.answers.Get(key); known {
		return answer == true, nil
	}
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: r.user.Username, UID: r.user.UID, Groups: r.user.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: wanted.verb(), Group: wanted.resource.Group, Resource: wanted.resource.Resource, Namespace: wanted.namespace, Name: wanted.name,
		},
	}}
	for name, values := range r.user.Extra {
		review.Spec.Extra[name] = authorizationv1.ExtraValue(values)
	}
	if err := r.Review(ctx, review); err != nil {
		return false, fmt.Errorf("asking the API server whether you may %s: %w", wanted, err)
	}
	life := deniedFor
	if review.Status.Allowed {
		life = allowedFor
	}
	r.answers.Add(key, review.Status.Allowed, life)
	return review.Status.Allowed, nil
}

// need refuses, with the first right that the user lacks.
func (r reader) need(ctx context.Context, rights ...right) error {
	for _, wanted := range rights {
		if allowed, err := r.may(ctx, wanted); err != nil {
			return err
		} else if !allowed {
			return refusal(http.StatusForbidden, metav1.StatusReasonForbidden, "This needs the right to %s, which %s doesn't have.", wanted, r.user.Username)
		}
	}
	return nil
}

// within returns a test of whether the user may list all the resources in a namespace. Unless they
// may everywhere, it holds only for some of the given namespaces.
func (r reader) within(ctx context.Context, namespaces sets.Set[string], resources ...schema.GroupResource) (func(namespace string) bool, error) {
	everywhere := true
	for _, resource := range resources {
		allowed, err := r.may(ctx, right{resource: resource})
		if err == nil && !allowed {
			everywhere = false
			namespaces, err = r.where(ctx, namespaces, resource)
		}
		if err != nil {
			return nil, err
		}
	}
	return func(namespace string) bool { return everywhere || namespaces.Has(namespace) }, nil
}

func (r reader) where(ctx context.Context, namespaces sets.Set[string], resource schema.GroupResource) (sets.Set[string], error) {
	var mu sync.Mutex
	found := sets.New[string]()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(reviewsAtOnce)
	for namespace := range namespaces {
		group.Go(func() error {
			allowed, err := r.may(ctx, right{resource: resource, namespace: namespace})
			if allowed {
				mu.Lock()
				defer mu.Unlock()
				found.Insert(namespace)
			}
			return err
		})
	}
	return found, group.Wait()
}

func refusal(code int32, reason metav1.StatusReason, format string, args ...any) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: code, Reason: reason, Message: fmt.Sprintf(format, args...)}}
}
