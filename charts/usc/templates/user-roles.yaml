{{- if .Values.aggregateRoles.enabled }}
# Kubernetes folds view into edit, and edit into admin.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: usc-view
  labels:
    {{- include "usc.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [usc.io]
    resources: [schedulingcontexts, grayreleases, unitmaps, computeprofiles, edgesites]
    verbs: [get, list, watch]
---
# The cluster-scoped kinds steer every team's services, and status is USC's to write.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: usc-edit
  labels:
    {{- include "usc.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - {apiGroups: [usc.io], resources: [schedulingcontexts, grayreleases], verbs: [create, update, patch, delete, deletecollection]}
{{- end }}
