apiVersion: v1
kind: Service
metadata:
  name: usc-webhook
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "usc.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "usc.selector" "controller" | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: webhook}
{{- if not .Values.certManager.enabled }}
---
# The controller fills this in and rotates it, so that rendering the chart twice gives the same result.
apiVersion: v1
kind: Secret
metadata:
  name: usc-webhook
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "usc.labels" . | nindent 4 }}
{{- end }}
