// Command usc-scheduler is kube-scheduler with USC's plugins, and takes the same flags.
package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/apiserver/pkg/server"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-base/cli"
	"k8s.io/component-base/cli/globalflag"
	"k8s.io/component-base/logs"
	logsapi "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register"
	"k8s.io/component-base/metrics/legacyregistry"
	_ "k8s.io/component-base/metrics/prometheus/clientgo"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"

	"github.com/usc-scheduler/usc/internal/profiling"
	"github.com/usc-scheduler/usc/internal/version"
	schedulerplugin "github.com/usc-scheduler/usc/scheduler-plugin"
	"github.com/usc-scheduler/usc/scheduler-plugin/topology"
)

// app.NewSchedulerCommand has no hook between building the scheduler and running it.
func main() {
	opts := options.NewOptions()
	command := &cobra.Command{
		Use:               "usc-scheduler",
		Short:             "kube-scheduler with the plugins that place the pods of SchedulingContexts",
		Args:              cobra.NoArgs,
		PersistentPreRunE: func(*cobra.Command, []string) error { return opts.ComponentGlobalsRegistry.Set() },
	}
	flags := command.Flags()
	for _, group := range opts.Flags.FlagSets {
		flags.AddFlagSet(group)
	}
	globalflag.AddGlobalFlags(flags, command.Use, logs.SkipLoggingConfigurationFlags())
	version.Flag(flags, command.Use)
	pprofAddress := profiling.Flag(flags)
	command.RunE = func(*cobra.Command, []string) error { return run(server.SetupSignalContext(), opts, *pprofAddress) }
	os.Exit(cli.Run(command))
}

func run(ctx context.Context, opts *options.Options, pprofAddress string) error {
	if err := logsapi.ValidateAndApply(opts.Logs, utilfeature.DefaultFeatureGate); err != nil {
		return err
	}
	if err := profiling.Start(ctx, pprofAddress); err != nil {
		return err
	}
	var err error
	if opts.InformerName, err = cache.NewInformerName("kube-scheduler"); err != nil { // For its metrics.
		return err
	}
	legacyregistry.RawMustRegister(schedulerplugin.Refusals)
	// The chart's scheduler-config.yaml enables these.
	config, scheduler, err := app.Setup(ctx, opts,
		app.WithPlugin(schedulerplugin.Name, schedulerplugin.Factory(&schedulerplugin.Contexts{})),
		app.WithPlugin(topology.Name, topology.Factory()),
	)
	if err != nil {
		return err
	}
	utilfeature.DefaultMutableFeatureGate.AddMetrics()
	opts.ComponentGlobalsRegistry.AddMetrics()
	if err := bindBeforeEvents(ctx, config.KubeConfig, scheduler.Profiles); err != nil {
		return err
	}
	return app.Run(ctx, config, scheduler)
}
