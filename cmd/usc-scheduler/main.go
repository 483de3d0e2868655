// Command usc-scheduler is kube-scheduler with USC's plugins, and takes the same flags.
package main

import (
	"os"

	"k8s.io/component-base/cli"
	_ "k8s.io/component-base/logs/json/register"
	_ "k8s.io/component-base/metrics/prometheus/clientgo"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"

	schedulerplugin "github.com/usc-scheduler/usc/scheduler-plugin"
	"github.com/usc-scheduler/usc/scheduler-plugin/topology"
)

func main() {
	contexts := &schedulerplugin.Contexts{}
	// The chart's scheduler-config.yaml enables these.
	command := app.NewSchedulerCommand(
		app.WithPlugin(schedulerplugin.Name, schedulerplugin.Factory(contexts)),
		app.WithPlugin(topology.Name, topology.Factory()),
	)
	command.Use = "usc-scheduler"
	os.Exit(cli.Run(command))
}
