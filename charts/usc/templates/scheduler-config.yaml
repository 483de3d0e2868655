{{- define "usc.schedulerConfig" -}}
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
# The value profiling.enabled serves profiles, on loopback.
enableProfiling: false
clientConnection:
  qps: {{ .Values.scheduler.qps }}
  burst: {{ mul 2 .Values.scheduler.qps }}
leaderElection:
  leaderElect: true
  resourceNamespace: {{ .Release.Namespace | quote }}
  resourceName: usc-scheduler
profiles:
  {{- range list .Values.scheduler.name (ternary "default-scheduler" "" .Values.scheduler.asDefault) | compact | uniq }}
  - schedulerName: {{ quote . }}
    plugins:
      multiPoint:
        enabled:
          - {name: USC, weight: 10}
          - {name: USCTopology, weight: 30}
      # Naming a plugin at an extension point moves it to the front.
      preFilter: {enabled: [{name: USC}]}
      filter: {enabled: [{name: USC}]}
      postFilter: {enabled: [{name: USC}]}
      # USCTopology binds the pods that reserve a NUMA zone, and USC all others that have a context.
      bind: {enabled: [{name: USCTopology}, {name: USC}]}
    pluginConfig:
      - name: USC
        args:
          labelAliases: {{ toJson $.Values.labelAliases }}
          gpuResource: {{ quote $.Values.scheduler.gpuResource }}
      - name: USCTopology
        args:
          gpuResource: {{ quote $.Values.scheduler.gpuResource }}
      {{- range $.Values.scheduler.pluginConfig }}
      - {{ toJson . }}
      {{- end }}
  {{- end }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: usc-scheduler
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "usc.labels" . | nindent 4 }}
data:
  config.yaml: |
    {{- include "usc.schedulerConfig" . | nindent 4 }}
