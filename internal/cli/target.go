package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/rollout"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// target is what a command line names: NAME, KIND/NAME or KIND NAME.
type target struct {
	kind schema.GroupVersionKind
	name string
	// bare is true if no kind was given, so that kind is the verb's first.
	bare bool
}

var shortKinds = map[string]schema.GroupVersionKind{"usc": contextKind, "context": contextKind, "release": releaseKind, "deploy": deploymentKind, "po": podKind, "profile": profileKind}

func lower(kind schema.GroupVersionKind) string { return strings.ToLower(kind.Kind) }

// kindNamed reads a kind as kubectl does: in any case, singular or plural, with or without its group.
func kindNamed(word string, kinds []schema.GroupVersionKind) (schema.GroupVersionKind, bool) {
	word, _, _ = strings.Cut(strings.ToLower(word), ".")
	word = strings.TrimSuffix(word, "s")
	at := slices.IndexFunc(kinds, func(kind schema.GroupVersionKind) bool { return lower(kind) == word || shortKinds[word] == kind })
	return kinds[max(at, 0)], at >= 0
}

func parseTarget(args []string, kinds ...schema.GroupVersionKind) (target, error) {
	word, name, hasKind := strings.Cut(strings.Join(args, "/"), "/")
	if !hasKind && word != "" {
		return target{kind: kinds[0], name: word, bare: true}, nil
	}
	kind, known := kindNamed(word, kinds)
	if !known || name == "" || strings.Contains(name, "/") {
		var forms []string
		for _, kind := range kinds {
			forms = append(forms, lower(kind)+"/NAME")
		}
		return target{}, fmt.Errorf("%q names nothing that this verb takes; give one NAME, or %s. The namespace goes in -n", strings.Join(args, " "), strings.Join(forms, ", "))
	}
	return target{kind: kind, name: name}, nil
}

// ofContexts are the kinds that lead to a context.
var ofContexts = []schema.GroupVersionKind{contextKind, deploymentKind, releaseKind, podKind}

// subject is a target with the name of its context, and the release if it named one.
type subject struct {
	target
	context string
	release *v1alpha1.GrayRelease
	// trace is that of a pod or a release.
	trace tracing.Parent
}

func (a *app) subjectOf(ctx context.Context, args []string) (subject, error) {
	t, err := parseTarget(args, ofContexts...)
	if err != nil {
		return subject{}, err
	}
	return a.follow(ctx, t)
}

func (a *app) follow(ctx context.Context, t target) (s subject, err error) {
	if a.allNamespaces {
		return s, errors.New("a name can't be looked up across all namespaces; use -n")
	}
	switch s.target = t; t.kind {
	case contextKind:
		s.context = t.name
	case releaseKind:
		s.release = &v1alpha1.GrayRelease{}
		err = a.get(ctx, t.name, s.release)
		s.context, s.trace = s.release.Spec.Context, rollout.Trace(s.release)
	case deploymentKind:
		var d appsv1.Deployment
		err = a.get(ctx, t.name, &d)
		s.context = rollout.ContextOf(&d)
	case podKind:
		var pod corev1.Pod
		err = a.get(ctx, t.name, &pod)
		s.context, s.trace = pod.Labels[v1alpha1.LabelContext], tracing.Of(&pod)
	}
	if err == nil && s.context == "" {
		err = a.notJoined(t)
	}
	return s, err
}

func (a *app) notJoined(t target) error {
	deployment := "DEPLOYMENT"
	if t.kind == deploymentKind {
		deployment = t.name
	}
	return fmt.Errorf("%s %q has joined no context, as it lacks the pod label %s\nTo start: %s", lower(t.kind), t.name, v1alpha1.LabelContext, a.kubectl("usc", "init", deployment))
}

func (a *app) context(ctx context.Context, name string) (*v1alpha1.SchedulingContext, error) {
	sc := &v1alpha1.SchedulingContext{}
	err := a.get(ctx, name, sc)
	if apierrors.IsNotFound(err) && !notServed(err) {
		return nil, missing{fmt.Sprintf("namespace %q has no SchedulingContext %q\nSee which there are: %s", a.namespace, name, a.pasteable("kubectl usc status -A")), err}
	}
	return sc, err
}

// missing is a NotFound in better words.
type missing struct {
	text  string
	cause error
}

func (m missing) Error() string { return m.text }
func (m missing) Unwrap() error { return m.cause }
