package admission

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

// SecretPaths tells the API server, which shows no credentials, from other callers. Each webhook that the
// chart leaves without a path gets a random one. Those webhooks must fail open: the error of
// one that fails closed shows its URL to the user, who can cause that with a short timeout.
type SecretPaths struct {
	// name is that of both webhook configurations.
	name   string
	cached client.Reader
	writer client.Writer
}

// NewSecretPaths has every replica fill in the missing paths.
func NewSecretPaths(mgr ctrl.Manager, name string) (*SecretPaths, error) {
	own, err := cache.New(mgr.GetConfig(), cache.Options{
		HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(),
		DefaultFieldSelector: fields.OneTermEqualSelector("metadata.name", name),
	})
	if err != nil {
		return nil, err
	}
	paths := &SecretPaths{name: name, cached: own, writer: mgr.GetClient()}
	filler := ctrl.NewControllerManagedBy(mgr).Named("webhook-paths").WithOptions(controller.Options{NeedLeaderElection: new(false)})
	for _, kind := range configurationKinds() {
		filler.WatchesRawSource(source.Kind(own, kind, &handler.EnqueueRequestForObject{}))
	}
	return paths, errors.Join(mgr.Add(own), filler.Complete(paths))
}

func configurationKinds() []client.Object {
	return []client.Object{&registrationv1.MutatingWebhookConfiguration{}, &registrationv1.ValidatingWebhookConfiguration{}}
}

// failingOpen reads a configuration, and returns by name where its webhooks that fail open are served.
func (p *SecretPaths) failingOpen(ctx context.Context, configuration client.Object, options ...client.GetOption) (map[string]*registrationv1.ServiceReference, error) {
	err := p.cached.Get(ctx, client.ObjectKey{Name: p.name}, configuration, options...)
	found := map[string]*registrationv1.ServiceReference{}
	add := func(name string, policy *registrationv1.FailurePolicyType, service *registrationv1.ServiceReference) {
		if service != nil && ptr.Deref(policy, registrationv1.Fail) == registrationv1.Ignore {
			found[name] = service
		}
	}
	switch configuration := configuration.(type) {
	case *registrationv1.MutatingWebhookConfiguration:
		for _, hook := range configuration.Webhooks {
			add(hook.Name, hook.FailurePolicy, hook.ClientConfig.Service)
		}
	case *registrationv1.ValidatingWebhookConfiguration:
		for _, hook := range configuration.Webhooks {
			add(hook.Name, hook.FailurePolicy, hook.ClientConfig.Service)
		}
	}
	return found, client.IgnoreNotFound(err)
}

// Reconcile leaves a path as it is, so replicas agree and upgrades keep it. Removing one renews it.
func (p *SecretPaths) Reconcile(ctx context.Context, _ reconcile.Request) (_ reconcile.Result, errs error) {
	for _, configuration := range configurationKinds() {
		services, err := p.failingOpen(ctx, configuration)
		changed := false
		for name, service := range services {
			if service.Path == nil {
				service.Path, changed = new("/"+name+"/"+strings.ToLower(rand.Text())), true
			}
		}
		if changed {
			err = p.writer.Update(ctx, configuration)
		}
		if !apierrors.IsConflict(err) { // The other write's event brings this back.
			errs = errors.Join(errs, err)
		}
	}
	return reconcile.Result{}, errs
}

// Ready fails while a webhook lacks its path.
func (p *SecretPaths) Ready(request *http.Request) error {
	for _, configuration := range configurationKinds() {
		services, err := p.failingOpen(request.Context(), configuration)
		if err != nil {
			return err
		}
		for name, service := range services {
			if service.Path == nil {
				return fmt.Errorf("the webhook %s has no path yet", name)
			}
		}
	}
	return nil
}

// serve answers for the named webhook at its secret path alone. Metrics and logs get only the pattern.
func (p *SecretPaths) serve(server webhook.Server, name string, hook http.Handler) {
	server.Register("/"+name+"/{secret}", http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		for _, configuration := range configurationKinds() {
			services, _ := p.failingOpen(request.Context(), configuration, client.UnsafeDisableDeepCopy) // An error leaves none.
			if service := services[name]; service != nil && subtle.ConstantTimeCompare([]byte(ptr.Deref(service.Path, "")), []byte(request.URL.Path)) == 1 {
				hook.ServeHTTP(w, request)
				return
			}
		}
		http.NotFound(w, request)
	}))
}
