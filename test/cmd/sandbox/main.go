// Command sandbox runs a local cluster with USC installed, and sends calls through its mesh.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	root := &cobra.Command{
		Use:               "sandbox",
		Short:             "A real Kubernetes control plane, istiod and USC on loopback, with simulated nodes",
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	dir := root.PersistentFlags().String("dir", "", "the sandbox's directory, absolute or under .sandbox/ (default .sandbox itself)")
	root.AddCommand(upCommand(dir), downCommand(dir), loadCommand(dir), demoCommand(dir))

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := root.ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}
