import { digest } from "../base/digest.ts";
import type { NamespacedName, ObjectRef } from "../base/objects.ts";

/* What a source asks the leading agent to write to the cluster. */

/** Without its time, which only the writer knows. */
export interface Condition {
  type: string;
  status: "True" | "False" | "Unknown";
  reason: string;
  message: string;
  observedGeneration?: number;
}

/** In `parents` and `ancestors` these are hawser's entries alone. Every other field is hawser's whole. */
export interface ObjectStatus {
  object: ObjectRef;
  status: {
    conditions?: Condition[];
    parents?: { parentRef: object; controllerName: string; conditions: Condition[] }[];
    ancestors?: { ancestorRef: object; controllerName: string; conditions: Condition[] }[];
    listeners?: { name: string; supportedKinds: object[]; attachedRoutes: number; conditions: Condition[] }[];
    addresses?: { type: string; value: string }[];
    attachedListenerSets?: number;
    supportedFeatures?: { name: string }[];
  };
}

/** The Service in the release's namespace that gives a Gateway its address. Its target ports are the Gateway's alone. */
export interface GatewayService {
  name: string;
  gateway: ObjectRef;
  /** None while the Gateway is at fault. Its Service then stays as it is, so that the address is not lost. */
  ports: number[];
  labels: Record<string, string>;
  annotations: Record<string, string>;
  loadBalancerIP?: string;
}

/** On each such Service, with the Gateway's `namespace/name`. */
export const GATEWAY_ANNOTATION = "hawser.dev/gateway";

/** A DNS label. The digest keeps `a-b/c` from `a/b-c`, and one release's from another's. */
export function gatewayServiceName({ namespace, name }: NamespacedName, controllerName: string): string {
  const words = `gateway-${namespace}-${name}`.replaceAll(".", "-").slice(0, 50);
  return `${words}-${digest([controllerName, namespace, name]).slice(0, 12)}`;
}
