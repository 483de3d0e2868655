{{- /*
`helm upgrade --reuse-values` replaces this chart's defaults with those of the installed version, which lacks
newer values. This puts them back. Helm renders deeper directories first, so every template sees the result.
*/}}
{{- define "usc.fill" }}
{{- $values := first . }}
{{- range $key, $default := last . }}
{{- if not (hasKey $values $key) }}
{{- $_ := set $values $key $default }}
{{- /* A key that is missing from one of these maps was removed on purpose. */}}
{{- else if and (kindIs "map" $default) (not (has $key (list "resources" "nodeSelector" "labels"))) }}
{{- include "usc.fill" (list (get $values $key) $default) }}
{{- end }}
{{- end }}
{{- end }}
{{- include "usc.fill" (list .Values (.Files.Get "generated/values.yaml" | fromYaml)) }}
