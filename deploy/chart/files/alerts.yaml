# The chart puts the release's labels in place of RELEASE. docs/troubleshooting.md has an entry for each alert.
- alert: HawserProxyDown
  expr: absent(up{RELEASE,endpoint="stats"} == 1)
  for: 2m
  labels: { severity: critical }
  annotations:
    summary: "No HAProxy of this release can be scraped."
- alert: HawserAgentDown
  expr: up{RELEASE,endpoint="agent-metrics"} == 0
  for: 5m
  labels: { severity: warning }
  annotations:
    summary: "The agent of {{ $labels.pod }} does not answer, so its routes and endpoints are going stale."
- alert: HawserAgentRestarting
  expr: changes(process_start_time_seconds{RELEASE,endpoint="agent-metrics"}[15m]) > 2
  labels: { severity: warning }
  annotations:
    summary: "The agent of {{ $labels.pod }} keeps exiting. Its container does not, so Kubernetes counts no restart."
- alert: HawserOutOfSync
  expr: hawser_in_sync{RELEASE} == 0
  for: 5m
  labels: { severity: critical }
  annotations:
    summary: "HAProxy in {{ $labels.pod }} lacks changes that the agent has seen."
- alert: HawserStateNotSaved
  expr: increase(hawser_save_failures_total{RELEASE}[5m]) > 0
  for: 10m
  labels: { severity: warning }
  annotations:
    summary: "{{ $labels.pod }} cannot write its state folder, so it cannot reload, and a restart would go back in time."
- alert: HawserWatchDown
  expr: hawser_watch_up{RELEASE} == 0
  for: 5m
  labels: { severity: warning }
  annotations:
    summary: "{{ $labels.pod }} cannot watch {{ $labels.kind }} objects."
- alert: HawserConfigurationInvalid
  expr: min by (namespace, job, source) (hawser_configuration_valid{RELEASE}) == 0
  for: 5m
  labels: { severity: warning }
  annotations:
    summary: "The stored {{ $labels.source }} are bad, and the last good ones are serving."
- alert: HawserObjectsIsolated
  expr: max by (namespace, job, kind) (hawser_isolated_objects{RELEASE}) > 0
  for: 15m
  labels: { severity: info }
  annotations:
    summary: "{{ $value }} {{ $labels.kind }} objects have errors. Their Events say which."
- alert: HawserReloadingOften
  expr: sum without (reason, result) (increase(hawser_reloads_total{RELEASE}[15m])) > 30
  for: 15m
  labels: { severity: warning }
  annotations:
    summary: "HAProxy in {{ $labels.pod }} reloads more than twice a minute."
- alert: HawserNoLeader
  expr: max by (namespace, job) (hawser_leader{RELEASE}) == 0
  for: 5m
  labels: { severity: warning }
  annotations:
    summary: "No replica writes Ingress status and Events."
- alert: HawserCertificateExpiring
  expr: min by (namespace, job, secret) (hawser_certificate_expiry_timestamp_seconds{RELEASE}) - time() < 7 * 86400
  for: 1h
  labels: { severity: warning }
  annotations:
    summary: "The certificate {{ $labels.secret }} has less than a week left."
# `namespace` is the release's, so Prometheus keeps a route's as `exported_namespace`.
- alert: HawserRouteFailing
  expr: >-
    sum by (exported_namespace, kind, name) (rate(hawser_requests_total{RELEASE,name!="",status=~"5.."}[5m]))
    / (sum by (exported_namespace, kind, name) (rate(hawser_requests_total{RELEASE}[5m])) > 0.5)
    > 0.05
  for: 10m
  labels: { severity: warning }
  annotations:
    summary: "{{ $labels.kind }} {{ $labels.exported_namespace }}/{{ $labels.name }} answers {{ $value | humanizePercentage }} of its requests with 5xx."
# One tenant's outage is no reason to wake the admin, however busy it is. So this counts namespaces, not requests.
- alert: HawserMostNamespacesFailing
  expr: >-
    (count(
    sum by (exported_namespace) (rate(hawser_requests_total{RELEASE,name!="",status=~"5.."}[5m]))
    / (sum by (exported_namespace) (rate(hawser_requests_total{RELEASE}[5m])) > 0.1)
    > 0.25) >= 2)
    / count(sum by (exported_namespace) (rate(hawser_requests_total{RELEASE,name!=""}[5m])) > 0.1)
    > 0.5
  for: 5m
  labels: { severity: critical }
  annotations:
    summary: "{{ $value | humanizePercentage }} of the namespaces with traffic answer more than a quarter of it with 5xx."
- alert: HawserRouteSlow
  expr: >-
    histogram_quantile(0.9, sum by (exported_namespace, kind, name, le) (rate(hawser_request_duration_seconds_bucket{RELEASE,name!=""}[5m]))) > 2.5
    and sum by (exported_namespace, kind, name) (rate(hawser_request_duration_seconds_count{RELEASE}[5m])) > 0.5
  for: 15m
  labels: { severity: info }
  annotations:
    summary: "One request in ten to {{ $labels.kind }} {{ $labels.exported_namespace }}/{{ $labels.name }} takes more than 2.5 s."
# Clients are turned away at half of HAProxy's own limit.
- alert: HawserConnectionsNearLimit
  expr: haproxy_process_current_connections{RELEASE} / (haproxy_process_max_connections{RELEASE} / 2) > 0.8
  for: 5m
  labels: { severity: warning }
  annotations:
    summary: "HAProxy in {{ $labels.pod }} holds {{ $value | humanizePercentage }} of the connections at which it turns clients away."
- alert: HawserLogLinesDropped
  expr: increase(haproxy_process_dropped_logs_total{RELEASE}[10m]) > 0
  for: 15m
  labels: { severity: warning }
  annotations:
    summary: "HAProxy in {{ $labels.pod }} keeps dropping log lines, so the access log has gaps."
- alert: HawserSpansDropped
  expr: rate(hawser_spans_exported_total{RELEASE}[10m]) / rate(hawser_spans_sampled_total{RELEASE}[10m]) < 0.9
  for: 15m
  labels: { severity: warning }
  annotations:
    summary: "Only {{ $value | humanizePercentage }} of the spans of {{ $labels.pod }} reach the collector."
- alert: HawserWebhookDown
  expr: absent(up{RELEASE,endpoint="webhook-metrics"} == 1)
  for: 2m
  labels: { severity: critical }
  annotations:
    summary: "No webhook answers, so Ingresses of hawser's classes cannot be created or changed."
- alert: HawserWebhookSlow
  expr: histogram_quantile(0.99, sum by (namespace, job, le) (rate(hawser_admission_seconds_bucket{RELEASE}[10m]))) > 2.5
  for: 10m
  labels: { severity: warning }
  annotations:
    summary: "One review in a hundred takes more than 2.5 s."
- alert: HawserWebhookCertificateExpiring
  expr: 0 < hawser_webhook_certificate_expiry_timestamp_seconds{RELEASE} < time() + 7 * 86400
  for: 1h
  labels: { severity: critical }
  annotations:
    summary: "The certificate of {{ $labels.pod }} has less than a week left, and has not been renewed."
