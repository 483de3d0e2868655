package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	semver "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/explain"
	"github.com/usc-scheduler/usc/internal/version"
)

const (
	oldestKubernetes = "1.34"
	schedulerName    = "usc-scheduler"
	// clockSkew is how far this machine's clock may be ahead of a leader's.
	clockSkew = 30 * time.Second
	reinstall = "Install the chart, or upgrade it again: helm upgrade --install usc CHART --namespace NAMESPACE --reset-then-reuse-values"
)

// The API that each provider writes, in the order in which init prefers them.
var providerAPIs = []struct {
	provider v1alpha1.Provider
	api      string
}{{v1alpha1.ProviderIstio, "networking.istio.io/v1beta1"}, {v1alpha1.ProviderGatewayAPI, "gateway.networking.k8s.io/v1"}, {v1alpha1.ProviderSMI, "split.smi-spec.io/v1alpha4"}}

// served returns the resources of a group and version, or none if the cluster lacks it.
func (a *app) served(ctx context.Context, groupVersion string) ([]metav1.APIResource, error) {
	api, err := a.discovery()
	if err != nil {
		return nil, err
	}
	var list metav1.APIResourceList
	err = api.RESTClient().Get().AbsPath("/apis", groupVersion).Do(ctx).Into(&list)
	return list.APIResources, client.IgnoreNotFound(err)
}

func (a *app) providers(ctx context.Context) ([]v1alpha1.Provider, error) {
	found := make([]v1alpha1.Provider, len(providerAPIs))
	var reads []func() error
	for i, p := range providerAPIs {
		reads = append(reads, func() error {
			resources, err := a.served(ctx, p.api)
			if len(resources) > 0 {
				found[i] = p.provider
			}
			return err
		})
	}
	err := together(reads...)
	return slices.DeleteFunc(found, func(p v1alpha1.Provider) bool { return p == "" }), err
}

// installation is what several checks read.
type installation struct {
	*app
	serverVersion string
	// home is USC's namespace. A program's Deployment is nil if its error is set, or it doesn't exist.
	home                        string
	controller, scheduler       *appsv1.Deployment
	controllerErr, schedulerErr error
}

func (a *app) readInstallation(ctx context.Context) (*installation, error) {
	in := &installation{app: a, home: defaultHome}
	api, err := a.discovery()
	if err != nil {
		return nil, err
	}
	return in, together(
		func() error {
			info, err := api.ServerVersionWithContext(ctx)
			if err == nil {
				in.serverVersion = info.GitVersion
			}
			return err
		},
		func() error {
			if in.controller, in.controllerErr = a.controller(ctx); in.controller != nil {
				in.home = in.controller.Namespace
			}
			d := &appsv1.Deployment{}
			err := a.client.Get(ctx, client.ObjectKey{Namespace: in.home, Name: schedulerName}, d)
			if in.schedulerErr = client.IgnoreNotFound(err); err == nil {
				in.scheduler = d
			}
			return nil
		},
	)
}

func (in *installation) kubernetes(context.Context) checkup {
	if v, err := semver.ParseGeneric(in.serverVersion); err != nil || v.LessThan(semver.MustParseGeneric(oldestKubernetes)) {
		return result(broken, "%s is older than %s", in.serverVersion, oldestKubernetes).fix("Upgrade the cluster", "")
	}
	return result(healthy, "%s", in.serverVersion)
}

func (in *installation) crds(ctx context.Context) checkup {
	resources, err := in.served(ctx, v1alpha1.GroupVersion.String())
	if err != nil {
		return unreadable("the API's resources", err)
	}
	var absent []string
	for _, kind := range []schema.GroupVersionKind{contextKind, releaseKind, unitMapKind, profileKind} {
		if !slices.ContainsFunc(resources, func(r metav1.APIResource) bool { return r.Kind == kind.Kind }) {
			absent = append(absent, kind.Kind)
		}
	}
	if len(absent) > 0 {
		return result(broken, "the cluster lacks %s", strings.Join(absent, ", ")).fix(reinstall, "")
	}
	return result(healthy, "%s is served", v1alpha1.GroupVersion)
}

func (in *installation) controllerRuns(ctx context.Context) checkup {
	return in.program(ctx, controllerName, in.controller, in.controllerErr)
}

// program checks a Deployment's replicas, and that one of them leads.
func (in *installation) program(ctx context.Context, name string, d *appsv1.Deployment, err error) checkup {
	logs := explain.Kubectl(in.home, "logs", "deployment/"+name, "--tail=50")
	switch {
	case err != nil:
		return unreadable("Deployment "+name, err)
	case d == nil:
		return result(broken, "there is no Deployment %s", name).fix(reinstall, "")
	case *d.Spec.Replicas == 0:
		return result(broken, "%s is scaled to zero", name).fix("Scale it up", explain.Kubectl(in.home, "scale", "deployment/"+name, "--replicas=2"))
	}
	describe := explain.Kubectl(in.home, "describe", "pods", "-l", metav1.FormatLabelSelector(d.Spec.Selector))
	replicas := result(healthy, "%d of %d replicas are ready in %s", d.Status.ReadyReplicas, *d.Spec.Replicas, in.home)
	if d.Status.ReadyReplicas == 0 {
		return result(broken, "%s", replicas.Message).fix("See why its pods don't start", describe)
	}
	var lease coordinationv1.Lease
	if err := in.client.Get(ctx, client.ObjectKey{Namespace: in.home, Name: name}, &lease); client.IgnoreNotFound(err) != nil {
		return result(hidden, "%s; %s", replicas.Message, unreadable("its Lease", err).Message)
	}
	lapses := ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{}).Add(time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second + clockSkew)
	switch {
	case ptr.Deref(lease.Spec.HolderIdentity, "") == "" || time.Now().After(lapses):
		return result(broken, "%s, but none leads", replicas.Message).fix("See what they log", logs)
	case d.Status.ReadyReplicas < *d.Spec.Replicas:
		return result(doubted, "%s", replicas.Message).fix("See why the others don't start", describe)
	}
	return result(healthy, "%s, and one leads", replicas.Message)
}

func (in *installation) schedulerRuns(ctx context.Context) checkup {
	runs := in.program(ctx, schedulerName, in.scheduler, in.schedulerErr)
	var config corev1.ConfigMap
	if runs.Health == broken || in.controller == nil || in.client.Get(ctx, client.ObjectKey{Namespace: in.home, Name: schedulerName}, &config) != nil {
		return runs
	}
	for _, name := range arguments(in.controller, "scheduler-name") {
		if !strings.Contains(config.Data["config.yaml"], `schedulerName: "`+name+`"`) {
			return result(broken, "pods get the scheduler %q, which %s doesn't serve", name, schedulerName).fix(reinstall, "")
		}
		runs.Message += "; it serves " + name
	}
	return runs
}

// webhooks sends a context that only USC's webhook refuses, which tries the whole way from the API server.
func (in *installation) webhooks(ctx context.Context) checkup {
	const cause = "not an RE2 pattern"
	probe := &v1alpha1.SchedulingContext{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "doctor-", Namespace: in.namespace},
		Spec:       v1alpha1.SchedulingContextSpec{Constraints: []v1alpha1.Constraint{{Key: "k", Operator: v1alpha1.OperatorMatchRegex, Values: []v1alpha1.Text{"("}}}},
	}
	var mutating admissionv1.MutatingWebhookConfiguration
	var probeErr, configErr error
	_ = together(
		func() error { probeErr = in.client.Create(ctx, probe, client.DryRunAll); return nil },
		func() error { configErr = in.get(ctx, "usc", &mutating); return nil },
	)
	switch {
	case probeErr == nil || apierrors.IsNotFound(configErr):
		return result(broken, "the API server doesn't call them").fix(reinstall, "")
	case strings.Contains(probeErr.Error(), cause):
		return result(healthy, "the API server reaches them")
	case apierrors.IsForbidden(probeErr) || apierrors.IsNotFound(probeErr):
		return result(hidden, "no context can be tried in namespace %s: %v", in.namespace, probeErr)
	}
	return result(broken, "pods of contexts can't be created: %v", probeErr).
		fix("See that the controller is ready, and that the control plane may reach its port 9443", explain.Kubectl(in.home, "get", "endpointslices", "-l", "kubernetes.io/service-name=usc-webhook"))
}

func (in *installation) mesh(ctx context.Context) checkup {
	providers, err := in.providers(ctx)
	if err != nil {
		return unreadable("the API's groups", err)
	}
	for _, p := range providerAPIs {
		if slices.Contains(providers, p.provider) {
			continue
		}
		if sc := in.routedThrough(ctx, p.provider); sc != nil {
			return result(broken, "%s/%s routes through %s, whose API the cluster lacks", sc.Namespace, sc.Name, p.provider).
				fix("Install it, or change spec.traffic", explain.Kubectl(sc.Namespace, "edit", "usc", sc.Name))
		}
	}
	if len(providers) == 0 {
		return result(doubted, "there is none, so only placement works").fix("For traffic, units and releases, install Istio", "")
	}
	var names []string
	for _, provider := range providers {
		names = append(names, string(provider))
	}
	return result(healthy, "the cluster serves the API of %s", strings.Join(names, ", "))
}

// routedThrough returns a context that the user can see and that needs a provider, or nil.
func (in *installation) routedThrough(ctx context.Context, provider v1alpha1.Provider) *v1alpha1.SchedulingContext {
	named := client.MatchingFields{}
	if provider != v1alpha1.ProviderIstio { // The default needn't be named.
		named["spec.traffic.provider"] = string(provider)
	}
	var contexts v1alpha1.SchedulingContextList
	if apierrors.IsForbidden(in.client.List(ctx, &contexts, named)) {
		_ = in.client.List(ctx, &contexts, named, in.scope()) // The check of rights reports this.
	}
	for i, sc := range contexts.Items {
		if sc.Spec.Traffic != nil && sc.Provider() == provider {
			return &contexts.Items[i]
		}
	}
	return nil
}

func (in *installation) versions(context.Context) checkup {
	if in.controller == nil || in.scheduler == nil {
		return result(hidden, "this plugin is %s, and USC's Deployments can't be seen", version.String())
	}
	controller, scheduler := in.controller.Spec.Template.Spec.Containers[0].Image, in.scheduler.Spec.Template.Spec.Containers[0].Image
	installed := in.controller.Labels["app.kubernetes.io/version"]
	own, ownErr := semver.ParseGeneric(version.String())
	theirs, theirsErr := semver.ParseGeneric(installed)
	switch {
	case controller != scheduler:
		return result(doubted, "the controller runs %s, and the scheduler %s", controller, scheduler).fix(reinstall, "")
	// A build from a checkout is v0.0.0.
	case ownErr == nil && theirsErr == nil && own.Major()+own.Minor() > 0 && (own.Major() != theirs.Major() || own.Minor() != theirs.Minor()):
		return result(doubted, "USC is %s, and this plugin %s", installed, version.String()).
			fix("Install the plugin that matches", "go install "+explain.Quote("github.com/usc-scheduler/usc/cmd/kubectl-usc@v"+installed))
	}
	return result(healthy, "USC is %s, and this plugin %s", installed, version.String())
}

func (in *installation) rights(ctx context.Context) checkup {
	const usc = "usc.io"
	needs := []struct {
		verb, group, resource string
		namespaced            bool
		cost                  string
	}{
		{"list", usc, "schedulingcontexts", true, "every verb"}, {"list", usc, "grayreleases", true, "history, status"}, {"list", "", "pods", true, "status, route"},
		{"get", "apps", "deployments", true, "status --wait, init"}, {"patch", usc, "grayreleases", true, "approve, abort and the like"},
		{"patch", usc, "schedulingcontexts", true, "plan"}, {"list", usc, "unitmaps", false, "route, plan"}, {"list", usc, "computeprofiles", false, "plan"},
		{"list", "", "nodes", false, "explain, plan"}, {"patch", usc, "unitmaps", false, "drain"},
	}
	lacking := make([]string, len(needs))
	var reviews []func() error
	for i, need := range needs {
		reviews = append(reviews, func() error {
			attributes := &authorizationv1.ResourceAttributes{Verb: need.verb, Group: need.group, Resource: need.resource}
			if need.namespaced {
				attributes.Namespace = in.namespace
			}
			review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: attributes}}
			err := in.client.Create(ctx, review)
			if !review.Status.Allowed {
				lacking[i] = need.verb + " " + need.resource + " (" + need.cost + ")"
			}
			return err
		})
	}
	if err := together(reviews...); err != nil {
		return unreadable("your rights", err)
	}
	if lacking = slices.DeleteFunc(lacking, func(text string) bool { return text == "" }); len(lacking) > 0 {
		return result(doubted, "in namespace %s you may not %s", in.namespace, strings.Join(lacking, "; ")).
			fix("Ask the cluster's administrator for those that you need. These are the ones that you have", explain.Kubectl(in.namespace, "auth", "can-i", "--list"))
	}
	return result(healthy, "every verb works in namespace %s", in.namespace)
}
