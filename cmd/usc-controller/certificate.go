package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/open-policy-agent/cert-controller/pkg/rotator"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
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
		mgr.Add(remounter{
			client: mgr.GetClient(), file: filepath.Join(opts.certDir, corev1.TLSCertKey),
			pod: metav1.ObjectMeta{Namespace: opts.namespace, Name: os.Getenv("POD_NAME")},
		}),
	)
}

// remounter touches its own pod until the first certificate is mounted. A kubelet refreshes a Secret's
// files whenever their pod changes, and otherwise only after a minute or more.
type remounter struct {
	client client.Writer
	pod    metav1.ObjectMeta
	file   string
}

func (remounter) NeedLeaderElection() bool { return false }

func (r remounter) Start(ctx context.Context) error {
	// It stops early only with its context, or once the kubelet would have got there by itself.
	_ = wait.PollUntilContextTimeout(ctx, time.Second, 2*time.Minute, false, func(ctx context.Context) (bool, error) {
		if _, err := os.Stat(r.file); err == nil || r.pod.Name == "" {
			return true, nil
		}
		patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"usc.io/certificate-awaited": %q}}}`, time.Now().UTC().Format(time.RFC3339))
		if err := r.client.Patch(ctx, &corev1.Pod{ObjectMeta: r.pod}, client.RawPatch(types.MergePatchType, patch)); err != nil {
			ctrl.Log.Error(err, "Asking the kubelet to mount the webhook certificate")
		}
		return false, nil
	})
	return nil
}
