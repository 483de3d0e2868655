package sandbox

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"

	"github.com/usc-scheduler/usc/test/sandbox/kubelet"
	"github.com/usc-scheduler/usc/test/sandbox/metricsapi"
)

// The Service by which the API server calls the sandbox's own process.
const ownService, ownNamespace = "sandbox", "kube-system"

// An ExternalName needs no endpoints to count as available.
const ownManifests = `
apiVersion: v1
kind: Service
metadata: {name: sandbox, namespace: kube-system}
spec: {type: ExternalName, externalName: sandbox.kube-system.svc}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: sandbox}
webhooks:
  - name: host.sandbox.usc.io
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 30
    clientConfig:
      caBundle: %s
      service: {name: sandbox, namespace: kube-system, path: /host}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: usc-system}
    matchConditions:
      - name: usc-deployment
        expression: >-
          'pod-template-hash' in object.metadata.?labels.orValue({}) &&
          object.spec.containers[0].?command[0].orValue('').startsWith('/usc-')
`

const metricsManifests = `---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.metrics.k8s.io}
spec:
  group: metrics.k8s.io
  version: v1beta1
  groupPriorityMinimum: 100
  versionPriority: 100
  caBundle: %[1]s
  service: {name: sandbox, namespace: kube-system}
`

func (s *Sandbox) startKubelet(ctx context.Context) error {
	// A bare sandbox doesn't even watch the pods of a benchmark.
	watched := corev1.NamespaceAll
	if s.options.Bare {
		watched = Namespace
	}
	cluster := informers.NewSharedInformerFactoryWithOptions(s.Clientset, 0, informers.WithNamespace(watched))
	own := informers.NewSharedInformerFactoryWithOptions(s.Clientset, 0, informers.WithNamespace(Namespace))
	admitters, err := s.startMachines(ctx, cluster)
	if err != nil {
		return err
	}
	nodes, err := kubelet.New(kubelet.Config{
		Client: s.Clientset, Network: s.Network, Log: s.log, Admitters: admitters,
		Host: kubelet.Host{
			BinDir: s.Bin(""), Dir: s.path("state/pods"),
			ConfigMaps: own.Core().V1().ConfigMaps().Lister(), Secrets: own.Core().V1().Secrets().Lister(),
			WriteKubeconfig: s.WriteKubeconfig, Run: s.Run, Forget: s.group.Forget,
		},
	}, cluster, s.options.Bare)
	if err != nil {
		return err
	}
	publishEndpoints, err := nodes.HostEndpoints(own)
	if err != nil {
		return err
	}
	pods := cluster.Core().V1().Pods().Lister()
	s.Network.ResolveServices(cluster.Core().V1().Services().Lister(), pods)
	for _, factory := range []informers.SharedInformerFactory{cluster, own} {
		factory.Start(s.ctx.Done())
		factory.WaitForCacheSync(ctx.Done())
	}
	s.background.Go(func() { nodes.Run(s.ctx) })
	s.background.Go(func() { publishEndpoints(s.ctx) })

	mux := http.NewServeMux()
	mux.Handle("/host", kubelet.HostWebhook())
	mux.Handle("/apis/metrics.k8s.io/", metricsapi.Handler(pods, nodes.CPU))
	server := s.httpServer(mux)
	s.Network.ServeService(ownNamespace, ownService, 443, func(l net.Listener) error {
		return server.Serve(tls.NewListener(l, s.secrets.tls))
	})
	manifests := ownManifests
	if !s.options.Bare {
		manifests += metricsManifests
	}
	return s.create(ctx, fmt.Sprintf(manifests, base64.StdEncoding.EncodeToString(s.secrets.certPEM)))
}

// create skips the OpenAPI documents that kubectl's validation would make the API server build.
func (s *Sandbox) create(ctx context.Context, manifests string) error {
	_, err := s.Exec(ctx, manifests, "kubectl", "create", "--validate=false", "-f", "-")
	return err
}

func (s *Sandbox) waitForMetricsAPI(ctx context.Context) error {
	return s.waitFor(ctx, func(ctx context.Context) error {
		return s.Clientset.CoreV1().RESTClient().Get().AbsPath(metricsapi.Prefix, "pods").Do(ctx).Error()
	})
}
