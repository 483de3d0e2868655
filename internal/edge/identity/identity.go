// Package identity makes and reads the certificates of the edge feed's mutual TLS. There is no CA:
// a site pins the centre's certificate, and an EdgeSite's status lists the site's.
package identity

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// The ConfigMap, in USC's namespace, and its key, under which the centre publishes its certificate.
const (
	ConfigMap      = "usc-edge"
	CertificateKey = "centre.crt"
)

// A roadside machine may boot in 1970, or come back after years, so no site's clock decides anything.
// RFC 5280 gives the last date for a certificate without an end.
var (
	always = time.Unix(0, 0)
	never  = time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)
)

// NewCentre returns a certificate and key for the feed, in PEM. Its name is unique, so a site's SNI
// says which certificate it pins.
func NewCentre() ([]byte, error) {
	name := strings.ToLower(rand.Text()) + ".usc-edge.invalid"
	_, pair, err := selfSigned(&x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, NotAfter: never, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
	return pair, err
}

// Public returns the certificate of a pair, in PEM.
func Public(pair tls.Certificate) []byte { return certificatePEM(pair.Certificate[0]) }

// Issue returns a site's credentials file, and the entry for its EdgeSite's status. With a validFor
// of 0 they work until they are revoked.
func Issue(site string, centre []byte, now time.Time, validFor time.Duration) ([]byte, v1alpha1.SiteCredential, error) {
	entry := v1alpha1.SiteCredential{IssuedAt: metav1.NewTime(now)}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: site}, NotAfter: never, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	if validFor > 0 {
		template.NotAfter = now.Add(validFor)
		entry.ExpiresAt = &metav1.Time{Time: template.NotAfter}
	}
	der, pair, err := selfSigned(template)
	if err != nil {
		return nil, entry, err
	}
	entry.Fingerprint = Fingerprint(der)
	file := slices.Concat(pair, centre)
	_, err = Parse(file)
	return file, entry, err
}

// Fingerprint is the SHA-256 of a certificate, in hex.
func Fingerprint(der []byte) string {
	sum := sha256.Sum256(der)
	return hex.EncodeToString(sum[:])
}

// Site is a parsed credentials file.
type Site struct {
	Name string
	TLS  *tls.Config
}

// Parse reads a credentials file: the site's certificate and key, then the centre's certificate.
func Parse(file []byte) (Site, error) {
	pair, err := tls.X509KeyPair(file, file)
	if err != nil {
		return Site{}, fmt.Errorf("not a site's credentials: %w", err)
	}
	if len(pair.Certificate) != 2 {
		return Site{}, errors.New("not a site's credentials: they hold the site's certificate and then the centre's")
	}
	centre, err := x509.ParseCertificate(pair.Certificate[1])
	if err != nil {
		return Site{}, fmt.Errorf("the centre's certificate: %w", err)
	}
	pair.Certificate = pair.Certificate[:1]
	pinned := x509.NewCertPool()
	pinned.AddCert(centre)
	return Site{Name: pair.Leaf.Subject.CommonName, TLS: &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{pair}, RootCAs: pinned, ServerName: centre.Subject.CommonName,
	}}, nil
}

func selfSigned(template *x509.Certificate) (der, pair []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template.NotBefore, template.KeyUsage = always, x509.KeyUsageDigitalSignature
	if der, err = x509.CreateCertificate(rand.Reader, template, template, key.Public(), key); err != nil {
		return nil, nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	return der, append(certificatePEM(der), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...), err
}

func certificatePEM(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}
