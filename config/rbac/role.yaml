---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: usc-controller
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - apps
  resources:
  - replicasets
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - apps
  resources:
  - statefulsets
  verbs:
  - get
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - usc.io
  resources:
  - computeprofiles
  verbs:
  - create
  - get
  - list
  - watch
- apiGroups:
  - usc.io
  resources:
  - grayreleases
  - schedulingcontexts
  - unitmaps
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - usc.io
  resources:
  - schedulingcontexts/status
  verbs:
  - patch
