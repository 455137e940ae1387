// The objects of an installation of HAProxy Technologies' controller, named and labelled as its chart does it.
import { ingressClass } from "./ingress-nginx.js";
import { configMap } from "./objects.js";

const CONTROLLER = "haproxy.org/ingress-controller";

/**
 * The release `name`, in the namespace of that name. `className: null` gives it no `--ingress.class` and no IngressClass.
 * `args` adds to its flags and `ports` to its Service's. `pod` and `container` add to their specs.
 */
export function haproxytech(name = "lb", options = {}) {
  const { className = "haproxy", tag = "3.2.4", kind = "Deployment", args = [], ports = [], data = {} } = options;
  const { annotations, pod, podAnnotations, container, isDefault } = options;
  const labels = { "app.kubernetes.io/name": "kubernetes-ingress", "app.kubernetes.io/instance": name };
  const metadata = { name: `${name}-kubernetes-ingress`, namespace: name, labels };
  const own = `${name}/${metadata.name}`;
  const program = {
    name: "controller",
    image: `registry.example.com/haproxytech/kubernetes-ingress:${tag}`,
    args: [
      `--configmap=${own}`,
      `--publish-service=${own}`,
      ...(className ? [`--ingress.class=${className}`] : []),
      ...args,
    ],
    ports: [
      { name: "http", containerPort: 8080 },
      { name: "https", containerPort: 8443 },
    ],
    ...container,
  };
  const template = { metadata: { labels, annotations: podAnnotations }, spec: { containers: [program], ...pod } };
  const usual = [
    { name: "http", port: 80, targetPort: "http" },
    { name: "https", port: 443, targetPort: "https" },
  ];
  const marks = isDefault ? { "ingressclass.kubernetes.io/is-default-class": "true" } : {};
  return [
    ...(className ? [ingressClass(className, `${CONTROLLER}/${className}`, { labels, annotations: marks })] : []),
    { ...configMap(metadata.name, data), metadata: { ...metadata, annotations } },
    { apiVersion: "apps/v1", kind, metadata, spec: { replicas: 3, selector: { matchLabels: labels }, template } },
    {
      apiVersion: "v1",
      kind: "Service",
      metadata,
      spec: { type: "LoadBalancer", selector: labels, ports: [...usual, ...ports] },
    },
  ];
}

export function customResource(kind, key, spec, { apiVersion = "ingress.v3.haproxy.org/v3", annotations } = {}) {
  const [namespace, name] = key.split("/");
  return { apiVersion, kind, metadata: { namespace, name, annotations }, spec };
}
