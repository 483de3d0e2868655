package harness

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/test/sandbox"
)

const webhookService = "usc-webhook"

// TryExpire signs certificates of the webhook's Secret again, tls.crt or ca.crt, with a validity that has just ended.
func (e *Env) TryExpire(files ...string) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: sandbox.Namespace}}
	if err := e.TryGet(webhookService, secret); err != nil {
		return err
	}
	authority, err := tls.X509KeyPair(secret.Data["ca.crt"], secret.Data["ca.key"])
	if err != nil {
		return err
	}
	for _, file := range files {
		block, _ := pem.Decode(secret.Data[file])
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return err
		}
		certificate.NotAfter = time.Now().Add(-time.Second)
		if block.Bytes, err = x509.CreateCertificate(rand.Reader, certificate, authority.Leaf, certificate.PublicKey, authority.PrivateKey); err != nil {
			return err
		}
		secret.Data[file] = pem.EncodeToMemory(block)
	}
	return e.Client.Update(e.T.Context(), secret)
}

// TryWebhookTLS returns nil if the API server could open a new connection to each controller replica. It keeps
// its old ones, so a request that passes admission doesn't show that.
func (e *Env) TryWebhookTLS() error {
	var webhooks admissionv1.MutatingWebhookConfiguration
	if err := e.Client.Get(e.T.Context(), client.ObjectKey{Name: sandbox.Release}, &webhooks); err != nil {
		return err
	}
	dialer := tls.Dialer{Config: &tls.Config{RootCAs: x509.NewCertPool(), ServerName: webhookService + "." + sandbox.Namespace + ".svc"}}
	dialer.Config.RootCAs.AppendCertsFromPEM(webhooks.Webhooks[0].ClientConfig.CABundle)
	var failed error
	for _, addr := range e.Component(sandbox.Controller).Addrs("webhook") {
		conn, err := dialer.DialContext(e.T.Context(), "tcp", addr)
		if failed = errors.Join(failed, err); err == nil {
			_ = conn.Close()
		}
	}
	return failed
}
