{{- if .Values.topology.enabled }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: usc-topology
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "usc.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "usc.selector" "topology" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "usc.selector" "topology" | nindent 8 }}
        sidecar.istio.io/inject: "false"
    spec:
      {{- include "usc.pod" (list . "topology") | nindent 6 }}
      # Every container's own /sys shows the machine's PCI devices, so nothing of the host is mounted.
      containers:
        - {{- include "usc.container" (list . "topology") | nindent 10 }}
          args:
            - --node=$(NODE_NAME)
            - --metrics-bind-address=:8080
            - {{ printf "--classes=%s" (join "," .Values.topology.classes) | quote }}
            {{- if .Values.profiling.enabled }}
            - --pprof-bind-address=127.0.0.1:6060
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
{{- end }}
