{{/* Short enough for the longest suffix. */}}
{{- define "hawser.name" -}}
{{- $name := ternary .Release.Name (printf "%s-hawser" .Release.Name) (contains "hawser" .Release.Name) -}}
{{- $name = .Values.fullnameOverride | default $name | replace "." "-" -}}
{{- if gt (len $name) 45 -}}
{{- $name = printf "%s-%s" (trunc 36 $name) (sha256sum $name | trunc 8) -}}
{{- end -}}
{{- $name -}}
{{- end }}

{{/* For objects outside the release's namespace, since releases in two namespaces may have one name. */}}
{{- define "hawser.clusterName" -}}
{{- $name := include "hawser.name" . -}}
{{- ternary $name (printf "%s.%s" $name .Release.Namespace) (eq $name .Release.Namespace) -}}
{{- end }}

{{/* Takes (list $ component). The webhook knows hawser's own Services by the first label. */}}
{{- define "hawser.selector" -}}
app.kubernetes.io/name: hawser
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes root, component and name; optionally namespace (false for none), labels and annotations. */}}
{{- define "hawser.metadata" -}}
{{- $own := include "hawser.selector" (list .root .component) | fromYaml -}}
{{- $_ := set $own "app.kubernetes.io/version" .root.Chart.AppVersion -}}
{{- $_ := set $own "app.kubernetes.io/managed-by" .root.Release.Service -}}
{{- $_ := set $own "helm.sh/chart" (printf "hawser-%s" .root.Chart.Version | replace "+" "_") -}}
metadata:
  name: {{ .name | quote }}
  {{- with ternary .namespace .root.Release.Namespace (hasKey . "namespace") }}
  namespace: {{ . | quote }}
  {{- end }}
  labels: {{- include "hawser.strings" (merge $own (.labels | default dict) (.root.Values.commonLabels | default dict)) | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- include "hawser.strings" . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* A map with its values as strings. toString would write a million as 1e+06. */}}
{{- define "hawser.strings" -}}
{{- $strings := dict -}}
{{- range $key, $value := . -}}
{{- $_ := set $strings $key (ternary $value (toJson $value) (kindIs "string" $value)) -}}
{{- end -}}
{{- toYaml $strings -}}
{{- end }}

{{/* Takes (list image defaultTag). YAML reads a tag without quotes as a number, and HAProxy's 3.0 as 3. */}}
{{- define "hawser.image" -}}
{{- $image := first . -}}
{{- $tag := $image.tag | default (last .) -}}
{{- if not (kindIs "string" $tag) -}}
{{- $tag = regexReplaceAll "^[0-9]$" (toJson $tag) "${0}.0" -}}
{{- end -}}
image: "{{ $image.repository }}:{{ $tag }}{{ with $image.digest }}@{{ . }}{{ end }}"
imagePullPolicy: {{ $image.pullPolicy }}
{{- end }}

{{/* Class name to profile, as YAML. */}}
{{- define "hawser.classes" -}}
{{- $classes := deepCopy ((.Values.settings).classes | default dict) -}}
{{- range .Values.ingressClasses -}}
{{- $_ := set $classes .name .profile -}}
{{- end -}}
{{- toYaml $classes -}}
{{- end }}

{{/* The controller's settings with what other values add to them, as YAML. */}}
{{- define "hawser.settings" -}}
{{- $settings := set (deepCopy (.Values.settings | default dict)) "classes" (include "hawser.classes" . | fromYaml) -}}
{{- $usual := dict -}}
{{- with .Values.haproxy.shmStats }}{{ if .enabled }}{{ $_ := set $usual "shmStats" (omit . "shmSizeLimit") }}{{ end }}{{ end -}}
{{- /* HAProxy would start a thread for each of the node's cores, and they would use up the quota in bursts. */ -}}
{{- with ((.Values.haproxy.resources).limits).cpu -}}
{{- $cores := divf (trimSuffix "m" (toString .) | float64) (ternary 1000 1 (hasSuffix "m" (toString .))) | ceil | int -}}
{{- if and $cores (le $cores 64) }}{{ $_ := set $usual "tune" (dict "threads" $cores) }}{{ end -}}
{{- end -}}
{{- $http3 := .Values.http3 | default dict -}}
{{- if or $http3.enabled ($settings.http3).enabled -}}
{{- $haproxy := .Values.haproxy -}}
{{- $ofNode := ternary $haproxy.containerPorts.https $haproxy.hostPorts.https ($haproxy.hostNetwork | default false) -}}
{{- $ofService := and $haproxy.service.enabled $haproxy.service.https.port -}}
{{- $own := dict "enabled" true "advertisedPort" ($http3.advertisedPort | default $ofService | default $ofNode | default 443) -}}
{{- with $http3.maxAge }}{{ $_ := set $own "maxAge" . }}{{ end -}}
{{- $_ := set $usual "http3" $own -}}
{{- end -}}
{{- /* The flag says the same, but `hawser check` sees only this. */ -}}
{{- if .Values.tcpServices -}}
{{- $own := printf "%s/%s-tcp" .Release.Namespace (include "hawser.name" .) -}}
{{- if ne (($settings.nginx).tcpServicesConfigMap | default $own) $own -}}
{{- fail "Set tcpServices or settings.nginx.tcpServicesConfigMap, not both." -}}
{{- end -}}
{{- $_ := set $usual "nginx" (dict "tcpServicesConfigMap" $own) -}}
{{- end -}}
{{- range $section, $values := $usual -}}
{{- $_ := set $settings $section (mergeOverwrite $values (get $settings $section | default dict)) -}}
{{- end -}}
{{- toYaml $settings -}}
{{- end }}

{{/* Empty unless HTTP/3 is enabled, by its value or by its setting. */}}
{{- define "hawser.hasHttp3" -}}
{{- if ((include "hawser.settings" . | fromYaml).http3).enabled }}true{{ end -}}
{{- end }}

{{/* Empty unless Gateway API is enabled. */}}
{{- define "hawser.hasGateways" -}}
{{- if ((.Values.settings).gateways).enabled }}true{{ end -}}
{{- end }}

{{/* Empty unless the chart creates GatewayClasses. */}}
{{- define "hawser.hasGatewayClasses" -}}
{{- $isDefined := .Capabilities.APIVersions.Has "gateway.networking.k8s.io/v1/GatewayClass" -}}
{{- if or (eq .Values.gatewayClasses "always") (and (eq .Values.gatewayClasses "auto") $isDefined) -}}
{{- include "hawser.hasGateways" . -}}
{{- end -}}
{{- end }}

{{/* The resources of Gateway API that the webhook judges, and whose status the agent writes. */}}
{{- define "hawser.gatewayResources" -}}
[gateways, listenersets, httproutes, grpcroutes, tlsroutes, tcproutes, udproutes, backendtlspolicies]
{{- end }}

{{/* The shard's namespaces, as a YAML list of matchExpressions. */}}
{{- define "hawser.shard" -}}
{{- $requirements := (.Values.watch.namespaceSelector).matchExpressions | default list -}}
{{- range $key, $value := (.Values.watch.namespaceSelector).matchLabels -}}
{{- $requirements = append $requirements (dict "key" $key "operator" "In" "values" (list $value)) -}}
{{- end -}}
{{- with .Values.watch.namespaces -}}
{{- if $requirements }}{{ fail "Set watch.namespaces or watch.namespaceSelector, not both." }}{{ end -}}
{{- $requirements = list (dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" .) -}}
{{- end -}}
{{- toYaml $requirements -}}
{{- end }}

{{/* The flags on which the agent and the webhook must agree. */}}
{{- define "hawser.sharedArgs" -}}
- --configmap={{ .Release.Namespace }}/{{ include "hawser.name" . }}
- --tcp-services-configmap={{ .Release.Namespace }}/{{ include "hawser.name" . }}-tcp
- --custom-validation-rules={{ .Release.Namespace }}/{{ .Values.customAnnotations.rulesName }}
- --log-level={{ .Values.logLevel }}
{{- if .Values.customAnnotations.onIngress }}
- --enable-custom-annotations-on-ingress
{{- end }}
{{- $terms := list }}
{{- range include "hawser.shard" . | fromYamlArray }}
{{- if hasSuffix "In" .operator }}
{{- $terms = append $terms (printf "%s %s (%s)" .key (lower .operator) (join "," .values)) }}
{{- else }}
{{- $terms = append $terms (printf "%s%s" (ternary "" "!" (eq .operator "Exists")) .key) }}
{{- end }}
{{- end }}
{{- if .Values.watch.namespaces }}
- --watch-namespace={{ join "," .Values.watch.namespaces }}
{{- else if $terms }}
- {{ printf "--watch-namespace-selector=%s" (join "," $terms) | quote }}
{{- end }}
{{- end }}

{{/* Takes (list $ component values). */}}
{{- define "hawser.podMetadata" -}}
{{- $values := last . -}}
{{- $selector := include "hawser.selector" (initial .) | fromYaml -}}
labels: {{- include "hawser.strings" (merge $selector ($values.podLabels | default dict) ((first .).Values.commonLabels | default dict)) | nindent 2 }}
{{- $default := dict "kubectl.kubernetes.io/default-container" (ternary "agent" "webhook" (eq (index . 1) "haproxy")) }}
{{- /* A volume on disk would keep the cluster autoscaler from removing the node. */}}
{{- if and (eq (index . 1) "haproxy") (first .).Values.waf.enabled }}
{{- $_ := set $default "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes" "waf-tmp" }}
{{- end }}
annotations: {{- include "hawser.strings" (merge (dict) ($values.podAnnotations | default dict) $default) | nindent 2 }}
{{- end }}

{{/* Takes (list $ component values). */}}
{{- define "hawser.podSpec" -}}
{{- $root := first . -}}
{{- $values := last . -}}
{{- $selector := dict "labelSelector" (dict "matchLabels" (include "hawser.selector" (initial .) | fromYaml)) -}}
# A Service named hawser would otherwise set HAWSER_PORT, which is the twin of a flag.
enableServiceLinks: false
automountServiceAccountToken: false
{{- $security := deepCopy ($root.Values.podSecurityContext | default dict) }}
{{- /* TCP services and load balancers may have ports below 1024. */}}
{{- if and (eq (index . 1) "haproxy") (not $values.hostNetwork) (not (hasKey $security "sysctls")) }}
{{- $_ := set $security "sysctls" (list (dict "name" "net.ipv4.ip_unprivileged_port_start" "value" "0")) }}
{{- end }}
securityContext: {{- toYaml $security | nindent 2 }}
{{- with $root.Values.imagePullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- $values = deepCopy $values }}
{{- with ($values.affinity).podAntiAffinity }}
{{- range concat (.requiredDuringSchedulingIgnoredDuringExecution | default list) (.preferredDuringSchedulingIgnoredDuringExecution | default list) }}
{{- $term := .podAffinityTerm | default . }}
{{- if not (hasKey $term "labelSelector") }}{{ $_ := merge $term $selector }}{{ end }}
{{- end }}
{{- end }}
{{- if $values.hostNetwork }}{{ $_ := set $values "dnsPolicy" ($values.dnsPolicy | default "ClusterFirstWithHostNet") }}{{ end }}
{{- range $key := list "hostNetwork" "dnsPolicy" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $values $key }}
{{ toYaml (dict $key .) }}
{{- end }}
{{- end }}
{{- if and $values.topologySpreadConstraints (ne ($values.kind | default "") "DaemonSet") }}
topologySpreadConstraints:
  {{- range $values.topologySpreadConstraints }}
  - {{ toYaml (ternary . (merge (dict) . $selector) (hasKey . "labelSelector")) | nindent 4 | trim }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Mounted by hand, so that the containers that read requests from the network get no token. */}}
{{- define "hawser.tokenVolume" -}}
- name: token
  projected:
    sources:
      - serviceAccountToken: { path: token, expirationSeconds: 3600 }
      - configMap: { name: kube-root-ca.crt, items: [{ key: ca.crt, path: ca.crt }] }
      - downwardAPI: { items: [{ path: namespace, fieldRef: { fieldPath: metadata.namespace } }] }
{{- end }}

{{/* Suffixed name to values, as YAML. `isExternal` says whether clients outside the cluster reach it. */}}
{{- define "hawser.services" -}}
{{- $name := include "hawser.name" . -}}
{{- $given := dict $name .Values.haproxy.service -}}
{{- range $suffix, $service := .Values.haproxy.extraServices -}}
{{- if has $suffix (list "webhook" "webhook-metrics" "haproxy-metrics") -}}
{{- fail (printf "haproxy.extraServices.%s has the name of one of the chart's own Services. Choose another." $suffix) -}}
{{- end -}}
{{- $_ := set $given (printf "%s-%s" $name $suffix) $service -}}
{{- end -}}
{{- $services := dict -}}
{{- range $name, $values := $given -}}
{{- $usual := dict "enabled" true "publish" true "allocateLoadBalancerNodePorts" true "type" "LoadBalancer" "http" (dict "port" 80) "https" (dict "port" 443) "stats" dict -}}
{{- $service := mergeOverwrite $usual (deepCopy $values) -}}
{{- $_ := set $service "isExternal" (or (ne $service.type "ClusterIP") (not (empty $service.externalIPs))) -}}
{{- /* Under Cluster every client has a node's address, which defeats address lists and rate limits. */ -}}
{{- if and (eq $service.type "LoadBalancer") (not $service.externalTrafficPolicy) -}}
{{- $_ := set $service "externalTrafficPolicy" "Local" -}}
{{- end -}}
{{- /* /metrics names every backend, so it leaves the cluster only on request. */ -}}
{{- if and (not (hasKey $service.stats "port")) (or $service.stats.nodePort (not $service.isExternal)) -}}
{{- $_ := set $service.stats "port" 8404 -}}
{{- end -}}
{{- if $service.enabled }}{{ $_ := set $services $name $service }}{{ end -}}
{{- end -}}
{{- toYaml $services -}}
{{- end }}
