{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: usc-dashboard
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "usc.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "usc.selector" "controller" | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: dashboard}
---
# These roles only let a user knock. The dashboard shows each user what their other roles let them read.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: usc-dashboard
  labels:
    {{- include "usc.labels" . | nindent 4 }}
rules:
  - {apiGroups: [usc.io], resources: [dashboardtickets], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: usc-dashboard
  labels:
    {{- include "usc.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: usc-dashboard}
subjects: {{ toJson .Values.dashboard.subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: usc-dashboard
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "usc.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [services/proxy], resourceNames: ["https:usc-dashboard:https"], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: usc-dashboard
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "usc.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: usc-dashboard}
subjects: {{ toJson .Values.dashboard.subjects }}
{{- end }}
