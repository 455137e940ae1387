{{- /* A client-side patch tells ports apart by number alone. Adding or removing the UDP one would take HTTPS down. */}}
{{- $kind := .Values.haproxy.kind }}
{{- $name := printf "%s-haproxy" (include "hawser.name" .) }}
{{- with and .Release.IsUpgrade (lookup "apps/v1" $kind .Release.Namespace $name) }}
{{- $hadPort := false }}
{{- range .spec.template.spec.containers }}{{ range .ports }}
{{- if eq (toString .name) "http3" }}{{ $hadPort = true }}{{ end }}
{{- end }}{{ end }}
{{- $isSafe := hasKey (.metadata.annotations | default dict) "hawser.dev/replace" }}
{{- range .metadata.managedFields }}
{{- if and (eq .manager "helm") (eq .operation "Apply") }}{{ $isSafe = true }}{{ end }}
{{- end }}
{{- if and (not $isSafe) (ne $hadPort (not (empty (include "hawser.hasHttp3" $)))) }}
{{- $annotate := printf "kubectl -n %s annotate %s %s hawser.dev/replace=true" $.Release.Namespace (lower $kind) $name }}
{{- fail (printf "This release is patched client-side, so turning HTTP/3 on or off would break its HTTPS port. Run `%s`, and upgrade with --force (Helm 3) or --force-replace (Helm 4)." $annotate) }}
{{- end }}
{{- end }}
