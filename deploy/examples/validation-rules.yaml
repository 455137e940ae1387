# Start the agent and the webhook with --custom-validation-rules=hawser/rules. See docs/custom-annotations.md.
apiVersion: ingress.v3.haproxy.org/v3
kind: ValidationRules
metadata:
  name: rules
  namespace: hawser
spec:
  prefix: example.com
  validation_rules:
    timeout-server:
      type: duration
      rule: "value >= duration('1s') && value <= duration('10m')"
      description: How long a pod may take to answer.
      message: Use a time from 1s to 10m.
      template: "timeout server {{.}}"
    timeout-client:
      section: frontend
      resources: [http, https]
      type: duration
      rule: "value >= duration('5s')"
      template: "timeout client {{.}}"
    response-headers:
      type: json
      rule: "size(value) <= 10 && value.all(name, name.matches('^X-[A-Za-z0-9-]+$'))"
      template: |
        {{- range $name, $text := . }}
        http-response set-header {{ $name }} {{ $text }}
        {{- end }}
    allow-from:
      guard: true
      order_priority: 100
      type: json
      rule: "size(value.ranges) > 0 && value.ranges.all(range, range.matches('^[0-9a-f.:]+(/[0-9]+)?$'))"
      template: 'http-request deny unless { src {{ join " " .ranges }} }'
---
apiVersion: v1
kind: Service
metadata:
  name: shop
  annotations:
    backend.example.com/timeout-server: 90s
    backend.example.com/response-headers: '{"X-Team": "shop and checkout"}'
    backend.example.com/allow-from: '{"ranges": ["10.0.0.0/8", "192.168.0.0/16"]}'
spec:
  selector: { app: shop }
  ports:
    - { name: http, port: 80, targetPort: 8080 }
