package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/mesh"
	"github.com/usc-scheduler/usc/internal/mesh/standin"
	"github.com/usc-scheduler/usc/internal/rollout"
	"github.com/usc-scheduler/usc/internal/serverless"
)

func (a *app) initCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "init DEPLOYMENT",
		Short: "Print a starting context for a Deployment, and the edits that it needs",
		Example: `  kubectl usc init pay > pay-context.yaml    # the edits are comments at its end
  kubectl usc init pay | kubectl apply -f -`,
		ValidArgsFunction: a.completeTarget(deploymentKind),
	}
	a.addOutput(command)
	return a.verb(command, 1, 2, a.init)
}

// starter is a first context for a Deployment, and what it is made from.
type starter struct {
	deployment  *appsv1.Deployment
	deployments appsv1.DeploymentList
	services    corev1.ServiceList
	contexts    v1alpha1.SchedulingContextList
	providers   []v1alpha1.Provider

	sc v1alpha1.SchedulingContext
	// service is the one that sc routes, if any.
	service *corev1.Service
	notes   []string
}

func (a *app) init(ctx context.Context, args []string) error {
	t, err := parseTarget(args, deploymentKind)
	if err != nil {
		return err
	}
	s := &starter{deployment: &appsv1.Deployment{}}
	if err := together(
		func() error { return a.get(ctx, t.name, s.deployment) },
		func() error { return a.client.List(ctx, &s.deployments, a.scope()) },
		func() error { return a.client.List(ctx, &s.services, a.scope()) },
		func() error { return a.client.List(ctx, &s.contexts, a.scope()) },
		func() (err error) { s.providers, err = a.providers(ctx); return err },
	); err != nil {
		return err
	}
	if joined := rollout.ContextOf(s.deployment); named(s.contexts.Items, joined) != nil {
		return fmt.Errorf("deployment %q has joined SchedulingContext %q already\nSee it: %s", t.name, joined, a.kubectl("usc", "status", joined))
	}

	if platform := serverless.Platform(s.deployment); platform != "" {
		return fmt.Errorf("%s manages deployment %q, and would undo an edit; put the label %s on the pods through its own object", platform, t.name, v1alpha1.LabelContext)
	}

	existing := s.draft()
	if !existing {
		if err := a.client.Create(ctx, s.sc.DeepCopy(), client.DryRunAll); apierrors.IsInvalid(err) || apierrors.IsForbidden(err) {
			a.warn("the cluster would refuse this context from you: %v", err)
		} else if err != nil {
			a.warn("the context is unchecked: %v", err)
		}
	}
	manifest, steps := s.manifest(), a.stepsToJoin(s)
	to := a.errOut
	if a.format == "json" {
		err = show(a, manifest, nil)
	} else {
		to = a.out
		err = s.printYAML(to, manifest)
	}
	for _, line := range slices.Concat(s.notes, steps) {
		to.line(dim("# %s", line))
	}
	a.errOut.flush()
	return err
}

// draft fills in s.sc, and reports whether it is one that exists.
func (s *starter) draft() (existing bool) {
	d := s.deployment
	name := cmp.Or(rollout.ContextOf(d), strings.TrimRight(d.Name[:min(len(d.Name), validation.LabelValueMaxLength)], ".-"))
	s.service = s.chooseService()
	for _, sc := range s.contexts.Items {
		if sc.Name == name || sc.DeploymentName() == d.Name || s.service != nil && sc.ServiceName() == s.service.Name {
			s.sc, s.service, s.notes = sc, named(s.services.Items, sc.ServiceName()), []string{"This context exists already, and the Deployment only has to join it."}
			return true
		}
	}
	s.sc.Name, s.sc.Namespace = name, d.Namespace
	if s.service == nil {
		return false
	}
	if len(s.providers) == 0 {
		s.service, s.notes = nil, append(s.notes, "Traffic and releases are left out, as the cluster has no mesh.")
		return false
	}
	s.sc.Spec.Traffic = &v1alpha1.Traffic{Service: s.service.Name}
	if s.providers[0] != v1alpha1.ProviderIstio {
		s.sc.Spec.Traffic.Provider = s.providers[0]
	}
	if d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		s.notes = append(s.notes, "Releases are left out, as the strategy Recreate forbids two versions at once.")
		return false
	}
	s.sc.Spec.Release = &v1alpha1.Release{Deployment: d.Name, ReleasePlan: v1alpha1.ReleasePlan{Steps: rollout.Steps(&v1alpha1.ReleasePlan{})}}
	return false
}

func selects(service *corev1.Service, d *appsv1.Deployment) bool {
	return service != nil && len(service.Spec.Selector) > 0 && labels.SelectorFromValidatedSet(service.Spec.Selector).Matches(labels.Set(d.Spec.Template.Labels))
}

// chooseService prefers the Service with the Deployment's name.
func (s *starter) chooseService() *corev1.Service {
	var routable []corev1.Service
	var notes []string
	for _, service := range s.services.Items {
		if !selects(&service, s.deployment) || standin.Context(&service) != "" {
			continue
		}
		if why := mesh.Unroutable(&service); why != "" {
			notes = append(notes, fmt.Sprintf("Service %s %s.", service.Name, why))
		} else {
			routable = append(routable, service)
		}
	}
	if len(routable) == 0 {
		s.notes = append(notes, "Traffic and releases are left out, as no Service that USC can route selects these pods.")
		return nil
	}
	if len(routable) > 1 {
		s.notes = []string{"Other Services select these pods too. Calls through them aren't routed, and reach a release's candidate at once."}
	}
	return cmp.Or(named(routable, s.deployment.Name), &routable[0])
}

func (s *starter) manifest() *v1alpha1.SchedulingContext {
	sc := &v1alpha1.SchedulingContext{ObjectMeta: metav1.ObjectMeta{Name: s.sc.Name, Namespace: s.sc.Namespace}, Spec: s.sc.Spec}
	sc.SetGroupVersionKind(contextKind)
	return sc
}

func (s *starter) printYAML(to *printer, manifest *v1alpha1.SchedulingContext) error {
	text, err := yaml.Marshal(manifest)
	for line := range strings.Lines(string(text)) {
		to.line(plain("%s", line))
	}
	if len(manifest.Spec.Constraints) > 0 {
		return err
	}
	if !strings.Contains(string(text), "\nspec:") {
		to.line(dim("# spec:"))
	}
	version, _ := constraint.BizVersion(s.deployment.Spec.Template.Labels)
	for _, hint := range []string{
		"constraints:                 # where pods run, and which versions may",
		"- {key: region, operator: In, values: [REGION]}",
		"- {key: biz-version, operator: In, values: [" + cmp.Or(version, "VERSION") + "]}",
		"computeProfile: PROFILE      # kubectl get computeprofiles",
	} {
		to.line(dim("  # %s", hint))
	}
	to.line()
	return err
}

// stepsToJoin labels every Deployment behind the Service, as routes can't leave some of its pods out.
func (a *app) stepsToJoin(s *starter) []string {
	steps := []string{"Apply the context first. Then put its label on the pod template, which rolls the pods as usual:"}
	patch := fmt.Sprintf(`{"spec":{"template":{"metadata":{"labels":{%q:%q}}}}}`, v1alpha1.LabelContext, s.sc.Name)
	for _, d := range s.deployments.Items {
		if d.Name != s.deployment.Name && !selects(s.service, &d) || rollout.ContextOf(&d) == s.sc.Name {
			continue
		}
		if steps = append(steps, "  "+a.kubectl("patch", "deployment", d.Name, "-p", patch)); d.Spec.Paused {
			steps = append(steps, "  "+a.kubectl("rollout", "resume", "deployment/"+d.Name))
		}
	}
	if len(steps) == 1 {
		steps = []string{"The pod template has the context's label already. After applying the context:"}
	}
	steps = append(steps, "  "+a.kubectl("usc", "status", s.sc.Name, "--wait", "--timeout=10m"), "Put the label in your manifests too, or their next apply may take it away.")
	if _, label := constraint.BizVersion(s.deployment.Spec.Template.Labels); label == "" && s.sc.Spec.Release != nil {
		steps = append(steps, "With a label "+constraint.KeyBizVersion+" there, releases show versions instead of hashes.")
	}
	return steps
}
