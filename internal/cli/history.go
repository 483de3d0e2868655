package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/rollout"
	"github.com/usc-scheduler/usc/internal/view"
)

func (a *app) historyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "history [CONTEXT | KIND/NAME]",
		Short: "List releases, newest first, or show one with its steps and evidence",
		Example: `  kubectl usc history pay
  kubectl usc history grayrelease/pay-5659c95f69`,
		ValidArgsFunction: a.completeTarget(ofContexts...),
	}
	a.addOutput(command)
	a.addAllNamespaces(command)
	return a.verb(command, 0, 2, a.history)
}

func (a *app) history(ctx context.Context, args []string) error {
	if len(args) == 0 {
		var list v1alpha1.GrayReleaseList
		if err := a.client.List(ctx, &list, a.scope()); err != nil {
			return err
		}
		return a.showHistory(list.Items)
	}
	s, err := a.subjectOf(ctx, args)
	if err != nil {
		return err
	}
	if s.release != nil {
		r := view.OfRelease(s.release)
		return show(a, r, func() {
			a.out.line(bold("%s  ", r.Name), phase(r.Phase), plain("  %s", versions(r.ReleaseLine)), dim("  trace-id %s", r.TraceID))
			a.out.indented("    ", func() { a.printSteps(&r) })
		})
	}
	releases, err := a.releasesOf(ctx, s.context)
	if err != nil {
		return err
	}
	return a.showHistory(releases)
}

// releasesOf tells a context without releases from a mistyped name.
func (a *app) releasesOf(ctx context.Context, name string) ([]v1alpha1.GrayRelease, error) {
	releases, err := a.releases(ctx, a.namespace, name)
	if err == nil && len(releases) == 0 {
		_, err = a.context(ctx, name)
	}
	return releases, err
}

func (a *app) showHistory(releases []v1alpha1.GrayRelease) error {
	type entry struct {
		Namespace string `json:"namespace"`
		Context   string `json:"context"`
		view.ReleaseLine
	}
	slices.SortFunc(releases, func(a, b v1alpha1.GrayRelease) int { return rollout.OldestFirst(b, a) })
	var entries []entry
	rows := []row{heading("NAMESPACE", "NAME", "VERSION", "PHASE", "STEP", "AGE", "TRACE-ID", "MESSAGE")}
	for i := range releases {
		e := entry{releases[i].Namespace, releases[i].Spec.Context, view.OfRelease(&releases[i]).ReleaseLine}
		entries = append(entries, e)
		rows = append(rows, row{
			plain("%s", e.Namespace), plain("%s", e.Name), plain("%s", versions(e.ReleaseLine)), phase(e.Phase),
			plain("%d/%d", e.Step, e.StepCount), age(e.Started), dim("%s", e.TraceID), plain("%s", e.Message),
		})
	}
	return show(a, listOf(entries), func() { a.printList(rows, "releases", "history") })
}
