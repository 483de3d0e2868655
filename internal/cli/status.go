package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/explain"
	"github.com/usc-scheduler/usc/internal/view"
)

func (a *app) statusCommand() *cobra.Command {
	var live bool
	var waiting waitFlags
	command := &cobra.Command{
		Use:   "status [CONTEXT | KIND/NAME]",
		Short: "Show a context's four layers, or wait for a change to go live",
		Example: `  kubectl usc status -A                           # a line for each context
  kubectl usc status pay --watch                  # a live tree
  kubectl apply -f pay.yaml && kubectl usc status pay --wait --timeout=30m`,
		ValidArgsFunction: a.completeTarget(ofContexts...),
	}
	a.addOutput(command)
	a.addAllNamespaces(command)
	command.Flags().BoolVarP(&live, "watch", "w", false, "Keep showing changes")
	waiting.add(command, "what was last applied is live")
	command.MarkFlagsMutuallyExclusive("watch", "wait")
	return a.verb(command, 0, 2, func(ctx context.Context, args []string) error {
		switch {
		case len(args) == 0 && waiting.wait:
			return usageError(command, errors.New("--wait needs the name of a context"))
		case len(args) == 0:
			return a.display(ctx, live, []source{{contextKind, []client.ListOption{a.scope()}}}, a.statusList)
		}
		s, err := a.subjectOf(ctx, args)
		if err != nil {
			return err
		}
		if waiting.wait {
			return a.statusWait(ctx, s, waiting)
		}
		joined := []client.ListOption{a.scope(), client.MatchingLabels{v1alpha1.LabelContext: s.context}}
		sources := []source{byName(contextKind, a.namespace, s.context), {podKind, joined}, {releaseKind, joined}}
		return a.display(ctx, live, sources, func(ctx context.Context) error { return a.statusTree(ctx, s.context) })
	})
}

// display runs print once, or again whenever its output would change.
func (a *app) display(ctx context.Context, live bool, sources []source, print func(context.Context) error) error {
	if !live {
		return print(ctx)
	}
	var last string
	err := a.repeat(ctx, sources, func(ctx context.Context) (bool, error) {
		err := print(ctx)
		frame := a.out.take()
		if err != nil || frame == last {
			return false, err
		}
		_, err = io.WriteString(a.Out, a.framed(frame, last == ""))
		last = frame
		return err != nil, err
	})
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// framed redraws a terminal in place, and elsewhere follows the frame before.
func (a *app) framed(frame string, first bool) string {
	switch {
	case a.format == "" && a.out.measure():
		lines := strings.Split(strings.TrimSuffix(frame, "\n"), "\n")
		if room := a.out.height - 2; room > 0 && len(lines) > room {
			lines = append(lines[:room], fmt.Sprintf("… and %d more lines", len(lines)-room))
		}
		// Long lines are cut, as wrapping would scroll the top away.
		return "\x1b[H\x1b[?7l\x1b[K" + strings.Join(lines, "\n\x1b[K") + "\x1b[?7h\n\x1b[J"
	case first || a.format == "json":
		return frame
	case a.format == "yaml":
		return "---\n" + frame
	}
	return "\n" + frame
}

func age(since time.Time) span { return plain("%s", duration.HumanDuration(time.Since(since))) }

func (a *app) statusList(ctx context.Context) error {
	var list v1alpha1.SchedulingContextList
	if err := together(func() error { return a.client.List(ctx, &list, a.scope()) }, func() error { return a.readAliases(ctx) }); err != nil {
		return err
	}
	facts := make([]explain.Facts, len(list.Items))
	var reads []func() error
	for i := range facts {
		facts[i] = explain.Facts{Context: &list.Items[i], Aliases: a.aliases}
		if a.format == "" {
			reads = append(reads, a.releaseReads(ctx, &facts[i])...)
		}
	}
	if err := together(reads...); err != nil {
		return err
	}
	type line struct {
		Namespace string                   `json:"namespace"`
		Name      string                   `json:"name"`
		Ready     view.Condition           `json:"ready"`
		Placement view.Counts              `json:"placement"`
		Release   *v1alpha1.ReleaseSummary `json:"release,omitempty"`
	}
	var lines []line
	rows := []row{heading("NAMESPACE", "NAME", "STATE", "PODS", "RELEASE", "ATTENTION")}
	for i := range list.Items {
		sc, findings := &list.Items[i], explain.Context(facts[i])
		// The constraints aren't shown here, and compiling them would take most of the time.
		sc.Spec.Constraints = nil
		picture, release, attention := view.OfContext(view.Objects{Context: sc}), "-", span{}
		lines = append(lines, line{sc.Namespace, sc.Name, picture.Ready, picture.Placement.Counts, sc.Status.Release})
		if r := sc.Status.Release; r != nil {
			release = string(r.Phase)
		}
		if len(findings) > 0 && findings[0].NeedsAttention() {
			attention = span{findings[0].Summary, severityMarks[findings[0].Severity].style}
		}
		rows = append(rows, row{plain("%s", sc.Namespace), plain("%s", sc.Name), state(picture.Ready), plain("%d", picture.Placement.Pods), plain("%s", release), attention})
	}
	return show(a, listOf(lines), func() { a.printList(rows, "contexts", "status") })
}

func (a *app) where() string {
	if a.allNamespaces {
		return "in the cluster"
	}
	return "in namespace " + a.namespace
}

// none says that a verb's list is empty, which is often for want of -n.
func (a *app) none(of, verb string) span {
	if a.allNamespaces {
		return plain("There are no %s %s.", of, a.where())
	}
	return plain("There are no %s %s. To look everywhere: %s", of, a.where(), a.pasteable("kubectl usc "+verb+" -A"))
}

// printList prints a verb's rows under a heading. Their first column is the namespace, which only -A shows.
func (a *app) printList(rows []row, of, verb string) {
	if len(rows) == 1 {
		a.out.line(a.none(of, verb))
		return
	}
	for i := range rows {
		if !a.allNamespaces {
			rows[i] = rows[i][1:]
		}
	}
	a.out.table(rows)
}

func state(c view.Condition) span {
	switch reason := cmp.Or(c.Reason, "Pending"); c.Status {
	case "True":
		return green("%s", reason)
	case "False":
		return red("%s", reason)
	default:
		return yellow("%s", reason)
	}
}

// picture is what `status NAME -o json` prints.
type picture struct {
	view.Context
	Findings []explain.Finding `json:"findings"`
}

func (a *app) statusTree(ctx context.Context, name string) error {
	var f explain.Facts
	var objects view.Objects
	if err := together(
		func() (err error) {
			if f.Context, err = a.context(ctx, name); err != nil {
				return err
			}
			return a.references(ctx, &f)
		},
		func() (err error) {
			objects.Pods, err = a.pods(ctx, a.namespace, name)
			return a.without("pods", err)
		},
		func() (err error) {
			objects.Releases, err = a.releases(ctx, a.namespace, name)
			return a.without("GrayReleases", err)
		},
		func() error { return a.readAliases(ctx) },
	); err != nil {
		return err
	}
	if summary := f.Context.Status.Release; summary != nil {
		f.Release = named(objects.Releases, summary.Name)
	}
	f.Aliases = a.aliases
	objects.Context, objects.UnitMap, objects.Profile, objects.Aliases = f.Context, f.UnitMap, f.Profile, f.Aliases
	p := picture{view.OfContext(objects), a.aimed(explain.Context(f))}
	return show(a, p, func() { a.printTree(p) })
}
