image:
  # The image that the Dockerfile builds, wherever you have pushed it.
  repository: usc
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Remaps the constraint keys region, zone, node-id, instance-type and gpu-model to other node labels.
labelAliases: {}

# The PriorityClass of the controller and the scheduler. Empty, the chart makes one that outranks workloads.
priorityClassName: ""

disruptionBudgets:
  # Drains take one replica of the controller, and one of the scheduler, at a time.
  enabled: true

aggregateRoles:
  # The roles view, edit and admin cover USC's kinds.
  enabled: true

certManager:
  # cert-manager makes the webhook certificate, and the controller loses its rights to do so.
  enabled: false
  # An issuer that fills in ca.crt, such as {kind: ClusterIssuer, name: internal}. Empty, the chart makes one.
  issuerRef: {}

networkPolicy:
  enabled: false
  # Who may call, each as the `from` of an ingress rule, in which an empty list means anyone.
  # The API server calls admission and the dashboard, usually from outside the pod network.
  apiServer: []
  metrics:
    - namespaceSelector: {}
  edge: []
  # Egress rules. USC calls the API server, the pods that it releases, and the addresses in these values.
  egress:
    - {}

controller:
  replicas: 2
  # error, info or debug
  logLevel: info
  # How long a replica that is being replaced keeps answering, for its Service to drop it on every node.
  # Kubernetes kills it after 30 s.
  shutdownDelay: 5s
  resources:
    requests: {cpu: 100m, memory: 384Mi}
  nodeSelector: {}
  tolerations: []

scheduler:
  # The schedulerName that admission gives to the pods of contexts.
  name: usc-scheduler
  # Also schedule the pods of default-scheduler. Only for a cluster whose kube-scheduler is off.
  asDefault: false
  # The extended resource that counts GPUs.
  gpuResource: nvidia.com/gpu
  # Requests a second to the API server. Each pod takes one to bind.
  qps: 1000
  # Arguments for kube-scheduler's own plugins, as in a KubeSchedulerConfiguration.
  pluginConfig: []
  replicas: 2
  # kube-scheduler's --v
  verbosity: 0
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  nodeSelector: {}
  tolerations: []

# usc-topology, a DaemonSet that publishes each NUMA zone's PCIe bandwidth. It needs Kubernetes 1.30.
topology:
  enabled: false
  # The PCI classes to count, by their first hex digits: GPUs, co-processors and accelerators.
  # Add "02" for network adapters.
  classes: ["03", "0b40", "12"]
  resources:
    requests: {cpu: 5m, memory: 32Mi}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations:
    - {operator: Exists}

dashboard:
  enabled: true
  # Who may reach it through the API server. Each of them sees only what their own roles let them read.
  subjects:
    - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}

mesh:
  # The longest that a route may take to reach every proxy. Nothing acknowledges a push, and istiod
  # may hold one back for 10 s, so every wait for safety lasts this long.
  propagationDelay: 12s
  # Istio's meshConfig.rootNamespace.
  rootNamespace: istio-system
  clusterDomain: cluster.local

release:
  # How long calls in flight get to finish before a candidate's pods are removed.
  drainDelay: 15s

tracing:
  # A collector's OTLP/gRPC port, such as http://otel-collector.monitoring:4317. With https it uses TLS.
  # The dashboard and `kubectl usc trace` need none.
  endpoint: ""
  # A Secret in USC's namespace whose key `headers` is sent along, as NAME=VALUE,NAME=VALUE.
  headersSecretName: ""
  # A Secret in USC's namespace whose key `ca.crt` replaces the public authorities.
  caSecretName: ""

# The feed from which usc-slim at edge sites gets its rules. It uses mutual TLS.
edge:
  enabled: false
  # Sites must reach the Service usc-edge over plain TCP: whatever is in front must not end TLS.
  service:
    type: ClusterIP
    port: 9444
    annotations: {}

profiling:
  # Serve pprof and runtime traces on 127.0.0.1:6060 in every pod, for `kubectl port-forward`.
  enabled: false

prometheus:
  # Where the checks of releases are sent, such as http://prometheus.monitoring:9090. The guard itself needs none.
  url: ""
  # The label that holds a series' namespace. Checks see only the series of their own namespace.
  # "" lets whoever can write a context read all that this Prometheus holds.
  namespaceLabel: namespace

monitoring:
  # Whether to make ServiceMonitors and a PrometheusRule: true, false, or auto for a cluster that has
  # the Prometheus operator's CRDs.
  operator: auto
  # The labels by which your Prometheus selects them, such as {release: kube-prometheus-stack}.
  labels: {}
  # Changes to alerts by name, such as {USCConstraintMismatch: {for: 1m, labels: {severity: critical}}}.
  # `enabled: false` drops one.
  alerts: {}
  grafana:
    # The dashboards, as ConfigMaps for Grafana's sidecar.
    enabled: true
    labels: {grafana_dashboard: "1"}

notifications:
  # A Secret in USC's namespace whose key `url` is the webhook that hears of releases.
  secretName: ""
  # Or that URL itself, from which the chart makes the Secret. Whoever has a Slack URL can post to its channel.
  url: ""
  # json or slack
  format: json
