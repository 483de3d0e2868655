package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/discovery"

	"github.com/usc-scheduler/usc/internal/explain"
)

type health string

const (
	healthy health = "ok"
	doubted health = "warning"
	broken  health = "failed"
	// hidden means that the user may not see enough to tell.
	hidden health = "unknown"
)

var healthMarks = map[health]span{healthy: passes, doubted: yellow("!"), broken: fails, hidden: dim("?")}

// checkup is the result of one of doctor's checks.
type checkup struct {
	Name    string       `json:"name"`
	Health  health       `json:"result"`
	Message string       `json:"message"`
	Fix     *explain.Fix `json:"fix,omitempty"`
}

func result(h health, format string, args ...any) checkup {
	return checkup{Health: h, Message: fmt.Sprintf(format, args...)}
}

func (c checkup) fix(text, command string) checkup {
	c.Fix = &explain.Fix{Text: text, Command: command}
	return c
}

// unreadable is the result of a check whose read failed.
func unreadable(what string, err error) checkup {
	if apierrors.IsForbidden(err) {
		return result(hidden, "you may not read %s", what)
	}
	return result(broken, "reading %s: %v", what, err)
}

func (a *app) doctorCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check the installation, and your rights",
		Long:  "Check the installation, and your rights in the namespace. It writes nothing, and exits with 2 if a check fails.",
	}
	a.addOutput(command)
	return a.verb(command, 0, 0, func(ctx context.Context, _ []string) error { return a.doctor(ctx) })
}

func (a *app) discovery() (*discovery.DiscoveryClient, error) {
	return discovery.NewDiscoveryClientForConfig(a.config)
}

func (a *app) doctor(ctx context.Context) error {
	in, err := a.readInstallation(ctx)
	if err != nil {
		return err
	}
	checks := []struct {
		name string
		run  func(context.Context) checkup
	}{
		{"Kubernetes", in.kubernetes}, {"CRDs", in.crds}, {"Controller", in.controllerRuns}, {"Webhooks", in.webhooks},
		{"Scheduler", in.schedulerRuns}, {"Mesh", in.mesh}, {"Versions", in.versions}, {"Rights", in.rights},
	}
	results := make([]checkup, len(checks))
	var runs []func() error
	for i, check := range checks {
		runs = append(runs, func() error {
			results[i] = check.run(ctx)
			if results[i].Name = check.name; results[i].Fix != nil {
				results[i].Fix.Command = a.pasteable(results[i].Fix.Command)
			}
			return ctx.Err()
		})
	}
	if err := together(runs...); err != nil {
		return err
	}
	if err := show(a, listOf(results), func() { a.printCheckups(results) }); err != nil {
		return err
	}
	if failed := slices.DeleteFunc(results, func(c checkup) bool { return c.Health != broken }); len(failed) > 0 {
		return bad("%s failed", explain.Count(len(failed), "check"))
	}
	return nil
}

func (a *app) printCheckups(results []checkup) {
	var rows []row
	for _, c := range results {
		rows = append(rows, row{healthMarks[c.Health], bold("%s", c.Name), plain("%s", c.Message)})
		if c.Fix != nil {
			rows = append(rows, row{{}, dim("Fix"), plain("%s", c.Fix.Text)})
		}
		if c.Fix != nil && c.Fix.Command != "" {
			rows = append(rows, row{{}, {}, cyan("%s", c.Fix.Command)})
		}
	}
	a.out.table(rows)
}
