apiVersion: apps/v1
kind: Deployment
metadata:
  name: usc-controller
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "usc.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.controller.replicas }}
  # kube-proxy learns of a ready pod about a second late. Until then the webhooks refuse calls,
  # so `helm --wait` must not return, nor a rollout remove an old pod.
  minReadySeconds: 3
  selector:
    matchLabels:
      {{- include "usc.selector" "controller" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "usc.selector" "controller" | nindent 8 }}
        sidecar.istio.io/inject: "false"
        usc.io/secret-paths: "true"
    spec:
      {{- include "usc.pod" (list . "controller") | nindent 6 }}
      {{- include "usc.available" (list . "controller") | nindent 6 }}
      containers:
        - {{- include "usc.container" (list . "controller") | nindent 10 }}
          args:
            - --namespace={{ .Release.Namespace }}
            - --cert-dir=/certs
            - --rotate-certs={{ not .Values.certManager.enabled }}
            - --metrics-bind-address=:8080
            - --secure-metrics-bind-address=:10443
            - --health-probe-bind-address=:8081
            - --webhook-bind-address=:9443
            {{- if .Values.profiling.enabled }}
            - --pprof-bind-address=127.0.0.1:6060
            {{- end }}
            {{- if .Values.dashboard.enabled }}
            - --dashboard-bind-address=:8443
            - --gpu-resource={{ .Values.scheduler.gpuResource }}
            {{- end }}
            {{- if .Values.edge.enabled }}
            - --edge-bind-address=:9444
            - --edge-replica=$(POD_NAME)
            {{- end }}
            - --shutdown-delay={{ .Values.controller.shutdownDelay }}
            - --zap-log-level={{ .Values.controller.logLevel }}
            - --scheduler-name={{ .Values.scheduler.name }}
            {{- range $key, $label := .Values.labelAliases }}
            - {{ printf "--label-alias=%s=%s" $key $label | quote }}
            {{- end }}
            - --propagation-delay={{ .Values.mesh.propagationDelay }}
            - --mesh-root-namespace={{ .Values.mesh.rootNamespace }}
            - --cluster-domain={{ .Values.mesh.clusterDomain }}
            - --drain-delay={{ .Values.release.drainDelay }}
            - {{ printf "--prometheus-url=%s" .Values.prometheus.url | quote }}
            - {{ printf "--prometheus-namespace-label=%s" (dig "namespaceLabel" "namespace" .Values.prometheus) | quote }}
            - --notify-format={{ .Values.notifications.format }}
            {{- $notify := or .Values.notifications.secretName (and .Values.notifications.url "usc-notifications") }}
            {{- if $notify }}
            - --notify-url-file=/notifications/url
            {{- end }}
            {{- with .Values.tracing.endpoint }}
            {{- if and $.Values.tracing.caSecretName (hasPrefix "http:" .) }}
            {{- fail "tracing.caSecretName needs an https endpoint" }}
            {{- else if not (regexMatch "^https?://[^/@]+:[0-9]+/?$" .) }}
            {{- fail "tracing.endpoint must be http://HOST:PORT or https://HOST:PORT of a collector's gRPC port, such as 4317" }}
            {{- end }}
            - {{ printf "--otlp-endpoint=%s" . | quote }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: CONTAINER_MEMORY
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: "1"}
            {{- with .Values.tracing.headersSecretName }}
            - name: OTEL_EXPORTER_OTLP_HEADERS
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: headers}
            {{- end }}
            {{- if .Values.tracing.caSecretName }}
            - {name: OTEL_EXPORTER_OTLP_CERTIFICATE, value: /tracing/ca.crt}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: secure-metrics, containerPort: 10443}
            - {name: health, containerPort: 8081}
            - {name: webhook, containerPort: 9443}
            - {name: dashboard, containerPort: 8443}
            {{- if .Values.edge.enabled }}
            - {name: edge, containerPort: 9444}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            initialDelaySeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
          volumeMounts:
            - {name: certs, mountPath: /certs, readOnly: true}
            {{- if $notify }}
            - {name: notifications, mountPath: /notifications, readOnly: true}
            {{- end }}
            {{- if .Values.tracing.caSecretName }}
            - {name: tracing, mountPath: /tracing, readOnly: true}
            {{- end }}
      volumes:
        {{- with .Values.tracing.caSecretName }}
        - name: tracing
          secret: {secretName: {{ quote . }}, items: [{key: ca.crt, path: ca.crt}]}
        {{- end }}
        - name: certs
          secret: {secretName: {{ ternary "usc-webhook-tls" "usc-webhook" .Values.certManager.enabled }}}
        {{- with $notify }}
        - name: notifications
          secret: {secretName: {{ quote . }}}
        {{- end }}
