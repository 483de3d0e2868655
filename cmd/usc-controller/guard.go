package main

import (
	"errors"
	"fmt"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/usc-scheduler/usc/internal/guard"
	"github.com/usc-scheduler/usc/internal/notify"
)

// addGuard runs, on the leader, the guard and the notifier that the release controller calls.
func addGuard(mgr ctrl.Manager, opts *options) (*guard.Guard, *notify.Notifier, error) {
	judge, err := guard.New(guard.Options{PrometheusURL: opts.prometheusURL, NamespaceLabel: opts.namespaceLabel})
	if err != nil {
		return nil, nil, fmt.Errorf("--prometheus-url: %w", err)
	}
	notifier, err := notify.New(opts.notifyURLFile, opts.notifyFormat)
	if err != nil {
		return nil, nil, fmt.Errorf("notifications: %w", err)
	}
	return judge, notifier, errors.Join(mgr.Add(judge), mgr.Add(notifier))
}
