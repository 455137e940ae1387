# The group and version are those of HAProxy Technologies' controller, so that its objects apply unchanged.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: validationrules.ingress.v3.haproxy.org
spec:
  group: ingress.v3.haproxy.org
  scope: Namespaced
  names:
    kind: ValidationRules
    listKind: ValidationRulesList
    plural: validationrules
    singular: validationrules
  versions:
    - name: v3
      served: true
      storage: true
      additionalPrinterColumns:
        - { name: Prefix, type: string, jsonPath: .spec.prefix }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: The custom annotations that an admin offers, each with its check and its HAProxy directives.
          type: object
          required: [spec]
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              type: object
              properties:
                prefix:
                  description: Annotations are written backend.<prefix>/<name> and frontend.<prefix>/<name>.
                  type: string
                validation_rules:
                  description: The rules, by the name of their annotation.
                  type: object
                  additionalProperties:
                    type: object
                    required: [type, rule]
                    properties:
                      type:
                        description: How the annotation's text is read.
                        type: string
                        enum: [duration, int, uint, bool, string, float, json]
                      rule:
                        description: A CEL expression over `value` that must be true.
                        type: string
                      description:
                        description: What the annotation is for. `hawser annotations` shows it to tenants.
                        type: string
                      message:
                        description: What a tenant is told when a value is refused. It should say what is allowed.
                        type: string
                      template:
                        description: The directives, as a Go-style template. Left out, the name and then the value.
                        type: string
                      section:
                        description: Where the annotation may be used. Left out, backend.
                        type: string
                        enum: [backend, frontend, all]
                      namespaces:
                        description: The only namespaces that may use it.
                        type: array
                        items: { type: string }
                      resources:
                        description: The only Services, backends or frontends that may use it.
                        type: array
                        items: { type: string }
                      ingresses:
                        description: The only Ingresses whose backends get it.
                        type: array
                        items: { type: string }
                      order_priority:
                        description: Higher priorities are printed first, and equal ones in name order.
                        type: integer
                      guard:
                        description: Routes that use it answer 503 while the value is invalid or the rule is gone.
                        type: boolean
