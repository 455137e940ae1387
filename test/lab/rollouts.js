// The canary Ingresses that Flagger's nginx router and Argo Rollouts' nginx reconciler write.
import { NGINX } from "./objects.js";

const prefixed = (values) =>
  Object.fromEntries(
    Object.entries(values).flatMap(([key, value]) =>
      value === undefined ? [] : [[key.startsWith(NGINX) ? key : NGINX + key, String(value)]],
    ),
  );

function ownedBy(apiVersion, kind, name) {
  const uid = "8d6f2f0e-6c0b-4f4e-9a57-0c1f6f1f2a10";
  return [{ apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true }];
}

/** A copy of the rules, in which only the paths to the Service `from` have changed. */
function redirected(rules, from, to) {
  const copy = structuredClone(rules);
  for (const { backend } of copy.flatMap(({ http }) => http.paths)) {
    if (backend.service.name === from) backend.service.name = to;
  }
  return copy;
}

/** Flagger's canary for the Service `service`: a copy of the whole Ingress. With `match`, the weight stays 0. */
export function flaggerCanary(main, { service, weight = 0, match }) {
  const { name, namespace, labels, annotations = {} } = main.metadata;
  const isCopied = ([key]) => !key.includes(`${NGINX}canary`) && !key.endsWith("/last-applied-configuration");
  const { cookie, ...headers } = (weight > 0 && match) || {};
  const [header, { exact, regex } = {}] = Object.entries(headers).at(-1) ?? [];
  const own = {
    canary: true,
    "canary-weight": match ? 0 : weight,
    "canary-by-cookie": cookie?.exact,
    "canary-by-header": header,
    "canary-by-header-value": exact,
    "canary-by-header-pattern": regex,
  };
  return {
    ...main,
    metadata: {
      name: `${name}-canary`,
      namespace,
      labels,
      ownerReferences: ownedBy("flagger.app/v1beta1", "Canary", service),
      annotations: {
        ...Object.fromEntries(Object.entries(annotations).filter(isCopied)),
        "kustomize.toolkit.fluxcd.io/reconcile": "disabled",
        "helm.toolkit.fluxcd.io/driftDetection": "disabled",
        ...prefixed(own),
      },
    },
    spec: { ...main.spec, rules: redirected(main.spec.rules, service, `${service}-canary`) },
  };
}

/** Argo's canary, from a Rollout's `strategy.canary`. Of the main, it has the class, TLS and the rules that matter. */
export function argoCanary(main, { rollout, stableService, canaryService, trafficRouting }, weight) {
  const { name, namespace, annotations = {} } = main.metadata;
  const { ingressClassName, tls, rules } = main.spec;
  const { maxTrafficWeight, nginx } = trafficRouting;
  const className = annotations["kubernetes.io/ingress.class"];
  const matter = rules.filter(({ http }) => http.paths.some(({ backend }) => backend.service.name === stableService));
  return {
    ...main,
    metadata: {
      name: `${rollout}-${name}-canary`,
      namespace,
      ownerReferences: ownedBy("argoproj.io/v1alpha1", "Rollout", rollout),
      annotations: {
        ...(className && { "kubernetes.io/ingress.class": className }),
        ...prefixed(nginx.additionalIngressAnnotations ?? {}),
        ...nginx.canaryIngressAnnotations,
        ...prefixed({ canary: true, "canary-weight": weight, "canary-weight-total": maxTrafficWeight }),
      },
    },
    spec: { ingressClassName, tls, rules: redirected(matter, stableService, canaryService) },
  };
}
