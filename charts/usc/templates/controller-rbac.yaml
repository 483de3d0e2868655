apiVersion: v1
kind: ServiceAccount
metadata:
  name: usc-controller
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "usc.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: usc-controller
  labels:
    {{- include "usc.labels" . | nindent 4 }}
rules:
  {{- (.Files.Get "generated/rbac/role.yaml" | fromYaml).rules | toYaml | nindent 2 }}
  # The controller keeps the secret paths of USC's own webhooks, and without cert-manager their CA bundle.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [usc]
    verbs: [get, list, watch, update]
  {{- if not .Values.certManager.enabled }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list, watch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: usc-controller
  labels:
    {{- include "usc.labels" . | nindent 4 }}
{{ include "usc.grant" (list . "controller" "ClusterRole" "usc-controller") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: usc-controller
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "usc.labels" . | nindent 4 }}
rules:
  {{- if not .Values.certManager.enabled }}
  - {apiGroups: [""], resources: [secrets], verbs: [list, watch]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [usc-webhook], verbs: [get, update]}
  {{- end }}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [usc-controller], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: usc-controller
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "usc.labels" . | nindent 4 }}
{{ include "usc.grant" (list . "controller" "Role" "usc-controller") }}
