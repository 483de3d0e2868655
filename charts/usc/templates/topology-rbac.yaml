{{- if .Values.topology.enabled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: usc-topology
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "usc.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: usc-topology
  labels:
    {{- include "usc.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: usc-topology
  labels:
    {{- include "usc.labels" . | nindent 4 }}
{{ include "usc.grant" (list . "topology" "ClusterRole" "usc-topology") }}
---
# RBAC can't say "its own Node", but a pod's token names the node that the pod runs on.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: usc-topology
  labels:
    {{- include "usc.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [UPDATE]}
  matchConditions:
    - name: is-usc-topology
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:usc-topology'
  variables:
    - {name: key, expression: "'usc.io/pcie-bandwidth-detected'"}
    - {name: before, expression: "oldObject.metadata.?annotations.orValue({})"}
    - {name: after, expression: "object.metadata.?annotations.orValue({})"}
  validations:
    - expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]) == [object.metadata.name]
      message: usc-topology may write only to the Node that it runs on
      reason: Forbidden
    - expression: >-
        object.?spec == oldObject.?spec &&
        object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        dyn(object.metadata).?ownerReferences == dyn(oldObject.metadata).?ownerReferences &&
        variables.after.all(k, k == variables.key || variables.before[?k] == variables.after[?k]) &&
        variables.before.all(k, k == variables.key || k in variables.after)
      message: usc-topology may change only the annotation usc.io/pcie-bandwidth-detected
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: usc-topology
  labels:
    {{- include "usc.labels" . | nindent 4 }}
spec:
  policyName: usc-topology
  validationActions: [Deny]
{{- end }}
