package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/open-policy-agent/cert-controller/pkg/rotator"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/internal/remount"
)

// addCertificate keeps the webhook certificate valid, and closes ready once it is mounted and trusted.
func addCertificate(mgr ctrl.Manager, opts *options, ready chan struct{}) error {
	if !opts.rotateCerts {
		close(ready) // The kubelet starts no pod before its Secret exists.
		return nil
	}
	service := opts.name + "-webhook"
	return errors.Join(
		rotator.AddRotator(mgr, &rotator.CertRotator{
			SecretKey:      client.ObjectKey{Namespace: opts.namespace, Name: service},
			CertDir:        opts.certDir,
			CAName:         opts.name + "-ca",
			CAOrganization: "usc.io",
			DNSName:        service + "." + opts.namespace + ".svc",
			IsReady:        ready,
			FieldOwner:     "usc-controller",
			Webhooks: []rotator.WebhookInfo{
				{Name: opts.name, Type: rotator.Mutating},
				{Name: opts.name, Type: rotator.Validating},
			},
		}),
		addRemounter(mgr, service, opts),
	)
}

func addRemounter(mgr ctrl.Manager, secret string, opts *options) error {
	core, err := corev1client.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	pod := os.Getenv("POD_NAME")
	if err != nil || pod == "" {
		return err
	}
	return mgr.Add(remount.Certificate{
		Secret: cache.NewListWatchFromClient(core.RESTClient(), "secrets", opts.namespace, fields.OneTermEqualSelector(metav1.ObjectNameField, secret)),
		Dir:    opts.certDir,
		Touch: func(ctx context.Context) error {
			patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"usc.io/certificate-awaited": %q}}}`, time.Now().UTC().Format(time.RFC3339))
			_, err := core.Pods(opts.namespace).Patch(ctx, pod, types.MergePatchType, patch, metav1.PatchOptions{})
			return err
		},
	})
}
