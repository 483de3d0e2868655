// Package remount hurries a kubelet to mount a new certificate. It refreshes a Secret's files whenever their pod
// changes, and otherwise only after a minute or more, in which admission would fail for an expired or untrusted one.
package remount

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/usc-scheduler/usc/internal/rewatch"
)

// patience is when the kubelet would have got there by itself.
const patience = 2 * time.Minute

// Certificate touches a pod for as long as its mounted certificate isn't its Secret's.
type Certificate struct {
	// Secret lists just that one, and Dir is where it is mounted.
	Secret cache.ListerWatcher
	Dir    string
	Touch  func(context.Context) error
}

// NeedLeaderElection is false, as every replica serves admission.
func (Certificate) NeedLeaderElection() bool { return false }

// Start runs until ctx ends.
func (c Certificate) Start(ctx context.Context) error {
	secrets := new(rewatch.Informers).New(c.Secret, &corev1.Secret{}, 0, nil)
	go secrets.RunWithContext(ctx)
	var awaited []byte
	var since time.Time
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		for _, secret := range secrets.GetStore().List() {
			if issued := secret.(*corev1.Secret).Data[corev1.TLSCertKey]; !bytes.Equal(issued, awaited) {
				awaited, since = issued, time.Now()
			}
		}
		mounted, _ := os.ReadFile(filepath.Join(c.Dir, corev1.TLSCertKey)) // At first there is none.
		if time.Since(since) > patience || bytes.Equal(mounted, awaited) {
			return
		}
		if err := c.Touch(ctx); err != nil {
			log.FromContext(ctx).Error(err, "Asking the kubelet to mount the webhook certificate")
		}
	}, time.Second)
	return nil
}
