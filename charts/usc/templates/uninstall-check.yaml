# Admission refuses this hook while contexts exist, which stops `helm uninstall` before it removes anything.
apiVersion: v1
kind: ConfigMap
metadata:
  name: usc-uninstall-check
  namespace: {{ .Release.Namespace }}
  labels:
    usc.io/uninstall-check: "true"
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
