# usc-slim reads the labels of the site's nodes, and nothing else.
apiVersion: v1
kind: Namespace
metadata:
  name: usc-slim
  labels: {pod-security.kubernetes.io/enforce: privileged} # for the host's network and disk
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: usc-slim, namespace: usc-slim}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: usc-slim}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: usc-slim}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: usc-slim}
subjects:
  - {kind: ServiceAccount, name: usc-slim, namespace: usc-slim}
