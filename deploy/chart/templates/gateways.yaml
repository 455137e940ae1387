{{- if include "hawser.hasGateways" . }}
# The agent fills it. It is here so that it leaves with the release.
apiVersion: v1
kind: ConfigMap
{{ include "hawser.metadata" (dict "root" . "component" "agent" "name" (printf "%s-gateway-ports" (include "hawser.name" .))) }}
{{- end }}
{{- if include "hawser.hasGatewayClasses" . }}
{{- range .Values.ingressClasses }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
{{ include "hawser.metadata" (dict "root" $ "component" "configuration" "name" .name "namespace" false) }}
spec:
  controllerName: {{ $.Values.settings.gateways.controllerName | default "hawser.dev/gateway-controller" | quote }}
{{- end }}
{{- end }}
