package sandbox

import (
	"crypto/rand"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"os"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/usc-scheduler/usc/test/sandbox/network"
)

const (
	certFile       = "state/tls.crt"
	keyFile        = "state/tls.key"
	accountKeyFile = "state/service-account.key"
	tokenFile      = "state/tokens.csv"
)

// credentials are made anew for each sandbox. One certificate serves the API server and the sandbox's own endpoints.
type credentials struct {
	server     string
	certPEM    []byte
	tls        *tls.Config
	adminToken string
}

func (s *Sandbox) writeCredentials(apiServer string) error {
	apiService := netip.MustParsePrefix(network.ServiceCIDR).Addr().Next().AsSlice()
	certPEM, keyPEM, err := cert.GenerateSelfSignedCertKey("127.0.0.1", []net.IP{apiService}, []string{ownService + "." + ownNamespace + ".svc"})
	if err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return err
	}
	accountKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	s.secrets = credentials{
		server: "https://" + apiServer, certPEM: certPEM, adminToken: rand.Text(),
		tls: &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12},
	}
	return errors.Join(
		os.WriteFile(s.path(certFile), certPEM, 0o600),
		os.WriteFile(s.path(keyFile), keyPEM, 0o600),
		os.WriteFile(s.path(accountKeyFile), accountKey, 0o600),
		os.WriteFile(s.path(tokenFile), []byte(s.secrets.adminToken+",admin,admin,system:masters\n"), 0o600),
		s.WriteKubeconfig(s.Kubeconfig, "default", s.secrets.adminToken),
	)
}

// WriteKubeconfig writes a kubeconfig for the holder of a token, such as a ServiceAccount's.
func (s *Sandbox) WriteKubeconfig(path, namespace, token string) error {
	const name = "usc-sandbox"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: s.secrets.server, CertificateAuthorityData: s.secrets.certPEM}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		CurrentContext: name,
	}, path)
}
