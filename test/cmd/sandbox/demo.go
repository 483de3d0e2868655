package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/usc-scheduler/usc/test/demo"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
)

func demoCommand(dir *string) *cobra.Command {
	var once bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Start a sandbox and take a payment service through USC's four layers",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := startDemo(cmd.Context(), *dir)
			if errors.Is(err, sandbox.ErrRunning) && *dir == "" {
				fmt.Println("A sandbox is already running, so the demo gets its own. Reach it with `sandbox --dir demo`.")
				s, err = startDemo(cmd.Context(), "demo")
			}
			if err != nil {
				return err
			}
			defer s.Close()
			dashboard, err := demo.ServeDashboard(cmd.Context(), s.Config)
			if err != nil {
				return fmt.Errorf("opening the dashboard: %w; the logs are in %s/logs", err, s.Dir)
			}
			fmt.Println("\nWatch it live at", dashboard)
			err = harness.Run(cmd.Context(), "the demo", func(r *harness.Runner) {
				demo.Play(&harness.Env{Sandbox: s, T: r, Namespace: demo.Namespace}, os.Stdout)
			})
			if err != nil {
				return fmt.Errorf("%w; the logs are in %s/logs", err, s.Dir)
			}
			if !once {
				fmt.Println("\nDashboard:", dashboard)
				fmt.Println("It and the sandbox stay up until Ctrl-C. To look around, in another terminal:")
				printUsage(s.Cluster)
				<-cmd.Context().Done()
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&once, "once", false, "exit when the story ends")
	return cmd
}

func startDemo(ctx context.Context, dir string) (*sandbox.Sandbox, error) {
	options := harness.ShortWaits(dir)
	options.Progress = os.Stdout
	return sandbox.Start(ctx, options)
}
