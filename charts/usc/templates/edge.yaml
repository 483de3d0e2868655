{{- if .Values.edge.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: usc-edge
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "usc.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.edge.service.annotations }}
spec:
  type: {{ .Values.edge.service.type }}
  selector:
    {{- include "usc.selector" "controller" | nindent 4 }}
  ports:
    - {name: tls, port: {{ .Values.edge.service.port }}, targetPort: edge}
---
# The controller fills this in. Every site pins the key, so it outlives the release.
apiVersion: v1
kind: Secret
metadata:
  name: usc-edge
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "usc.labels" . | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
---
# The controller publishes the key's certificate here.
apiVersion: v1
kind: ConfigMap
metadata:
  name: usc-edge
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "usc.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: usc-edge
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "usc.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [secrets, configmaps], resourceNames: [usc-edge], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: usc-edge
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "usc.labels" . | nindent 4 }}
{{ include "usc.grant" (list . "controller" "Role" "usc-edge") }}
{{- end }}
