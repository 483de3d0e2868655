package cli

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/usc-scheduler/usc/internal/dashboard/access"
	"github.com/usc-scheduler/usc/internal/explain"
	"github.com/usc-scheduler/usc/internal/tracing"
)

var traceID = regexp.MustCompile(`^(?:00-)?([0-9a-f]{32})(?:-[0-9a-f]{16}-[0-9a-f]{2})?$`)

func (a *app) traceCommand() *cobra.Command {
	var attributes bool
	command := &cobra.Command{
		Use:   "trace [ID | CONTEXT | KIND/NAME]",
		Short: "Draw one decision's way through the layers, or list recent ones",
		Example: `  kubectl usc trace pay                                # a context's recent traces
  kubectl usc trace 4bf92f3577b34da6a3ce929d0e0e4736   # a waterfall
  kubectl usc trace pod/pay-x                          # that of the decision behind a pod`,
		ValidArgsFunction: a.completeTarget(ofContexts...),
	}
	a.addOutput(command)
	a.addAllNamespaces(command)
	command.Flags().BoolVar(&attributes, "attributes", false, "Show each span's attributes")
	return a.verb(command, 0, 2, func(ctx context.Context, args []string) error {
		id, name, err := a.traced(ctx, args)
		if err != nil {
			return err
		}
		dashboard, err := access.NewClient(a.config)
		if err != nil {
			return err
		}
		if id == "" {
			recent, err := dashboard.Traces(ctx, string(a.scope()), name)
			if err != nil {
				return err
			}
			return show(a, listOf(recent), func() { a.printTraces(recent) })
		}
		trace, err := dashboard.Trace(ctx, id)
		if err != nil {
			return err
		}
		return show(a, trace, func() { a.printWaterfall(trace, attributes) })
	})
}

// traced returns the trace that args name, or else the context, or neither.
func (a *app) traced(ctx context.Context, args []string) (id, name string, err error) {
	if len(args) == 0 {
		return "", "", nil
	}
	if match := traceID.FindStringSubmatch(strings.ToLower(args[0])); match != nil {
		return match[1], "", nil
	}
	s, err := a.subjectOf(ctx, args)
	if err == nil && s.kind == contextKind {
		if _, err = a.context(ctx, s.context); s.bare && err != nil {
			err = fmt.Errorf("%q is no trace-id of 32 hex digits, and %w", s.name, err)
		}
	}
	return s.trace.ID(), s.context, err
}

func took(span time.Duration) string {
	switch {
	case span < 10*time.Millisecond:
		return span.Round(10 * time.Microsecond).String()
	case span < 10*time.Second:
		return span.Round(time.Millisecond).String()
	}
	return span.Round(100 * time.Millisecond).String()
}

func (a *app) printTraces(recent []tracing.Summary) {
	rows := []row{heading("NAMESPACE", "TRACE-ID", "CONTEXT", "AGE", "TOOK", "SPANS", "REFUSALS", "DECISION")}
	for _, t := range recent {
		refusals := plain("0")
		if t.Refusals > 0 {
			refusals = red("%d", t.Refusals)
		}
		rows = append(rows, row{plain("%s", t.Namespace), plain("%s", t.ID), plain("%s", t.Context), age(t.Start), plain("%s", took(t.End.Sub(t.Start))), plain("%d", t.Spans), refusals, plain("%s", t.Name)})
	}
	a.printList(rows, "recent traces", "trace")
}

var layerStyles = map[tracing.Layer]string{tracing.LayerPlacement: "34", tracing.LayerTraffic: "32", tracing.LayerUnits: "35", tracing.LayerRelease: "33"}

// nested is a span and its depth.
type nested struct {
	tracing.Span
	depth int
}

// inTreeOrder puts each span after its parent. One whose parent can't be seen is a root.
func inTreeOrder(spans []tracing.Span) (ordered []nested) {
	children, known, done := map[string][]tracing.Span{}, map[string]bool{}, map[string]bool{}
	for _, s := range spans {
		children[s.ParentID], known[s.ID] = append(children[s.ParentID], s), true
	}
	var visit func(s tracing.Span, depth int)
	visit = func(s tracing.Span, depth int) {
		if done[s.ID] {
			return
		}
		ordered, done[s.ID] = append(ordered, nested{s, depth}), true
		for _, child := range children[s.ID] {
			visit(child, depth+1)
		}
	}
	for _, s := range spans {
		if !known[s.ParentID] {
			visit(s, 0)
		}
	}
	return ordered
}

func (a *app) printWaterfall(trace tracing.Trace, attributes bool) {
	const width = 32
	if len(trace.Spans) == 0 {
		return
	}
	start := slices.MinFunc(trace.Spans, func(a, b tracing.Span) int { return a.Start.Compare(b.Start) }).Start
	whole := max(slices.MaxFunc(trace.Spans, func(a, b tracing.Span) int { return a.End.Compare(b.End) }).End.Sub(start), 1)
	column := func(at time.Time) int { return min(int(width*at.Sub(start).Seconds()/whole.Seconds()), width-1) }
	a.out.line(bold("Trace %s", trace.ID), plain("  %s, %s in %s", start.Local().Format(time.DateTime), explain.Count(len(trace.Spans), "span"), took(whole)))

	rows := []row{heading("SPAN", "LAYER", "START", "TOOK", "", "OBJECT")}
	for _, s := range inTreeOrder(trace.Spans) {
		indent, style, from := strings.Repeat("  ", s.depth), layerStyles[s.Layer], column(s.Start)
		drawn := span{strings.Repeat(" ", from) + strings.Repeat("█", max(column(s.End)-from, 0)+1), style}
		if s.Refusal != "" {
			drawn = red("%s", drawn.text)
		}
		rows = append(rows, row{plain("%s%s", indent, s.Name), {string(s.Layer), style}, dim("+%s", took(s.Start.Sub(start))), plain("%s", took(s.End.Sub(s.Start))), drawn, plain("%s", s.Object)})
		if s.Refusal != "" {
			rows = append(rows, row{red("%s  ✗ %s", indent, s.Refusal)})
		}
		for _, key := range slices.Sorted(maps.Keys(s.Attributes)) {
			if attributes {
				rows = append(rows, row{dim("%s  %s: %s", indent, key, s.Attributes[key])})
			}
		}
	}
	a.out.table(rows)
	if trace.Dropped > 0 {
		a.out.line(dim("… and %s past the limit of one trace", explain.Count(trace.Dropped, "span")))
	}
}
