package main

import (
	"fmt"

	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/controllers/release"
	"github.com/usc-scheduler/usc/internal/guard"
	"github.com/usc-scheduler/usc/internal/notify"
)

// addGuard runs, on the leader, the guard that the release controller calls.
func addGuard(mgr ctrl.Manager, opts *options) (*guard.Guard, error) {
	judge, err := guard.New(guard.Options{PrometheusURL: opts.prometheusURL, NamespaceLabel: opts.namespaceLabel})
	if err != nil {
		return nil, fmt.Errorf("--prometheus-url: %w", err)
	}
	return judge, mgr.Add(judge)
}

func addNotifier(mgr ctrl.Manager, c client.Client, recorder events.EventRecorder, opts *options) error {
	if opts.notifyURLFile == "" {
		return nil
	}
	webhook, err := notify.New(opts.notifyURLFile, opts.notifyFormat)
	if err != nil {
		return fmt.Errorf("notifications: %w", err)
	}
	return (&release.Notifier{Client: c, Events: recorder, Webhook: webhook}).Setup(mgr)
}
