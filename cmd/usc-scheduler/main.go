// Command usc-scheduler is kube-scheduler with USC's plugins, and takes the same flags.
package main

import (
	"os"

	"github.com/spf13/cobra"
	"k8s.io/component-base/cli"
	_ "k8s.io/component-base/logs/json/register"
	"k8s.io/component-base/metrics/legacyregistry"
	_ "k8s.io/component-base/metrics/prometheus/clientgo"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"

	"github.com/usc-scheduler/usc/internal/profiling"
	"github.com/usc-scheduler/usc/internal/version"
	schedulerplugin "github.com/usc-scheduler/usc/scheduler-plugin"
	"github.com/usc-scheduler/usc/scheduler-plugin/topology"
)

func main() {
	legacyregistry.RawMustRegister(schedulerplugin.Refusals)
	contexts := &schedulerplugin.Contexts{}
	// The chart's scheduler-config.yaml enables these.
	command := app.NewSchedulerCommand(
		app.WithPlugin(schedulerplugin.Name, schedulerplugin.Factory(contexts)),
		app.WithPlugin(topology.Name, topology.Factory()),
	)
	command.Use = "usc-scheduler"
	version.Take(command.Flags().Lookup("version"), command.Use)
	pprofAddress := profiling.Flag(command.Flags())
	command.PreRunE = func(command *cobra.Command, _ []string) error {
		return profiling.Start(command.Context(), *pprofAddress)
	}
	os.Exit(cli.Run(command))
}
