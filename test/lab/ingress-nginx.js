// The objects of an ingress-nginx installation, named and labelled as its chart does it.
import { configMap } from "./objects.js";

export function ingressClass(name, controller, metadata = {}) {
  return {
    apiVersion: "networking.k8s.io/v1",
    kind: "IngressClass",
    metadata: { name, ...metadata },
    spec: { controller },
  };
}

/**
 * The release `name`, in the namespace of that name, with the class `className`. In `flags`, null leaves one out.
 * `service` has a `spec` and `annotations`, or is false. `pod`, `container` and `workload` add to their specs.
 */
export function ingressNginx(name, options = {}) {
  const { className = name, controller = `example.com/${name}`, version = "1.15.1", kind = "Deployment" } = options;
  const { flags, data = {}, service = {}, pod, podMetadata, container, workload, isDefault } = options;
  const labels = {
    "app.kubernetes.io/name": "ingress-nginx",
    "app.kubernetes.io/instance": name,
    "app.kubernetes.io/component": "controller",
  };
  const metadata = { name: "controller", namespace: name, labels };
  const own = "$(POD_NAMESPACE)/controller";
  const usual = {
    "controller-class": controller,
    "ingress-class": className,
    configmap: own,
    "publish-service": service ? own : null,
  };
  const args = Object.entries({ ...usual, ...flags }).flatMap(([flag, value]) =>
    value === null ? [] : `--${flag}=${value}`,
  );
  const ports = [
    { name: "http", port: 80, targetPort: "http" },
    { name: "https", port: 443, targetPort: "https" },
  ];
  const program = {
    name: "controller",
    image: `registry.example.com/ingress-nginx/controller:v${version}`,
    args: ["/nginx-ingress-controller", ...args],
    env: [{ name: "POD_NAMESPACE", valueFrom: { fieldRef: { fieldPath: "metadata.namespace" } } }],
    ports: ports.map((one) => ({ name: one.name, containerPort: one.port })),
    ...container,
  };
  const template = {
    metadata: { ...podMetadata, labels: { ...labels, ...podMetadata?.labels } },
    spec: { containers: [program], ...pod },
  };
  const annotations = isDefault ? { "ingressclass.kubernetes.io/is-default-class": "true" } : {};
  const front = {
    apiVersion: "v1",
    kind: "Service",
    metadata: { ...metadata, annotations: service.annotations },
    spec: { type: "LoadBalancer", selector: labels, ports, ...service.spec },
  };
  return [
    ingressClass(className, controller, { labels, annotations }),
    { ...configMap("controller", data), metadata },
    { apiVersion: "apps/v1", kind, metadata, spec: { selector: { matchLabels: labels }, template, ...workload } },
    ...(service ? [front] : []),
  ];
}
