{{/* A cluster has one USC, so object names don't depend on the release's name. */}}

{{- define "usc.labels" -}}
app.kubernetes.io/name: usc
app.kubernetes.io/instance: {{ .Release.Name }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes a component's name. */}}
{{- define "usc.selector" -}}
app.kubernetes.io/name: usc
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* The pod fields that all components share. Takes (list $ COMPONENT), whose values are at .Values.COMPONENT. */}}
{{- define "usc.pod" -}}
{{- $root := first . }}
{{- $values := get $root.Values (last .) -}}
serviceAccountName: usc-{{ last . }}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
imagePullSecrets: {{ toJson $root.Values.image.pullSecrets }}
nodeSelector: {{ toJson $values.nodeSelector }}
tolerations: {{ toJson $values.tolerations }}
{{- end }}

{{/* Gets a component's replicas room, on different nodes where it can. Takes the same list as usc.pod. */}}
{{- define "usc.available" -}}
priorityClassName: {{ (first .).Values.priorityClassName | default "usc" | quote }}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    # Counting the replicas that an upgrade is about to remove could put both new ones on one node.
    matchLabelKeys: [pod-template-hash]
    labelSelector:
      matchLabels:
        {{- include "usc.selector" (last .) | nindent 8 }}
{{- end }}

{{/* The container fields that all components share. Takes the same list as usc.pod. */}}
{{- define "usc.container" -}}
{{- $root := first . -}}
name: {{ last . }}
image: "{{ $root.Values.image.repository }}:{{ $root.Values.image.tag | default $root.Chart.AppVersion }}"
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
command: [/usc-{{ last . }}]
resources: {{ toJson (get $root.Values (last .)).resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Has cert-manager keep a webhook configuration's CA bundle current. */}}
{{- define "usc.injectCA" -}}
{{- if .Values.certManager.enabled }}
  annotations: {cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/usc-webhook}
{{- end }}
{{- end }}

{{/* Binds a role to a component's ServiceAccount. Takes (list $ COMPONENT KIND ROLE). */}}
{{- define "usc.grant" -}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ index . 2 }}, name: {{ index . 3 | quote }}}
subjects:
  - {kind: ServiceAccount, name: usc-{{ index . 1 }}, namespace: {{ (first .).Release.Namespace | quote }}}
{{- end }}
