# One service of the scale benchmark. $APP is its name, $PODS its size and $IP its Service's address.
apiVersion: usc.io/v1alpha1
kind: SchedulingContext
metadata: {name: $APP}
spec:
  constraints:
    - {key: region, operator: In, values: [east, north]}
    - {key: env, operator: Equal, value: prod}
    - {key: biz-version, operator: MatchRegex, value: 'v\d+'}
  computeProfile: general
  traffic: {unitMap: china}
  release: {steps: [{weight: 1, approval: true}, {weight: 25, duration: 5m}, {weight: 50, duration: 5m}]}
---
apiVersion: v1
kind: Service
metadata:
  name: $APP
  labels: {app.kubernetes.io/name: $APP, app.kubernetes.io/part-of: $NS}
spec:
  clusterIP: $IP
  selector: {app: $APP}
  ports: [{name: grpc, port: 8080}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: $APP}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: $APP}
  minReplicas: $PODS
  maxReplicas: 4000
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: $APP
  labels: {app.kubernetes.io/name: $APP, app.kubernetes.io/part-of: $NS, app.kubernetes.io/managed-by: kustomize}
spec:
  replicas: $PODS
  strategy: {rollingUpdate: {maxSurge: 100%}}
  selector:
    matchLabels: {app: $APP}
  template:
    metadata:
      labels:
        app: $APP
        app.kubernetes.io/name: $APP
        app.kubernetes.io/part-of: $NS
        biz-version: v1
        usc.io/context: $APP
        security.istio.io/tlsMode: istio
        service.istio.io/canonical-name: $APP
        service.istio.io/canonical-revision: latest
      annotations:
        istio.io/rev: default
        kubectl.kubernetes.io/default-container: app
        prometheus.io/scrape: "true"
        prometheus.io/port: "15020"
        prometheus.io/path: /stats/prometheus
        sidecar.istio.io/status: '{"initContainers":["istio-proxy"],"volumes":["workload-certs","istio-envoy","istio-data","istio-token","istiod-ca-cert"],"revision":"default"}'
    spec:
      serviceAccountName: $APP
      securityContext: {runAsNonRoot: true, fsGroup: 2000, seccompProfile: {type: RuntimeDefault}}
      initContainers:
        - name: istio-proxy
          image: example.com/istio/proxyv2:1.30.0
          restartPolicy: Always
          args: [proxy, sidecar, --domain, $NS.svc.cluster.local, --proxyLogLevel=warning, --log_output_level=default:info]
          ports: [{name: http-envoy-prom, containerPort: 15090}]
          env:
            - {name: PILOT_CERT_PROVIDER, value: istiod}
            - {name: CA_ADDR, value: "istiod.istio-system.svc:15012"}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: INSTANCE_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: HOST_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
            - {name: ISTIO_META_POD_PORTS, value: '[{"name":"grpc","containerPort":8080,"protocol":"TCP"}]'}
            - {name: ISTIO_META_CLUSTER_ID, value: Kubernetes}
            - {name: ISTIO_META_INTERCEPTION_MODE, value: REDIRECT}
            - {name: ISTIO_META_WORKLOAD_NAME, value: $APP}
            - {name: ISTIO_META_OWNER, value: "kubernetes://apis/apps/v1/namespaces/$NS/deployments/$APP"}
            - {name: TRUST_DOMAIN, value: cluster.local}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {cpu: "2", memory: 1Gi}
          readinessProbe: {httpGet: {path: /healthz/ready, port: 15021}, periodSeconds: 15}
          securityContext: &confined {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: workload-certs, mountPath: /var/run/secrets/workload-spiffe-credentials}
            - {name: istio-envoy, mountPath: /etc/istio/proxy}
            - {name: istio-data, mountPath: /var/lib/istio/data}
            - {name: istio-token, mountPath: /var/run/secrets/tokens}
            - {name: istiod-ca-cert, mountPath: /var/run/secrets/istio}
      containers:
        - name: app
          image: example.com/$NS/$APP:v1
          args: [--config=/etc/app/config.yaml, --listen=:8080]
          ports: [{name: grpc, containerPort: 8080}, {name: metrics, containerPort: 9464}]
          env:
            - {name: LOG_LEVEL, value: info}
            - {name: LOG_FORMAT, value: json}
            - {name: OTEL_SERVICE_NAME, value: $APP}
            - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://collector.observability.svc:4317"}
            - {name: DATABASE_HOST, value: $APP-db.$NS.svc.cluster.local}
            - {name: DATABASE_USER, valueFrom: {secretKeyRef: {name: $APP-db, key: user}}}
            - {name: DATABASE_PASSWORD, valueFrom: {secretKeyRef: {name: $APP-db, key: password}}}
            - {name: CACHE_URL, value: "redis://$APP-cache.$NS.svc.cluster.local:6379/0"}
            - {name: QUEUE_BROKERS, value: "kafka-0.kafka.svc:9092,kafka-1.kafka.svc:9092,kafka-2.kafka.svc:9092"}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 1Gi}
          readinessProbe: {grpc: {port: 8080}, periodSeconds: 5}
          livenessProbe: {grpc: {port: 8080}, initialDelaySeconds: 10}
          securityContext: *confined
          volumeMounts: [{name: config, mountPath: /etc/app, readOnly: true}, {name: tmp, mountPath: /tmp}]
      volumes:
        - {name: config, configMap: {name: $APP}}
        - {name: tmp, emptyDir: {}}
        - {name: workload-certs, emptyDir: {}}
        - {name: istio-envoy, emptyDir: {medium: Memory}}
        - {name: istio-data, emptyDir: {}}
        - {name: istio-token, projected: {sources: [{serviceAccountToken: {audience: istio-ca, expirationSeconds: 43200, path: istio-token}}]}}
        - {name: istiod-ca-cert, configMap: {name: istio-ca-root-cert}}
