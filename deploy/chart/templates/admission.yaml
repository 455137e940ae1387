{{- /*
The webhook adds caBundle, and replaces the condition hawser-starting with hawser-scope, which follows the settings.
It changes no field that is set here, so a server-side apply of the chart meets no conflict.
*/}}
{{- define "hawser.hook" -}}
{{- $namespaces := list (dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" (list .namespace)) -}}
{{- if not .namespace -}}
{{- $namespaces = list (dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" (list "kube-system")) -}}
{{- $namespaces = concat $namespaces (include "hawser.shard" .root | fromYamlArray) -}}
{{- end -}}
- name: {{ .name | default .resource }}.hawser.dev
  failurePolicy: {{ .failurePolicy | default "Ignore" }}
  rules:
    - apiGroups: [{{ .group | default "" | quote }}]
      apiVersions: [{{ .version | default "v1" }}]
      resources: [{{ .resource }}]
      operations: [CREATE, UPDATE]
      scope: "*"
  namespaceSelector:
    matchExpressions: {{- toYaml $namespaces | nindent 6 }}
  matchConditions:
    - name: hawser-starting
      expression: {{ .condition | default "false" | quote }}
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: {{ .root.Values.webhook.timeoutSeconds }}
  clientConfig:
    service:
      namespace: {{ .root.Release.Namespace | quote }}
      name: {{ include "hawser.name" .root }}-webhook
      path: /{{ .stage | default "validate" }}
{{- end }}

{{- if .Values.webhook.enabled }}
{{- $metadata := include "hawser.metadata" (dict "root" . "component" "webhook" "name" (include "hawser.clusterName" .) "namespace" false) }}
{{- $own := .Release.Namespace }}
{{- $annotation := "object.metadata.?annotations[?'projectcontour.io/ingress.class'].orValue(object.metadata.?annotations[?'haproxy.org/ingress.class'].orValue(object.metadata.?annotations[?'haproxy.com/ingress.class'].orValue(object.metadata.?annotations[?'kubernetes.io/ingress.class'].orValue(''))))" }}
{{- $class := printf "%s != '' ? %s : object.?spec.?ingressClassName.orValue('')" $annotation $annotation }}
{{- $classes := include "hawser.classes" . | fromYaml | keys | sortAlpha | toJson }}
{{- $isServed := printf "!has(object.metadata.deletionTimestamp) && (%s) in %s" $class $classes }}
{{- $whenDown := ternary "Ignore" "Fail" (eq (((.Values.settings).admission).mode | default "") "warn") }}
{{- $isNamed := "object.metadata.?name.orValue('') == '%s'" }}
{{- $tcp := ((.Values.settings).nginx).tcpServicesConfigMap | default (printf "%s/%s-tcp" $own (include "hawser.name" .)) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ $metadata }}
webhooks:
  {{- range list
    (dict "resource" "ingresses" "group" "networking.k8s.io" "failurePolicy" $whenDown "condition" $isServed)
    (dict "resource" "services" "failurePolicy" $whenDown)
    (dict "resource" "services" "name" "other-releases")
    (dict "resource" "services" "name" "own-services" "namespace" $own)
    (dict "resource" "configmaps" "namespace" $own "condition" (printf $isNamed (include "hawser.name" .)))
    (dict "resource" "configmaps" "name" "tcp-services" "namespace" (dir $tcp) "condition" (printf $isNamed (base $tcp)))
    (dict "resource" "validationrules" "group" "ingress.v3.haproxy.org" "version" "v3" "namespace" $own "condition" (printf $isNamed .Values.customAnnotations.rulesName))
  }}
  {{- include "hawser.hook" (set . "root" $) | nindent 2 }}
  {{- end }}
  {{- if include "hawser.hasGateways" . }}
  {{- $resources := include "hawser.gatewayResources" . | fromYamlArray | join ", " }}
  {{- include "hawser.hook" (dict "root" . "name" "gateways" "resource" $resources "group" "gateway.networking.k8s.io" "version" (quote "*")) | nindent 2 }}
  {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
{{ $metadata }}
webhooks:
  {{- include "hawser.hook" (dict "root" . "stage" "mutate" "resource" "ingresses" "group" "networking.k8s.io") | nindent 2 }}
  {{- include "hawser.hook" (dict "root" . "stage" "mutate" "resource" "services") | nindent 2 }}
{{- end }}
