import { parseKey } from "../../annotations/custom/scope.ts";
import { describeObject } from "../../base/findings.ts";
import { keyOf, refOf } from "../../base/objects.ts";
import type { BackendRequest } from "../../haproxy/builders/builder.ts";
import type { BuiltRoute } from "../../haproxy/explain/built-route.ts";
import { findItem } from "../../haproxy/items.ts";
import { isClosedBackend } from "../../haproxy/render-backend.ts";
import type { Desired } from "../desired.ts";
import type { Step } from "./guards.ts";
import type { Source } from "./sources.ts";
import { sourcesIn } from "./sources.ts";

export interface Backend {
  /** HAProxy's name for it, as the access log has it. */
  name: string;
  /** `namespace/name`. */
  service: string;
  port?: number | string;
  readyEndpoints: number;
  isClosed: boolean;
}

export function describeBackend(
  { items }: Desired,
  { name, target }: Pick<BackendRequest, "name" | "target">,
): Backend {
  const item = findItem(items, "backend", name);
  return {
    name,
    service: keyOf(target),
    port: target.port,
    readyEndpoints: item?.servers.filter(({ ready }) => ready).length ?? 0,
    isClosed: item !== undefined && isClosedBackend(item),
  };
}

/** A backend that may get the request in place of the route's own. */
export interface Alternative extends Backend {
  when: string;
  sources: Source[];
}

function canaryOf(desired: Desired, route: BuiltRoute): Alternative[] {
  const ingress = route.route.canary?.ingress;
  const request = route.fragment.backends.find(({ object }) => keyOf(object) === ingress?.key);
  if (!ingress?.policy.canary || !request) return [];
  const { header, cookie, weight, weightTotal } = ingress.policy.canary;
  const cases = [header && `by the header ${header.name}`, cookie && `by the cookie ${cookie}`];
  const when = `as a canary, ${[...cases, `for ${weight} in ${weightTotal} requests`].filter(Boolean).join(", else ")}`;
  return [
    {
      ...describeBackend(desired, request),
      when,
      sources: sourcesIn(route.cluster, ingress)(
        "canary.weight",
        "canary.weightTotal",
        "canary.header",
        "canary.cookie",
      ),
    },
  ];
}

export function alternativesOf(desired: Desired, route: BuiltRoute): Alternative[] {
  const fallback = route.flags.has("route_fallback") && route.policy.fallbackService;
  const request = route.fragment.backends.find(({ target }) => target === fallback);
  const when = "while the Service has no ready endpoints";
  return [
    ...canaryOf(desired, route),
    ...(request ? [{ ...describeBackend(desired, request), when, sources: route.sources("fallbackService") }] : []),
  ];
}

/** The custom annotations that the backend's Service, the Ingress and the controller ConfigMap carry. */
export function customSteps({ cluster, route }: BuiltRoute, backend: Backend | undefined): Step[] {
  const { objects, options } = cluster;
  const carriers = [
    objects.Service.get(backend?.service ?? ""),
    options.enableCustomAnnotationsOnIngress ? objects.Ingress.get(route.ingress.key) : undefined,
    objects.ConfigMap.get(options.configMap ?? ""),
  ].filter((carrier) => carrier !== undefined);
  return carriers.flatMap((carrier) =>
    Object.entries(carrier.metadata.annotations ?? {}).flatMap(([key, value]) => {
      const rule = cluster.customRules.get().rules.get(parseKey(key)?.id ?? "");
      const source: Source = { type: "annotation", from: describeObject(refOf(carrier)), key, value };
      const detail = `the admin's ${rule?.isGuard ? "guard" : "rule"} ${rule?.name}, where its scope allows`;
      return rule ? [{ name: "custom-annotation", detail, sources: [source] }] : [];
    }),
  );
}
