{{- if not .Values.priorityClassName }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: usc
  labels:
    {{- include "usc.labels" . | nindent 4 }}
# The highest outside the system's own classes.
value: 1000000000
description: For USC's controller and scheduler, without which no pod of a context can start.
{{- end }}
{{- if .Values.disruptionBudgets.enabled }}
{{- range list "controller" "scheduler" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: usc-{{ . }}
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- include "usc.labels" $ | nindent 4 }}
spec:
  # Unlike minAvailable, this blocks no drain when there is a single replica.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "usc.selector" . | nindent 6 }}
{{- end }}
{{- end }}
