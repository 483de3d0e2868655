apiVersion: apps/v1
kind: Deployment
metadata:
  name: usc-scheduler
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "usc.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.scheduler.replicas }}
  selector:
    matchLabels:
      {{- include "usc.selector" "scheduler" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "usc.selector" "scheduler" | nindent 8 }}
        sidecar.istio.io/inject: "false"
      annotations:
        # The scheduler reads its configuration only at its start.
        checksum/config: {{ include "usc.schedulerConfig" . | sha256sum | quote }}
    spec:
      {{- include "usc.pod" (list . "scheduler") | nindent 6 }}
      {{- include "usc.available" (list . "scheduler") | nindent 6 }}
      containers:
        - {{- include "usc.container" (list . "scheduler") | nindent 10 }}
          args:
            - --config=/config/config.yaml
            - --secure-port=10259
            # Metrics take a bearer token, so the client CA in kube-system isn't needed.
            - --authentication-skip-lookup=true
            # It is built from Kubernetes 1.37, and would wait forever for APIs that an older cluster lacks.
            - --emulated-version=1.{{ min 37 (regexFind "[0-9]+" .Capabilities.KubeVersion.Minor | atoi) }}
            {{- if .Values.profiling.enabled }}
            - --pprof-bind-address=127.0.0.1:6060
            {{- end }}
            - --v={{ .Values.scheduler.verbosity }}
          ports:
            - {name: https, containerPort: 10259}
          livenessProbe:
            httpGet: {path: /livez, port: https, scheme: HTTPS}
            initialDelaySeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 2
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
      volumes:
        - name: config
          configMap: {name: usc-scheduler}
