apiVersion: v1
kind: ServiceAccount
metadata:
  name: usc-scheduler
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "usc.labels" . | nindent 4 }}
---
# What kube-scheduler needs. Its built-in role would also let this one take its lease.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: usc-scheduler
  labels:
    {{- include "usc.labels" . | nindent 4 }}
rules:
  - {apiGroups: [usc.io], resources: [schedulingcontexts, computeprofiles, unitmaps], verbs: [list, watch]}
  - {apiGroups: [topology.node.k8s.io], resources: [noderesourcetopologies], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes, namespaces, services, replicationcontrollers], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [replicasets, statefulsets], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
  # Binding and preemption
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, delete]}
  - {apiGroups: [""], resources: [pods/binding], verbs: [create]}
  - {apiGroups: [""], resources: [pods/status], verbs: [patch, update]}
  # Volumes
  - {apiGroups: [""], resources: [persistentvolumes, persistentvolumeclaims], verbs: [get, list, watch, update]}
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments]
    verbs: [list, watch]
  # Dynamic resource allocation
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceslices, devicetaintrules], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get, list, watch, create, update, patch, delete]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims/status, resourceclaims/binding], verbs: [update, patch]}
  - {apiGroups: [""], resources: [pods/finalizers], verbs: [update]}
  # Checking who reads the metrics
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: usc-scheduler
  labels:
    {{- include "usc.labels" . | nindent 4 }}
{{ include "usc.grant" (list . "scheduler" "ClusterRole" "usc-scheduler") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: usc-scheduler
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "usc.labels" . | nindent 4 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [usc-scheduler], verbs: [get, update]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: usc-scheduler
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "usc.labels" . | nindent 4 }}
{{ include "usc.grant" (list . "scheduler" "Role" "usc-scheduler") }}
