{{- if .Values.certManager.enabled }}
{{- if not (.Capabilities.APIVersions.Has "cert-manager.io/v1") }}
{{- fail "certManager.enabled: the cluster has no cert-manager. For `helm template`, add --api-versions cert-manager.io/v1" }}
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: usc-webhook
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "usc.labels" . | nindent 4 }}
spec:
  secretName: usc-webhook-tls
  dnsNames: [usc-webhook.{{ .Release.Namespace }}.svc]
  issuerRef: {{ .Values.certManager.issuerRef | default (dict "name" "usc-ca") | toJson }}
  # The dashboard signs its tickets with this key, and replicas get a renewed Secret up to a minute apart.
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
{{- if not .Values.certManager.issuerRef }}
---
# With an authority of its own, a renewal leaves the webhooks' CA bundle as it is.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: usc-ca
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "usc.labels" . | nindent 4 }}
spec:
  isCA: true
  commonName: usc-ca
  secretName: usc-ca
  duration: 87600h
  issuerRef: {name: usc-self-signed}
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
{{- range $name, $spec := dict "usc-self-signed" "{selfSigned: {}}" "usc-ca" "{ca: {secretName: usc-ca}}" }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- include "usc.labels" $ | nindent 4 }}
spec: {{ $spec }}
{{- end }}
{{- end }}
{{- end }}
