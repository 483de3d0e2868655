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
	// Tickets is nil while the dashboard is off.
	Tickets *dashboard.Tickets
}

// Register serves every webhook, at the paths that the chart names.
func Register(mgr ctrl.Manager, config Config) error {
	registerDepartures(mgr, config)
	registerUninstallCheck(mgr)
	registerTickets(mgr, config.Tickets)
	return errors.Join(
		registerContexts(mgr, config),
		registerUnitMaps(mgr),
		registerProfiles(mgr, config),
		registerPods(mgr, config),
		registerDeployments(mgr),
		registerReleases(mgr),
	)
}
