package sandbox

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/usc-scheduler/usc/test/sandbox/kubelet"
	"github.com/usc-scheduler/usc/test/sandbox/network"
	"github.com/usc-scheduler/usc/test/sandbox/process"
)

// Webhooks, aggregated APIs and kubelets are all reached through the sandbox's proxy.
const egressConfig = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
  - name: cluster
    connection: &proxy
      proxyProtocol: HTTPConnect
      transport:
        tcp:
          url: https://%s
          tlsConfig: {caBundle: %[2]q, clientCert: %[2]q, clientKey: %q}
  - name: controlplane
    connection: *proxy
`

func freeAddrs(names ...string) (map[string]string, error) {
	addrs := map[string]string{}
	for _, name := range names {
		var err error
		if addrs[name], err = process.FreeAddr(); err != nil {
			return nil, err
		}
	}
	return addrs, nil
}

func (s *Sandbox) startAPIServer(ctx context.Context) error {
	addrs, err := freeAddrs("https")
	if err != nil {
		return err
	}
	if err := s.writeCredentials(addrs["https"]); err != nil {
		return err
	}
	egress := s.path("state/egress.yaml")
	if err := errors.Join(s.connect(), s.startProxies(egress)); err != nil {
		return err
	}
	etcd, err := s.startEtcd()
	if err != nil {
		return err
	}
	if _, err := s.Run(process.Spec{Name: APIServer, Addrs: addrs, Args: append([]string{
		"--etcd-servers=" + etcd, "--secure-port=" + process.Port(addrs["https"]),
		"--tls-cert-file=" + s.path(certFile), "--tls-private-key-file=" + s.path(keyFile),
		"--token-auth-file=" + s.path(tokenFile), "--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + s.path(accountKeyFile), "--service-account-signing-key-file=" + s.path(accountKeyFile),
		"--service-cluster-ip-range=" + network.ServiceCIDR,
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement,PodNodeSelector",
		"--allow-privileged",
	}, s.nodeArgs(egress)...)}); err != nil {
		return err
	}
	return s.waitFor(ctx, func(ctx context.Context) error {
		return s.Clientset.CoreV1().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	}, Etcd, APIServer)
}

// nodeArgs are the API server's arguments that differ between real and simulated nodes.
func (s *Sandbox) nodeArgs(egressFile string) []string {
	if ip := s.options.RealNodeIP; ip != "" {
		return []string{"--advertise-address=" + ip, "--kubelet-preferred-address-types=InternalIP"}
	}
	// Without ServiceAccount admission, a pod needn't wait for its namespace's default account.
	disabled := "ServiceAccount"
	if s.options.Bare {
		disabled += ",TaintNodesByCondition" // Nothing would remove its taint.
	}
	return []string{
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--egress-selector-config-file=" + egressFile, "--disable-admission-plugins=" + disabled,
	}
}

func (s *Sandbox) startEtcd() (url string, err error) {
	addrs, err := freeAddrs("client", "peer")
	if err != nil {
		return "", err
	}
	url, peer := "http://"+addrs["client"], "http://"+addrs["peer"]
	_, err = s.Run(process.Spec{Name: Etcd, Addrs: addrs, Args: []string{
		"--data-dir=" + s.path("state/etcd"), "--unsafe-no-fsync", "--log-level=warn",
		"--listen-client-urls=" + url, "--advertise-client-urls=" + url,
		"--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer, "--initial-cluster=default=" + peer,
	}})
	return url, err
}

// startProxies serves the network's proxy in plain text, and with the TLS that an egress selector insists on.
func (s *Sandbox) startProxies(egressFile string) error {
	server := s.httpServer(s.Network.Proxy())
	s.closers = append(s.closers, server)
	plain, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	go func() { _ = server.Serve(plain) }()
	secure, err := tls.Listen("tcp", "127.0.0.1:0", s.secrets.tls)
	if err != nil {
		return err
	}
	go func() { _ = server.Serve(secure) }()
	s.Proxy = plain.Addr().String()
	return os.WriteFile(egressFile, fmt.Appendf(nil, egressConfig, secure.Addr(), s.path(certFile), s.path(keyFile)), 0o600)
}

func (s *Sandbox) httpServer(handler http.Handler) *http.Server {
	return &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn)}
}

func (s *Sandbox) startControllers(context.Context) error {
	common := []string{
		"--kubeconfig=" + s.Kubeconfig, "--secure-port=0", "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=1000",
	}
	_, schedulerErr := s.Run(process.Spec{Name: KubeScheduler, Args: common})
	_, managerErr := s.Run(process.Spec{Name: ControllerManager, Args: append([]string{
		// The pod garbage collector would take USC's pods, whose node doesn't exist. The kubelet stands in for it.
		"--controllers=*,-pod-garbage-collector-controller",
		"--controllers=-kube-apiserver-serving-clustertrustbundle-publisher-controller", // It needs a pure CA bundle.
		"--flex-volume-plugin-dir=" + s.path("state/flex"),
		"--node-monitor-period=1s", "--node-monitor-grace-period=" + kubelet.NodeGracePeriod.String(),
		"--horizontal-pod-autoscaler-sync-period=2s",
		"--horizontal-pod-autoscaler-initial-readiness-delay=1s",
		"--horizontal-pod-autoscaler-cpu-initialization-period=10s",
		"--horizontal-pod-autoscaler-downscale-stabilization=10s",
	}, common...)})
	return errors.Join(schedulerErr, managerErr)
}
