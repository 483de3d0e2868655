{{- /* Each component's metrics port, and whether it takes HTTPS and a token. */}}
{{- $scraped := dict "controller" (list "secure-metrics" 10443 true) "scheduler" (list "https" 10259 true) }}
{{- if .Values.topology.enabled }}
{{- $_ := set $scraped "topology" (list "metrics" 8080 false) }}
{{- end }}
{{- $monitoring := .Values.monitoring }}
{{- $operator := toString $monitoring.operator }}
{{- if not (has $operator (list "auto" "true" "false")) }}
{{- fail (printf "monitoring.operator: %q is none of auto, true and false" $operator) }}
{{- end }}
{{- $operator = or (eq $operator "true") (and (eq $operator "auto") (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/ServiceMonitor")) }}
{{- $labels := merge (dict) $monitoring.labels (include "usc.labels" . | fromYaml) }}
# For a scraper whose own role lacks this. The operator's usual role for Prometheus has it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: usc-metrics-reader
  labels:
    {{- include "usc.labels" . | nindent 4 }}
rules:
  - {nonResourceURLs: [/metrics], verbs: [get]}
{{- range $component, $port := $scraped }}
---
apiVersion: v1
kind: Service
metadata:
  name: usc-{{ $component }}-metrics
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- include "usc.labels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $component }}
    usc.io/metrics-job: usc-{{ $component }}
spec:
  clusterIP: None
  selector:
    {{- include "usc.selector" $component | nindent 4 }}
  ports:
    - {name: metrics, port: {{ index $port 1 }}, targetPort: {{ first $port }}}
{{- if $operator }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: usc-{{ $component }}
  namespace: {{ $.Release.Namespace }}
  labels: {{ toJson $labels }}
spec:
  jobLabel: usc.io/metrics-job
  selector:
    matchLabels: {usc.io/metrics-job: usc-{{ $component }}}
  endpoints:
    - port: metrics
      # `namespace` and `pod` are those of a context and its pods, not USC's own.
      honorLabels: true
      {{- if last $port }}
      scheme: https
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      # Each replica signs its own certificate, as kube-scheduler does.
      tlsConfig: {insecureSkipVerify: true}
      {{- end }}
{{- end }}
{{- end }}

{{- $groups := (.Files.Get "files/rules.yaml" | fromYaml).groups }}
{{- $unknown := deepCopy $monitoring.alerts }}
{{- range $group := $groups }}
{{- $kept := list }}
{{- range $rule := $group.rules }}
{{- $changes := get $monitoring.alerts (default "" $rule.alert) | default dict }}
{{- $_ := unset $unknown (default "" $rule.alert) }}
{{- if dig "enabled" true $changes }}
{{- $kept = append $kept (mergeOverwrite $rule (omit $changes "enabled")) }}
{{- end }}
{{- end }}
{{- $_ := set $group "rules" $kept }}
{{- end }}
{{- with $unknown }}
{{- fail (printf "monitoring.alerts: there is no alert named %s" (keys . | sortAlpha | join " or ")) }}
{{- end }}
{{- if $operator }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: usc
  namespace: {{ .Release.Namespace }}
  labels: {{ toJson $labels }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}

{{- if $monitoring.grafana.enabled }}
{{- range $path, $_ := .Files.Glob "generated/grafana/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ base $path | trimSuffix ".json" }}-grafana
  namespace: {{ $.Release.Namespace }}
  labels: {{ merge (dict) $monitoring.grafana.labels (include "usc.labels" $ | fromYaml) | toJson }}
data:
  {{ base $path }}: {{ $.Files.Get $path | toJson }}
{{- end }}
{{- end }}
