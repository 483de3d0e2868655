package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/explain"
	"github.com/usc-scheduler/usc/internal/preview"
)

// forecast is what `plan` prints.
type forecast struct {
	Objects []*planned `json:"objects"`
	// Contexts holds those on which the change has an effect, and Unaffected counts the others that it touches.
	Contexts   []preview.Effect `json:"contexts"`
	Unaffected int              `json:"unaffected"`
}

func (a *app) planCommand() *cobra.Command {
	var o applyOptions
	command := &cobra.Command{
		Use:   "plan -f FILE",
		Short: "Show what applying a file would do to nodes, pods, routes, users and releases",
		Long: "Show what applying a file would do to nodes, pods, routes, users and releases.\n\n" +
			"The server checks each object in a dry run, and nothing is written. It exits with 2 if an object or a version would be refused.",
		Example: `  kubectl usc plan -f pay.yaml
  helm template pay ./chart | kubectl usc plan -f -`,
	}
	a.addOutput(command)
	a.addAliases(command)
	command.Flags().StringSliceVarP(&o.files, "filename", "f", nil, "A file, a directory, or - for stdin")
	command.Flags().BoolVarP(&o.recursive, "recursive", "R", false, "Read directories within directories")
	command.Flags().BoolVar(&o.serverSide, "server-side", false, "Foresee a server-side apply that forces conflicts")
	command.Flags().StringVar(&o.fieldManager, "field-manager", "kubectl", "Who would apply it, with --server-side")
	_ = command.MarkFlagFilename("filename", "yaml", "yml", "json") // The flag exists.
	return a.verb(command, 0, 0, func(ctx context.Context, _ []string) error {
		if len(o.files) == 0 {
			return usageError(command, errors.New("give -f FILE, or -f - to read stdin"))
		}
		return a.plan(ctx, o)
	})
}

func (a *app) plan(ctx context.Context, o applyOptions) error {
	objects, err := a.readManifests(o)
	if err != nil {
		return err
	}
	reads := []func() error{func() error { return a.readAliases(ctx) }}
	for _, p := range objects {
		reads = append(reads, func() error { return a.dryApply(ctx, p, o) })
	}
	if err := together(reads...); err != nil {
		return err
	}
	result := forecast{Objects: objects, Contexts: []preview.Effect{}}
	effects, err := a.effects(ctx, objects)
	if err != nil {
		return err
	}
	var refused []string
	for _, p := range objects {
		if p.Refusal != "" {
			refused = append(refused, p.String())
		}
	}
	for _, e := range effects {
		if e.None() {
			result.Unaffected++
			continue
		}
		result.Contexts = append(result.Contexts, e)
		for _, w := range e.Workloads {
			if w.Outcome == preview.Refused {
				refused = append(refused, "the version of deployment/"+w.Deployment)
			}
		}
	}
	if err := show(a, result, func() { a.printForecast(result) }); err != nil || len(refused) == 0 {
		return err
	}
	return bad("%s would be refused", some(refused))
}

func (a *app) printForecast(f forecast) {
	const maxContexts = 20
	for _, p := range f.Objects {
		if p.Refusal != "" {
			a.out.line(plain("%s ", p), red("refused: %s", p.Refusal))
			continue
		}
		a.out.line(plain("%s ", p), dim("%s", p.Result))
		if p.Users != nil {
			a.out.indented("    ", func() { a.printMoves(*p.Users) })
		}
	}
	slices.SortStableFunc(f.Contexts, func(a, b preview.Effect) int {
		return len(b.Problems) + len(b.Mismatched) - len(a.Problems) - len(a.Mismatched)
	})
	for _, e := range f.Contexts[:min(len(f.Contexts), maxContexts)] {
		a.out.line()
		a.out.line(bold("%s/%s", e.Namespace, e.Context))
		a.out.indented("    ", func() { a.out.table(slices.Concat(placementRows(e), trafficRows(e))) })
	}
	a.out.line()
	if more := len(f.Contexts) - maxContexts; more > 0 {
		a.out.line(dim("… and %d more contexts, which -o yaml shows", more))
	}
	a.out.line(plain("Nodes, pods, routes or releases would change for %s. Nothing was written.", explain.Count(len(f.Contexts), "context")))
}

func placementRows(e preview.Effect) (rows []row) {
	for _, problem := range e.Problems {
		rows = append(rows, row{dim("Problem"), red("%s", problem)})
	}
	if pool := e.Nodes; pool != nil {
		rows = append(rows, row{dim("Nodes"), plain("%d → %d may take new pods", pool.Before, pool.After)})
		if len(pool.Gained) > 0 {
			rows = append(rows, row{{}, green("+ %s", some(pool.Gained))})
		}
		if len(pool.Lost) > 0 {
			rows = append(rows, row{{}, red("- %s", some(pool.Lost))})
		}
	}
	pods := func(groups []preview.Pods, style, would string) {
		for _, group := range groups[:min(len(groups), maxTreeRows)] {
			rows = append(rows, row{dim("Pods"), {fmt.Sprintf("%d would %s %s", len(group.Names), would, group.Cause), style}}, row{{}, dim("%s", some(group.Names))})
		}
		if more := len(groups) - maxTreeRows; more > 0 {
			rows = append(rows, row{{}, dim("… and %d more causes", more)})
		}
	}
	pods(e.Mismatched, yellow("").style, "stop matching, and keep running:")
	pods(e.Matched, green("").style, "match again. Now")
	pods(e.Rescored, "", "change capacity score,")
	return rows
}

func trafficRows(e preview.Effect) (rows []row) {
	for _, r := range e.Routes {
		text := plain("%s: %s → %s", r.Name, r.Before, r.After)
		switch {
		case r.Before == "":
			text = green("+ %s: %s", r.Name, r.After)
		case r.After == "":
			text = red("- %s: %s", r.Name, r.Before)
		case r.Before == r.After:
			text = plain("%s: %s", r.Name, r.After)
		}
		if r.OtherUsers {
			text.text += " (its users change)"
		}
		rows = append(rows, row{dim("Route"), text})
	}
	for _, s := range e.Shares {
		side := "stable"
		if s.Release != "" {
			side = "candidate"
		}
		rows = append(rows, row{dim("Share"), plain("%s: %s → %s", strings.TrimSpace(s.Unit+" "+side), v1alpha1.FormatPermille(s.Before), v1alpha1.FormatPermille(s.After))})
	}
	for _, w := range e.Workloads {
		text := plain("deployment/%s: %s", w.Deployment, w.Message)
		if w.Outcome == preview.Refused {
			text = red("%s", text.text)
		}
		rows = append(rows, row{dim("%s", w.Outcome), text})
	}
	return rows
}
