package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/explain"
	"github.com/usc-scheduler/usc/internal/rollout"
)

// order is one of the verbs that steer a release.
type order struct {
	verb, did, short string
	// action is what it sets. Approve and resume set none.
	action v1alpha1.Action
}

var orders = []order{
	{"approve", "approved", "Approve a release's current step", ""},
	{"pause", "paused", "Keep a release at its current share", v1alpha1.ActionPause},
	{"resume", "resumed", "Let a paused release go on", ""},
	{"promote", "promoted", "Skip a release's remaining steps", v1alpha1.ActionPromote},
	{"abort", "aborted", "Roll a running release back", v1alpha1.ActionAbort},
	{"retry", "retried", "Release the same template again, from step one", v1alpha1.ActionRetry},
	{"undo", "undone", "Put the stable template back in the Deployment, also after a promotion", v1alpha1.ActionUndo},
}

func (a *app) steerCommands() (commands []*cobra.Command) {
	for _, o := range orders {
		var dry dryRun
		var step int32
		command := &cobra.Command{
			Use: o.verb + " CONTEXT | KIND/NAME", Short: o.short,
			Example: fmt.Sprintf("  kubectl usc %[1]s pay                          # the context's latest release\n"+
				"  kubectl usc %[1]s grayrelease/pay-5659c95f69   # this one, and no newer", o.verb),
			ValidArgsFunction: a.completeTarget(contextKind, deploymentKind, releaseKind),
		}
		a.addOutput(command)
		dry.add(command)
		if o.verb == "approve" {
			command.Flags().Int32Var(&step, "step", 0, "Approve only if the release is at this step, even before its traffic has moved")
		}
		commands = append(commands, a.verb(command, 1, 2, func(ctx context.Context, args []string) error { return a.steer(ctx, args, o, step, dry) }))
	}
	return commands
}

func (a *app) steer(ctx context.Context, args []string, o order, step int32, dry dryRun) error {
	r, siblings, err := a.releaseToSteer(ctx, args)
	if err != nil {
		return err
	}
	operations, err := o.operations(r, siblings, step)
	if err == nil && len(operations) > 0 && (o.action == v1alpha1.ActionRetry || o.action == v1alpha1.ActionUndo) {
		err = a.stillDeployed(ctx, r)
	}
	if err != nil {
		return fmt.Errorf("can't %s GrayRelease %q of %s: %w\nSee its releases: %s", o.verb, r.Name, explain.Version(&r.Spec.Candidate), err, a.kubectl("usc", "history", r.Spec.Context))
	}
	did := fmt.Sprintf("%s (%s, step %d)", o.did, explain.Version(&r.Spec.Candidate), r.Status.Step)
	if len(operations) == 0 {
		did = "unchanged (already " + o.did + ")"
	} else if err := a.patch(ctx, r, dry, operations...); err != nil {
		return err
	}
	if o.verb == "approve" && r.Spec.Action == v1alpha1.ActionPause {
		a.warn("the release stays paused until: %s", a.kubectl("usc", "resume", r.Spec.Context))
	}
	r.ManagedFields = nil
	r.SetGroupVersionKind(releaseKind)
	return show(a, r, func() { a.printDone("grayrelease", r.Name, did, dry) })
}

// releaseToSteer returns the named release, or else the context's latest, and its siblings where they were read.
func (a *app) releaseToSteer(ctx context.Context, args []string) (*v1alpha1.GrayRelease, []v1alpha1.GrayRelease, error) {
	t, err := parseTarget(args, contextKind, deploymentKind, releaseKind)
	if err != nil {
		return nil, nil, err
	}
	s, err := a.follow(ctx, t)
	if err != nil || s.release != nil {
		return s.release, nil, err
	}
	releases, err := a.releasesOf(ctx, s.context)
	for i := len(releases) - 1; i >= 0 && err == nil; i-- {
		if t.kind != deploymentKind || releases[i].Spec.Deployment == t.name {
			return &releases[i], releases, nil
		}
	}
	if err == nil {
		err = fmt.Errorf("%s %q has had no release, so nothing was changed", lower(t.kind), t.name)
	}
	return nil, nil, err
}

// operations returns none if the order has been given already, and an error if it makes no sense.
func (o order) operations(r *v1alpha1.GrayRelease, siblings []v1alpha1.GrayRelease, step int32) ([]explain.Operation, error) {
	set := explain.Op("add", "/spec/action", o.action)
	stopped := r.Spec.Action == v1alpha1.ActionAbort || r.Spec.Action == v1alpha1.ActionRetry || r.Spec.Action == v1alpha1.ActionUndo
	switch {
	case o.action != "" && r.Spec.Action == o.action && (o.action != v1alpha1.ActionPause && o.action != v1alpha1.ActionPromote || !rollout.Ended(r)):
		return nil, nil
	case o.action == v1alpha1.ActionRetry || o.action == v1alpha1.ActionUndo:
		if cause := rollout.Futile(o.action, r, siblings); cause != "" {
			return nil, errors.New(cause)
		}
		return []explain.Operation{set}, nil
	case o.action == v1alpha1.ActionAbort && r.SideBySide() && r.Status.Stage == v1alpha1.StageHandingOver:
		return []explain.Operation{set}, nil
	case rollout.Ended(r):
		return nil, fmt.Errorf("it has ended as %s, and nothing was changed", r.Status.Phase)
	case stopped:
		return nil, errors.New("it is being rolled back")
	case r.Status.Stage == v1alpha1.StageHandingOver:
		return nil, errors.New("it has passed its steps, and only `undo` goes back")
	case o.action == v1alpha1.ActionAbort:
		return []explain.Operation{set}, nil // Whatever step it has reached by now.
	}

	asRead := []explain.Operation{explain.Op("test", "/metadata/generation", r.Generation)}
	if r.Status.Step > 0 {
		asRead = append(asRead, explain.Op("test", "/status/step", r.Status.Step))
	}
	switch {
	case o.verb == "approve":
		return approval(r, step, asRead)
	case o.verb != "resume":
		return append(asRead, set), nil
	case r.Spec.Action != v1alpha1.ActionPause:
		return nil, fmt.Errorf("nobody has paused it. %s", r.Status.Message)
	}
	return append(asRead, explain.Operation{Op: "remove", Path: "/spec/action"}), nil
}

func approval(r *v1alpha1.GrayRelease, step int32, asRead []explain.Operation) ([]explain.Operation, error) {
	switch at := r.Status.Step; {
	case step > 0 && r.Spec.ApprovedStep >= step, step == 0 && at > 0 && r.Spec.ApprovedStep >= at:
		return nil, nil
	case at == 0:
		return nil, fmt.Errorf("it hasn't begun its steps. %s", r.Status.Message)
	case step != 0 && step != at:
		return nil, fmt.Errorf("it is at step %d, not %d", at, step)
	// So a command that is repeated doesn't approve a step that nobody has seen.
	case step == 0 && r.Status.Stage != v1alpha1.StageObserving:
		return nil, fmt.Errorf("step %d doesn't have its traffic yet; to approve it ahead, add --step=%[1]d", at)
	}
	return append(asRead, explain.Op("add", "/spec/approvedStep", r.Status.Step)), nil
}

// stillDeployed refuses a retry or an undo that the controller would ignore.
func (a *app) stillDeployed(ctx context.Context, r *v1alpha1.GrayRelease) error {
	var d appsv1.Deployment
	if err := a.get(ctx, r.Spec.Deployment, &d); err != nil {
		return a.without("the Deployment", err)
	}
	if !rollout.HasCandidate(&d, r) {
		return errors.New("the Deployment no longer has this template")
	}
	return nil
}
