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
  - deployments
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - apps
  resources:
  - replicasets
  verbs:
  - create
  - delete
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
  - autoscaling
  resources:
  - horizontalpodautoscalers
  verbs:
  - list
  - watch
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
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - usc.io
  resources:
  - grayreleases/status
  - schedulingcontexts/status
  verbs:
  - patch
- apiGroups:
  - usc.io
  resources:
  - schedulingcontexts
  - unitmaps
  verbs:
  - get
  - list
  - watch
