import { z } from "zod";
import { type GatewayObjects, REDIRECT_STATUSES } from "../base/gateway-objects.ts";

/* Every field of Gateway API's specs, since a mistyped one would be dropped and its filter or match with it. */

const partial = <S extends z.ZodRawShape>(shape: S) => z.object(shape).partial();

function specs(): Record<keyof GatewayObjects, z.ZodType> {
  const [text, number] = [z.string(), z.int().min(0)];
  const [texts, strings, port] = [z.array(text), z.record(text, text), z.int().min(1).max(65_535)];
  const name = text.regex(/^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/, "expected a lower-case DNS name");
  const reference = partial({ group: text, kind: text, namespace: name }).extend({ name });
  const sectionName = name.optional();
  const requirement = z.object({
    key: text,
    operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist"]),
    values: texts.optional(),
  });
  const namespaces = partial({
    from: z.enum(["All", "Selector", "Same", "None"]),
    selector: partial({ matchLabels: strings, matchExpressions: z.array(requirement) }),
  });
  const listener = partial({
    hostname: text,
    tls: partial({ mode: z.enum(["Terminate", "Passthrough"]), certificateRefs: z.array(reference), options: strings }),
    allowedRoutes: partial({ namespaces, kinds: z.array(z.object({ group: text.optional(), kind: text })) }),
  }).extend({ name, port, protocol: text });
  const mode = z.enum(["AllowValidOnly", "AllowInsecureFallback"]).optional();
  const frontend = partial({ validation: z.object({ caCertificateRefs: z.array(reference), mode }) });

  const headers = z.array(z.object({ name: text, value: text }));
  const modifier = partial({ set: headers, add: headers, remove: texts });
  const path = partial({ replaceFullPath: text, replacePrefixMatch: text }).extend({
    type: z.enum(["ReplaceFullPath", "ReplacePrefixMatch"]),
  });
  const service = reference.extend({ port: port.optional() });
  const filter = partial({
    requestHeaderModifier: modifier,
    responseHeaderModifier: modifier,
    requestRedirect: partial({
      scheme: z.enum(["http", "https"]),
      hostname: name,
      port,
      path,
      statusCode: z.literal(REDIRECT_STATUSES),
    }),
    urlRewrite: partial({ hostname: name, path }),
    requestMirror: partial({
      percent: number.max(100),
      fraction: z.object({ numerator: number, denominator: number.min(1).optional() }),
    }).extend({ backendRef: service }),
    cors: partial({
      allowOrigins: texts,
      allowMethods: texts,
      allowHeaders: texts,
      exposeHeaders: texts,
      allowCredentials: z.boolean(),
      maxAge: number,
    }),
    extensionRef: reference,
    externalAuth: z.unknown(),
  }).extend({ type: text });
  const valueType = z.enum(["Exact", "RegularExpression"]).optional();
  const values = z.array(z.object({ type: valueType, name: text.min(1), value: text }));
  const weighted = service.extend({ weight: number.max(1_000_000).optional() });
  const filters = z.array(filter);
  const forRequests = {
    name,
    filters,
    backendRefs: z.array(weighted.extend({ filters: filters.optional() })),
    sessionPersistence: z.unknown(),
  };
  const httpMatch = partial({
    path: partial({ type: z.enum(["Exact", "PathPrefix", "RegularExpression"]), value: text }),
    method: z.enum(["GET", "HEAD", "POST", "PUT", "DELETE", "CONNECT", "OPTIONS", "TRACE", "PATCH"]),
    headers: values,
    queryParams: values,
  });
  const grpcMatch = partial({ method: partial({ type: valueType, service: text, method: text }), headers: values });
  const route = (rule: z.ZodRawShape, more: z.ZodRawShape = { hostnames: texts }) =>
    partial({
      parentRefs: z.array(service.extend({ sectionName })),
      useDefaultGateways: text,
      rules: z.array(partial(rule)),
      ...more,
    });
  const forConnections = { name, backendRefs: z.array(weighted) };
  const group = text.optional();

  return {
    GatewayClass: partial({ description: text, parametersRef: reference }).extend({ controllerName: text }),
    Gateway: partial({
      addresses: z.array(partial({ type: text, value: text })),
      allowedListeners: partial({ namespaces }),
      infrastructure: partial({ labels: strings, annotations: strings, parametersRef: reference }),
      tls: partial({
        backend: partial({ clientCertificateRef: reference }),
        frontend: partial({ default: frontend, perPort: z.array(z.object({ port, tls: frontend })) }),
      }),
      defaultScope: text,
    }).extend({ gatewayClassName: name, listeners: z.array(listener) }),
    ListenerSet: z.object({ parentRef: reference, listeners: z.array(listener) }),
    HTTPRoute: route({
      ...forRequests,
      matches: z.array(httpMatch),
      timeouts: partial({ request: text, backendRequest: text }),
      retry: partial({ codes: z.array(number), attempts: number, backoff: text }),
    }),
    GRPCRoute: route({ ...forRequests, matches: z.array(grpcMatch) }),
    TLSRoute: route(forConnections),
    TCPRoute: route(forConnections, {}),
    UDPRoute: route(forConnections, {}),
    ReferenceGrant: z.object({
      from: z.array(z.object({ group, kind: text, namespace: name })),
      to: z.array(z.object({ group, kind: text, name: name.optional() })),
    }),
    BackendTLSPolicy: z.object({
      targetRefs: z.array(reference.extend({ sectionName })),
      validation: partial({
        caCertificateRefs: z.array(reference),
        wellKnownCACertificates: text,
        subjectAltNames: z.array(partial({ hostname: text, uri: text }).extend({ type: z.enum(["Hostname", "URI"]) })),
      }).extend({ hostname: name }),
      options: strings.optional(),
    }),
  };
}

const known = new Map<string, z.ZodType>();

/** Made on first use, since `check` must start quickly. */
export function gatewayShapeOf(kind: keyof GatewayObjects): z.ZodType {
  if (known.size === 0) for (const [one, spec] of Object.entries(specs())) known.set(one, z.object({ spec }));
  return known.get(kind) ?? z.never();
}
