import { keyOf, type Service } from "../../../shared/base/objects.ts";
import { headOf } from "../../../shared/io/kube/resources.ts";
import { GATEWAY_ANNOTATION, type GatewayService } from "../../../shared/routing/publishing.ts";
import type { Settings } from "../../../shared/settings/schema.ts";
import { inheritedAnnotations } from "./inherited-annotations.ts";

/** Names the release, as several may share a namespace. */
export const RELEASE_LABEL = "hawser.dev/gateway-of";
const GATEWAY_NAME_LABEL = "gateway.networking.k8s.io/gateway-name";
const LONGEST_LABEL = 63;

export interface ServicePlan {
  wanted: GatewayService;
  main: Service;
  stored: Service | undefined;
  settings: Settings["gateways"]["service"];
  release: string;
}

/** An empty value in the settings takes an annotation of the main Service away, and leaves it to each Gateway. */
function adminsAnnotations({ main, settings }: ServicePlan): Record<string, string> {
  const inherited = Object.entries(inheritedAnnotations(main.metadata.annotations));
  return Object.fromEntries([
    ...inherited.filter(([key]) => !Object.hasOwn(settings.annotations, key)),
    ...Object.entries(settings.annotations).filter(([, value]) => value !== ""),
  ]);
}

/** An annotation on which the Gateway and the main Service disagree. Either may be the one that says "internal". */
export function contestedAnnotation(plan: ServicePlan): string | undefined {
  const { wanted, settings } = plan;
  return Object.entries(adminsAnnotations(plan)).find(
    ([key, value]) => !Object.hasOwn(settings.annotations, key) && (wanted.annotations[key] ?? value) !== value,
  )?.[0];
}

function specOf({ wanted, main, stored, settings }: ServicePlan): object {
  const [usual, present] = [main.spec ?? {}, stored?.spec];
  const type = settings.type ?? usual.type ?? "ClusterIP";
  // Kubernetes lets neither the first family nor the class change, and would refuse every later update.
  const families = present && present.ipFamilies?.[0] !== usual.ipFamilies?.[0] ? present : usual;
  const { loadBalancerClass } = present?.type === "LoadBalancer" ? present : usual;
  return {
    type,
    selector: usual.selector,
    ipFamilies: families.ipFamilies,
    ipFamilyPolicy: families.ipFamilyPolicy,
    // Under Cluster every client has a node's address, which defeats address lists and rate limits.
    ...(type !== "ClusterIP" && { externalTrafficPolicy: usual.externalTrafficPolicy ?? "Local" }),
    ...(type === "LoadBalancer" && {
      loadBalancerClass,
      loadBalancerIP: wanted.loadBalancerIP,
      loadBalancerSourceRanges: usual.loadBalancerSourceRanges,
      allocateLoadBalancerNodePorts: usual.allocateLoadBalancerNodePorts,
    }),
  };
}

/** What to apply. `podPorts` has the target of each of the Gateway's ports. */
export function serviceManifest(plan: ServicePlan, podPorts: ReadonlyMap<number, number>): object {
  const { wanted, main, stored, release } = plan;
  const { gateway } = wanted;
  const metadata = {
    name: wanted.name,
    namespace: main.metadata.namespace,
    uid: stored?.metadata.uid,
    resourceVersion: stored?.metadata.resourceVersion,
    labels: {
      ...wanted.labels,
      // The webhook knows hawser's own Services by the first, and the chart its user-facing ones by the second.
      "app.kubernetes.io/name": "hawser",
      "app.kubernetes.io/component": "gateway",
      [RELEASE_LABEL]: release,
      [GATEWAY_NAME_LABEL]: gateway.name.length <= LONGEST_LABEL ? gateway.name : undefined,
    },
    annotations: { ...wanted.annotations, ...adminsAnnotations(plan), [GATEWAY_ANNOTATION]: keyOf(gateway) },
    ownerReferences: [{ apiVersion: "v1", kind: "Service", name: main.metadata.name, uid: main.metadata.uid }],
  };
  const ports = wanted.ports.map((port) => ({
    name: `tcp-${port}`,
    protocol: "TCP",
    port,
    targetPort: podPorts.get(port),
  }));
  return { ...headOf("Service", metadata), spec: { ...specOf(plan), ports } };
}
