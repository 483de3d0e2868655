package cli

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/explain"
)

var explainable = append(slices.Clip(ofContexts), unitMapKind)

func (a *app) explainCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "explain [CONTEXT | POD | KIND/NAME]",
		Short: "Say what is wrong and how to fix it, or why a pod is where it is",
		Example: `  kubectl usc explain -A          # everything that needs attention, worst first
  kubectl usc explain pay         # one context, constraint by constraint
  kubectl usc explain pod/pay-x   # why it runs on its node, or why it waits`,
		ValidArgsFunction: a.completeTarget(explainable...),
	}
	a.addOutput(command)
	a.addAllNamespaces(command)
	a.addAliases(command)
	return a.verb(command, 0, 2, a.explain)
}

func (a *app) explain(ctx context.Context, args []string) error {
	if len(args) == 0 {
		return a.explainAll(ctx)
	}
	t, err := parseTarget(args, explainable...)
	switch {
	case err != nil:
		return err
	case t.kind == podKind && !a.allNamespaces:
		return a.explainPod(ctx, t)
	case t.kind == unitMapKind:
		m := &v1alpha1.UnitMap{}
		if err := a.get(ctx, t.name, m); err != nil {
			return err
		}
		return a.showFindings(explain.UnitMap(m), green("Every service's routes follow UnitMap %s.", m.Name))
	}
	s, err := a.follow(ctx, t)
	if err != nil {
		return err
	}
	if err = a.explainContext(ctx, s.context); t.bare && apierrors.IsNotFound(err) {
		t.kind = podKind
		if podErr := a.explainPod(ctx, t); !apierrors.IsNotFound(podErr) {
			return podErr
		}
	}
	return err
}

// facts reads what a context's findings are made from.
func (a *app) facts(ctx context.Context, name string) (f explain.Facts, err error) {
	err = together(
		func() (err error) {
			if f.Context, err = a.context(ctx, name); err != nil {
				return err
			}
			return together(func() error { return a.references(ctx, &f) }, func() (err error) {
				if summary := f.Context.Status.Release; summary != nil {
					f.Release, err = optional[v1alpha1.GrayRelease](ctx, a, "GrayRelease", summary.Name)
				}
				return err
			})
		},
		func() error { return a.readAliases(ctx) },
	)
	f.Aliases = a.aliases
	return f, err
}

func (a *app) explainContext(ctx context.Context, name string) error {
	var f explain.Facts
	var nodes map[string]map[string]string
	if err := together(
		func() (err error) { f, err = a.facts(ctx, name); return err },
		func() (err error) { nodes, err = a.nodeLabels(ctx); return err },
	); err != nil {
		return err
	}
	if nodes != nil {
		a.doubtAliases(f)
	}
	answer := struct {
		Findings    []explain.Finding `json:"items"`
		Constraints []explain.Check   `json:"constraints"`
	}{a.aimed(explain.Context(f)), f.Checks(nodes)}
	return show(a, answer, func() {
		a.printFindings(answer.Findings, green("Nothing is wrong with %s/%s.", a.namespace, name))
		if len(answer.Constraints) > 0 {
			a.out.line()
			a.printChecks(answer.Constraints, len(nodes))
		}
	})
}

func (a *app) explainAll(ctx context.Context) error {
	var (
		contexts v1alpha1.SchedulingContextList
		maps     v1alpha1.UnitMapList
		profiles v1alpha1.ComputeProfileList
	)
	var mapsErr, profilesErr error
	joined := metadataOf(replicaSetKind)
	if err := together(
		func() error { return a.client.List(ctx, &contexts, a.scope()) },
		func() error {
			return a.without("ReplicaSets", a.client.List(ctx, joined, a.scope(), client.HasLabels{v1alpha1.LabelContext}))
		},
		func() error { mapsErr = a.client.List(ctx, &maps); return nil },
		func() error { profilesErr = a.client.List(ctx, &profiles); return nil },
		func() error { return a.readAliases(ctx) },
	); err != nil {
		return err
	}

	all := make([]explain.Facts, len(contexts.Items))
	var reads []func() error
	for i := range all {
		f, sc := &all[i], &contexts.Items[i]
		*f = explain.Facts{Context: sc, UnitMap: named(maps.Items, sc.UnitMapName()), Profile: named(profiles.Items, sc.Spec.ComputeProfile), Aliases: a.aliases}
		if sc.UnitMapName() != "" && mapsErr != nil || sc.Spec.ComputeProfile != "" && profilesErr != nil {
			reads = append(reads, func() error { return a.references(ctx, f) })
		}
		reads = append(reads, a.releaseReads(ctx, f)...)
	}
	var missing []explain.Finding
	reads = append(reads, func() (err error) { missing, err = a.missingContexts(ctx, joined.Items, contexts.Items); return err })
	if err := together(reads...); err != nil {
		return err
	}
	findings := append(explain.All(all), missing...)
	explain.Sort(findings)

	calm := green("Nothing needs attention among %s %s.", explain.Count(len(all), "context"), a.where())
	if len(all) == 0 {
		calm = a.none("contexts", "explain")
	}
	return a.showFindings(findings, calm)
}

// missingContexts reads in full only the ReplicaSets whose context isn't there.
func (a *app) missingContexts(ctx context.Context, joined []metav1.PartialObjectMetadata, contexts []v1alpha1.SchedulingContext) ([]explain.Finding, error) {
	exists := map[client.ObjectKey]bool{}
	for i := range contexts {
		exists[client.ObjectKeyFromObject(&contexts[i])] = true
	}
	joined = slices.DeleteFunc(joined, func(set metav1.PartialObjectMetadata) bool {
		return exists[client.ObjectKey{Namespace: set.Namespace, Name: set.Labels[v1alpha1.LabelContext]}]
	})
	found, reads := make([][]explain.Finding, len(joined)), make([]func() error, len(joined))
	for i := range joined {
		reads[i] = func() error {
			var set appsv1.ReplicaSet
			err := a.client.Get(ctx, client.ObjectKeyFromObject(&joined[i]), &set)
			found[i] = explain.MissingContext(&set)
			return a.without("ReplicaSets", client.IgnoreNotFound(err))
		}
	}
	err := together(reads...)
	return slices.Concat(found...), err
}

func named[T any, P interface {
	*T
	client.Object
}](objects []T, name string) P {
	for i := range objects {
		if object := P(&objects[i]); object.GetName() == name {
			return object
		}
	}
	return nil
}

// aimed points the fixes at the cluster that the findings are from.
func (a *app) aimed(findings []explain.Finding) []explain.Finding {
	for _, found := range findings {
		for i, fix := range found.Fixes {
			found.Fixes[i].Command = a.pasteable(fix.Command)
		}
	}
	return append([]explain.Finding{}, findings...)
}

func (a *app) showFindings(findings []explain.Finding, calm span) error {
	return show(a, listOf(a.aimed(findings)), func() { a.printFindings(findings, calm) })
}

var severityMarks = map[explain.Severity]span{explain.Error: red("✗ error"), explain.Warning: yellow("! warning"), explain.Info: cyan("· info")}

func (a *app) printFindings(findings []explain.Finding, calm span) {
	if len(findings) == 0 {
		a.out.line(calm)
	}
	for i, found := range findings {
		if i > 0 {
			a.out.line()
		}
		about := found.Source
		if found.Context != "" {
			about = found.Namespace + "/" + found.Context
		}
		a.out.line(severityMarks[found.Severity], bold("  %s: %s", about, found.Summary))
		a.out.indented("    ", func() { a.printFinding(found) })
	}
}

func (a *app) printFinding(found explain.Finding) {
	var rows []row
	add := func(label string, cells ...span) { rows = append(rows, append(row{dim("%s", label)}, cells...)) }
	if found.Detail != "" {
		a.out.line(plain("%s", found.Detail))
	}
	if found.Constraint != "" {
		add("Constraint", plain("%s  (%s, %s)", found.Constraint, found.Source, found.Field))
	}
	for _, value := range found.Values {
		add("Found", red("%s", offender(value)))
	}
	for i, fix := range found.Fixes {
		add([]string{"Fix", "Or"}[min(i, 1)], plain("%s", fix.Text))
		if fix.Command != "" {
			add("", cyan("%s", fix.Command))
		}
	}
	if found.TraceID != "" {
		add("Trace-id", plain("%s", found.TraceID))
	}
	a.out.table(rows)
}

func offender(o v1alpha1.OffendingValue) string {
	text := "no such label"
	if o.Value != nil {
		text = strconv.Quote(*o.Value)
	}
	if o.Pods > 0 {
		text += " for " + explain.Count(o.Pods, "pod")
	}
	return text + " of " + cmp.Or(o.Workload, "the context")
}
