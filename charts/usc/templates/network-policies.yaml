{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
{{- /* For each component, the value that lists the callers of each port. A node's probes are always let in. */}}
{{- $callers := dict
  "controller" (dict "webhook" "apiServer" "metrics" "metrics" "secure-metrics" "metrics")
  "scheduler" (dict "https" "metrics") }}
{{- if .Values.dashboard.enabled }}{{ $_ := set $callers.controller "dashboard" "apiServer" }}{{ end }}
{{- if .Values.edge.enabled }}{{ $_ := set $callers.controller "edge" "edge" }}{{ end }}
{{- if .Values.topology.enabled }}{{ $_ := set $callers "topology" (dict "metrics" "metrics") }}{{ end }}
{{- range $component, $ports := $callers }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: usc-{{ $component }}
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- include "usc.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "usc.selector" $component | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- range $port, $value := $ports }}
    - ports: [{port: {{ $port }}}]
      {{- with get $policy $value }}
      from: {{ toJson . }}
      {{- end }}
    {{- end }}
  egress: {{ toJson $policy.egress }}
{{- end }}
{{- end }}
