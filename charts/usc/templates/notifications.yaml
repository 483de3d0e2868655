{{- with .Values.notifications }}
{{- if not (has .format (list "json" "slack")) }}
{{- fail "notifications.format must be json or slack" }}
{{- end }}
{{- if and .url .secretName }}
{{- fail "set notifications.url or notifications.secretName, not both" }}
{{- end }}
{{- if .url }}
apiVersion: v1
kind: Secret
metadata:
  name: usc-notifications
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- include "usc.labels" $ | nindent 4 }}
data:
  url: {{ b64enc .url }}
{{- end }}
{{- end }}
