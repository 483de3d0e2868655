package main

import (
	"errors"

	"github.com/spf13/pflag"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/usc-scheduler/usc/controllers/edge"
)

func edgeFlags(flags *pflag.FlagSet, config *edge.Config) {
	flags.StringVar(&config.Address, "edge-bind-address", "", "Where to serve the feed of edge sites. Off by default.")
	flags.StringVar(&config.Replica, "edge-replica", "", "The name of this pod, for the status of the sites that it serves.")
}

func addEdge(mgr ctrl.Manager, opts *options) error {
	config := opts.edge
	if config.Address == "" {
		return nil
	}
	if config.Replica == "" {
		return errors.New("--edge-bind-address needs --edge-replica")
	}
	config.Namespace, config.Aliases = opts.namespace, opts.aliases
	return edge.Setup(mgr, config)
}
