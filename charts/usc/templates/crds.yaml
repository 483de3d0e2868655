{{- /* Helm never upgrades what is in crds/, so these are templates, and outlive an uninstall. */}}
{{- range $path, $_ := .Files.Glob "generated/crd/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $_ := set $crd.metadata.annotations "helm.sh/resource-policy" "keep" }}
---
{{ toYaml $crd }}
{{- end }}
