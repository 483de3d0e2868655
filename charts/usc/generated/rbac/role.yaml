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
  - pods
  verbs:
  - get
  - list
  - watch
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
