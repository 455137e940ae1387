{{- $name := include "hawser.name" . }}
{{- $monitoring := .Values.monitoring }}
{{- if $monitoring.serviceMonitor.enabled }}
{{- $ports := dict "haproxy" (dict "stats" .Values.haproxy.containerPorts.stats "agent-metrics" 10254) }}
{{- if .Values.waf.enabled }}{{ $_ := set $ports.haproxy "waf-metrics" 10246 }}{{ end }}
{{- if .Values.webhook.enabled }}{{ $_ := set $ports "webhook" (dict "webhook-metrics" 10255) }}{{ end }}
{{- range $component, $named := $ports }}
---
apiVersion: v1
kind: Service
{{ include "hawser.metadata" (dict "root" $ "component" "metrics" "name" (printf "%s-%s-metrics" $name $component)) }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "hawser.selector" (list $ $component) | nindent 4 }}
  ports:
    {{- range $port, $number := $named }}
    - { name: {{ $port }}, port: {{ $number }}, protocol: TCP }
    {{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "hawser.metadata" (dict "root" . "component" "metrics" "name" $name "labels" $monitoring.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels: {{- include "hawser.selector" (list . "metrics") | nindent 6 }}
  endpoints:
    {{- range $ports }}
    {{- range $port, $_ := . }}
    - port: {{ $port }}
      interval: {{ $monitoring.serviceMonitor.interval }}
      {{- if and (eq $port "stats") $monitoring.serviceMonitor.haproxyMetrics }}
      params:
        metrics: {{- toYaml $monitoring.serviceMonitor.haproxyMetrics | nindent 10 }}
      {{- end }}
      relabelings:
        - { action: replace, targetLabel: job, replacement: {{ $name }} }
      {{- if and (eq $port "agent-metrics") $monitoring.serviceMonitor.honorLabels }}
      {{- /* The endpoint's own honorLabels would take the release's namespace off hawser's metrics too. */}}
      metricRelabelings:
        {{- range list "namespace" "service" }}
        - action: replace
          sourceLabels: [__name__, exported_{{ . }}]
          regex: nginx_ingress_controller_.+;(.+)
          targetLabel: {{ . }}
        {{- end }}
      {{- end }}
    {{- end }}
    {{- end }}
{{- end }}
{{- if $monitoring.alerts.enabled }}
{{- $selector := printf "job=\"%s\",namespace=\"%s\"" $name .Release.Namespace }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "hawser.metadata" (dict "root" . "component" "metrics" "name" $name "labels" $monitoring.alerts.labels) }}
spec:
  groups:
    - name: hawser
      rules:
        {{- range .Files.Get "files/alerts.yaml" | replace "RELEASE" $selector | fromYamlArray }}
        {{- $isMoot := and (not $.Values.webhook.enabled) (hasPrefix "HawserWebhook" .alert) }}
        {{- if not (or $isMoot (has .alert ($monitoring.alerts.disabled | default list))) }}
        {{- /* `absent` gives no labels, and Alertmanager routes by these and tells releases apart by them. */}}
        {{- $_ := merge .labels (dict "namespace" $.Release.Namespace "job" $name) }}
        {{- toYaml (list .) | nindent 8 }}
        {{- end }}
        {{- end }}
{{- end }}
{{- with $monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "hawser.metadata" (dict "root" $ "component" "metrics" "name" (printf "%s-dashboard" $name) "labels" .labels "annotations" .annotations) }}
data:
  hawser.json: {{ $.Files.Get "files/dashboard.json" | quote }}
{{- end }}
{{- end }}
