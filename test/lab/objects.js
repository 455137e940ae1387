// Kubernetes objects for tests, in few words.

export const NGINX = "nginx.ingress.kubernetes.io/";
export const CONTOUR = "projectcontour.io/";

export function backend(name, port = 80) {
  return { service: { name, port: typeof port === "string" ? { name: port } : { number: port } } };
}

/**
 * An Ingress for `<name>.test` that sends `/` to the Service `web`, unless told otherwise.
 * `paths` holds strings or `{path, type, service, port}`; `nginx` holds annotations without their prefix.
 */
export function ingress(name, options = {}) {
  const { namespace = "default", className = "hawser", host = `${name}.test`, service = "web", port } = options;
  const { paths = ["/"], nginx = {}, annotations, tls, created, spec } = options;
  const entries = paths
    .map((entry) => (typeof entry === "string" ? { path: entry } : entry))
    .map((entry) => ({
      path: entry.path,
      pathType: entry.type ?? "Prefix",
      backend: backend(entry.service ?? service, entry.port ?? port),
    }));
  const prefixed = Object.fromEntries(Object.entries(nginx).map(([key, value]) => [NGINX + key, value]));
  return {
    apiVersion: "networking.k8s.io/v1",
    kind: "Ingress",
    metadata: {
      name,
      namespace,
      annotations: { ...prefixed, ...annotations },
      ...(created && { creationTimestamp: created }),
    },
    spec: {
      ...(className && { ingressClassName: className }),
      ...(tls && { tls: [{ hosts: host ? [host] : [], ...(tls !== true && { secretName: tls }) }] }),
      rules: [{ ...(host && { host }), http: { paths: entries } }],
      ...spec,
    },
  };
}

/** An Ingress under the ingress-nginx profile. */
export function nginxIngress(name, options) {
  return ingress(name, { className: "hawser-nginx", ...options });
}

/** Contour's annotations, from their names. A name with a slash stays as it is. */
export function contour(values) {
  return Object.fromEntries(
    Object.entries(values).map(([key, value]) => [key.includes("/") ? key : CONTOUR + key, value]),
  );
}

/** The annotations of HAProxy Technologies' controller, from their names. */
export function haproxyOrg(values) {
  return Object.fromEntries(Object.entries(values).map(([key, value]) => [`haproxy.org/${key}`, String(value)]));
}

export function delegation(namespace, secretName, targetNamespaces) {
  return {
    apiVersion: "projectcontour.io/v1",
    kind: "TLSCertificateDelegation",
    metadata: { name: secretName, namespace },
    spec: { delegations: [{ secretName, targetNamespaces }] },
  };
}

/** A Service with the port `http` (80), and an EndpointSlice for each pod. A pod may carry `conditions`. */
export function service(name, pods = [], { namespace = "default", annotations, spec } = {}) {
  const metadata = { name, namespace, ...(annotations && { annotations }) };
  const slices = [pods].flat().map((pod) => ({
    apiVersion: "discovery.k8s.io/v1",
    kind: "EndpointSlice",
    metadata: { name: `${name}-${pod.name}`, namespace, labels: { "kubernetes.io/service-name": name } },
    addressType: pod.address.includes(":") ? "IPv6" : "IPv4",
    ports: [{ name: "http", port: pod.port }],
    endpoints: [
      {
        addresses: [pod.address],
        conditions: pod.conditions ?? { ready: true },
        targetRef: { kind: "Pod", name: pod.name },
      },
    ],
  }));
  return [
    { apiVersion: "v1", kind: "Service", metadata, spec: { ports: [{ name: "http", port: 80 }], ...spec } },
    ...slices,
  ];
}

export function secret(name, values, { namespace = "default", type = "Opaque" } = {}) {
  const data = Object.fromEntries(
    Object.entries(values).map(([key, value]) => [key, Buffer.from(value).toString("base64")]),
  );
  return { apiVersion: "v1", kind: "Secret", metadata: { name, namespace }, type, data };
}

export function tlsSecret(name, { cert, key }, options) {
  return secret(name, { "tls.crt": cert, "tls.key": key }, { type: "kubernetes.io/tls", ...options });
}

export function configMap(name, data, { namespace = "default", annotations } = {}) {
  return {
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name, namespace, ...(annotations && { annotations }) },
    data,
  };
}

/** The controller ConfigMap, hawser/hawser. `settings` is YAML text or a value; `keys` are ingress-nginx's. */
export function controllerMap(settings = {}, keys = {}, annotations = undefined) {
  const text = typeof settings === "string" ? settings : JSON.stringify(settings, null, 2);
  return configMap("hawser", { "settings.yaml": text, ...keys }, { namespace: "hawser", annotations });
}

export function validationRules(rules, prefix = "example.com") {
  return {
    apiVersion: "ingress.v3.haproxy.org/v3",
    kind: "ValidationRules",
    metadata: { name: "rules", namespace: "hawser" },
    spec: { prefix, validation_rules: rules },
  };
}

/** A Service whose slices are as Kubernetes writes them for a selector. */
export function selected(name, pods, options) {
  const [own, ...slices] = service(name, pods, { ...options, spec: { selector: { app: name }, ...options?.spec } });
  for (const { metadata } of slices) {
    metadata.labels["endpointslice.kubernetes.io/managed-by"] = "endpointslice-controller.k8s.io";
  }
  return [own, ...slices];
}
