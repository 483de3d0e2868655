package edge

import (
	"context"
	"crypto/tls"
	"fmt"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/internal/edge/identity"
)

// Every entry of the Secret is a certificate with its key. New credentials pin the current one.
const (
	secretName = "usc-edge"
	currentKey = "current.pem"
)

// keys are the certificates that all replicas serve.
type keys struct {
	client    client.Writer
	live      client.Reader
	namespace string
	loaded    atomic.Pointer[[]tls.Certificate]
}

func (k *keys) certificates() []tls.Certificate { return *k.loaded.Load() }

// refresh makes the current certificate if there is none, and publishes it. Replicas race, and the losers read again.
func (k *keys) refresh(ctx context.Context) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		secret, err := k.secret(ctx)
		if err != nil {
			return err
		}
		var all []tls.Certificate
		var current []byte
		for name, content := range secret.Data {
			pair, err := tls.X509KeyPair(content, content)
			if err != nil {
				return fmt.Errorf("reading %s of Secret %s: %w", name, secretName, err)
			}
			if all = append(all, pair); name == currentKey {
				current = identity.Public(pair)
			}
		}
		k.loaded.Store(&all)
		return k.publish(ctx, string(current))
	})
}

func (k *keys) secret(ctx context.Context) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	err := k.live.Get(ctx, client.ObjectKey{Namespace: k.namespace, Name: secretName}, secret)
	if err != nil || secret.Data[currentKey] != nil {
		return secret, err
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	if secret.Data[currentKey], err = identity.NewCentre(); err != nil {
		return nil, err
	}
	return secret, k.client.Update(ctx, secret)
}

// publish lets people issue credentials without the right to read a Secret.
func (k *keys) publish(ctx context.Context, certificate string) error {
	published := &corev1.ConfigMap{}
	err := k.live.Get(ctx, client.ObjectKey{Namespace: k.namespace, Name: identity.ConfigMap}, published)
	if err != nil || published.Data[identity.CertificateKey] == certificate {
		return err
	}
	published.Data = map[string]string{identity.CertificateKey: certificate}
	return k.client.Update(ctx, published)
}
