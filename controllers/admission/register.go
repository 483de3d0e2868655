// Package admission checks USC's objects when they are applied, and prepares the pods and
// Deployments that opted in.
package admission

import (
	"errors"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/internal/dashboard"
	"github.com/usc-scheduler/usc/internal/lookup"
)

// Config is what the webhooks need beside the manager.
type Config struct {
	// Client reads from the cache, and sees its own writes.
	Client        client.Client
	Resolver      *lookup.Resolver
	SchedulerName string
	Paths         *SecretPaths
	// Deployment is the controller's own.
	Deployment client.ObjectKey
	// Tickets is nil while the dashboard is off.
	Tickets *dashboard.Tickets
}

func (c Config) olderReplicas(mgr ctrl.Manager) olderReplicas {
	return olderReplicas{live: mgr.GetAPIReader(), deployment: c.Deployment}
}

// Register serves every webhook. Any pod can call those at the paths that the chart names, so one that
// writes anything, or tells what a stored object holds, is served at a secret path.
func Register(mgr ctrl.Manager, config Config) error {
	registerDepartures(mgr, config)
	registerUninstallCheck(mgr)
	registerTickets(mgr, config)
	registerPods(mgr, config)
	registerArrivals(mgr, config)
	return errors.Join(
		registerContexts(mgr, config),
		registerUnitMaps(mgr),
		registerProfiles(mgr, config),
		registerDeployments(mgr),
		registerReleases(mgr),
	)
}
