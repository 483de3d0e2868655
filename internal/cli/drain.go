package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/explain"
	"github.com/usc-scheduler/usc/internal/preview"
)

type drainOptions struct {
	percent int32
	dry     dryRun
	waitFlags
}

func (a *app) drainCommand() *cobra.Command {
	o := &drainOptions{}
	command := a.unitCommand(o, &cobra.Command{
		Use:   "drain UNITMAP UNIT",
		Short: "Move a unit's users to its failoverTo, for every service of the map",
		Example: `  kubectl usc drain china east --dry-run        # who would move, and which services lack room
  kubectl usc drain china east --percent=50 --wait`,
	})
	given := command.Flags().String("percent", "100", "How much of the unit to drain, a `number` from 1 to 100")
	command.PreRunE = func(*cobra.Command, []string) error {
		number, err := strconv.Atoi(strings.TrimSuffix(*given, "%"))
		if err != nil || number < 1 || number > 100 {
			return usageError(command, fmt.Errorf("--percent must be a whole number from 1 to 100, not %s; undrain ends a drain", *given))
		}
		o.percent = int32(number)
		return nil
	}
	return command
}

func (a *app) undrainCommand() *cobra.Command {
	return a.unitCommand(&drainOptions{}, &cobra.Command{Use: "undrain UNITMAP UNIT", Short: "Bring a drained unit's users back", Example: "  kubectl usc undrain china east --wait"})
}

func (a *app) unitCommand(o *drainOptions, command *cobra.Command) *cobra.Command {
	a.addOutput(command)
	o.dry.add(command)
	o.add(command, "every service's routes follow")
	command.MarkFlagsMutuallyExclusive("dry-run", "wait")
	command.ValidArgsFunction = a.completeUnit
	return a.verb(command, 2, 2, func(ctx context.Context, args []string) error { return a.drain(ctx, args[0], args[1], o) })
}

func (a *app) unitMap(ctx context.Context, word string) (m *v1alpha1.UnitMap, unitNames []string, err error) {
	t, err := parseTarget([]string{word}, unitMapKind)
	if m = (&v1alpha1.UnitMap{}); err == nil {
		err = a.get(ctx, t.name, m)
	}
	for _, unit := range m.Spec.Units {
		unitNames = append(unitNames, unit.Name)
	}
	return m, unitNames, err
}

func (a *app) completeUnit(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return a.completeNames(unitMapKind)(command, args, typed)
	}
	if len(args) > 1 || a.connect() != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
	defer cancel()
	_, names, _ := a.unitMap(ctx, args[0]) // There is nowhere to say why.
	return startingWith(typed, names), cobra.ShellCompDirectiveNoFileComp
}

func (a *app) drain(ctx context.Context, mapName, unit string, o *drainOptions) error {
	m, names, err := a.unitMap(ctx, mapName)
	at := slices.Index(names, unit)
	if err != nil {
		return err
	} else if at < 0 {
		return fmt.Errorf("UnitMap %q has no unit %q; its units are %s", m.Name, unit, strings.Join(names, ", "))
	}

	path, did := fmt.Sprintf("/spec/units/%d", at), fmt.Sprintf("(drainPercent of %s is %d)", unit, o.percent)
	set := explain.Op("add", path+"/drainPercent", o.percent)
	if o.percent == 0 {
		set = explain.Operation{Op: "remove", Path: set.Path}
	}
	if m.Spec.Units[at].DrainPercent == o.percent {
		did = "unchanged " + did
	} else if did, err = "patched "+did, a.patch(ctx, m, o.dry, explain.Op("test", path+"/name", unit), set); err != nil {
		return err
	}
	if o.percent == 0 && slices.ContainsFunc(m.Status.Health, func(h v1alpha1.UnitHealth) bool { return h.Name == unit && h.FailedOver }) {
		a.warn("%s has failed over, and its users return only once its nodes have been ready for spec.failbackAfter", unit)
	}

	// A real drain is in a hurry, and the map's status soon says which services are short.
	var contexts v1alpha1.SchedulingContextList
	if o.dry {
		if err := a.without("every namespace's contexts", a.client.List(ctx, &contexts)); err != nil {
			return err
		}
	}
	moves := preview.MovesOf(m, contexts.Items, time.Now())
	if err := show(a, moves, func() {
		a.printDone("unitmap", m.Name, did, o.dry)
		a.out.indented("    ", func() { a.printMoves(moves) })
	}); err != nil || !o.wait {
		return err
	}
	return a.await(ctx, o.waitFlags, []source{byName(unitMapKind, "", m.Name)}, func(ctx context.Context) (preview.Progress, error) {
		now := &v1alpha1.UnitMap{}
		err := a.get(ctx, m.Name, now)
		return drainProgress(now, unit, o.percent), err
	})
}

func drainProgress(m *v1alpha1.UnitMap, unit string, percent int32) preview.Progress {
	ready := meta.FindStatusCondition(m.Status.Conditions, v1alpha1.ConditionReady)
	switch {
	case !slices.ContainsFunc(m.Spec.Units, func(u v1alpha1.Unit) bool { return u.Name == unit && u.DrainPercent == percent }):
		return preview.Progress{Failed: true, Message: "somebody has changed unit " + unit + " again"}
	case ready == nil || ready.ObservedGeneration != m.Generation:
		return preview.Progress{Message: "USC hasn't acted on the change yet"}
	}
	return preview.Progress{Done: ready.Status == metav1.ConditionTrue, Failed: ready.Status == metav1.ConditionFalse && ready.Reason != "ReceiverNotReady", Message: ready.Message}
}

func (a *app) printMoves(moves preview.Moves) {
	for _, move := range moves.Moves {
		var who []string
		if len(move.Buckets) > 0 {
			who = append(who, fmt.Sprintf("%s of users (buckets %s)", v1alpha1.FormatPermille(move.Permille), some(move.Buckets)))
		}
		if len(move.Keys) > 0 {
			who = append(who, "the keys "+some(move.Keys))
		}
		if move.Keyless {
			who = append(who, "calls without a key")
		}
		a.out.line(yellow("%s → %s: ", move.From, move.To), plain("%s", strings.Join(who, "; ")))
	}
	for _, r := range moves.Short[:min(len(moves.Short), maxTreeRows)] {
		a.out.line(yellow("! "), plain("%s has a capacity of %d in %s, and needs %d", r.Context, r.Capacity, r.Unit, r.Needed))
	}
	if more := len(moves.Short) - maxTreeRows; more > 0 {
		a.out.line(dim("… and at least %d more", more))
	}
	if moves.Waits != "" {
		a.out.line(yellow("! "), plain("%s", moves.Waits))
	}
}
