import type { BackendHostPolicy, BackendPolicy } from "./policy/backends.ts";
import type { GuardGlobalPolicy, GuardHostPolicy, GuardPolicy } from "./policy/guards.ts";
import type { RoutingGlobalPolicy, RoutingHostPolicy, RoutingPolicy } from "./policy/routing.ts";
import type { LoadBalancerPolicy, ServiceBackendPolicy } from "./policy/services.ts";
import type { SubrequestPolicy } from "./policy/subrequests.ts";

/** What holds for a whole host. Of the Ingresses that share it, the oldest that sets a field decides. */
export interface HostPolicy extends BackendHostPolicy, GuardHostPolicy, RoutingHostPolicy {
  /** A guard of the whole host is broken. */
  closed?: true;
}

/** What an Ingress asks for, in no dialect's words. */
export interface Policy extends BackendPolicy, GuardPolicy, RoutingPolicy, SubrequestPolicy {
  /** A guard is broken, so the routes answer 503. */
  closed?: true;
  host?: HostPolicy;
}

/** What a Service asks for, in no dialect's words. */
export interface ServicePolicy extends ServiceBackendPolicy, LoadBalancerPolicy {
  /** A guard is broken, so the Service takes no traffic. */
  closed?: true;
}

/** What the controller ConfigMap's ingress-nginx keys ask of all traffic. */
export interface GlobalPolicy extends GuardGlobalPolicy, RoutingGlobalPolicy {}

/** Groups of values, of which a later policy may replace some. */
const GROUPS = [
  "timeouts",
  "retries",
  "httpsRedirect",
  "backendTls",
  "responseRewrites",
  "listeners",
  "listenerUpstream",
  "speaksTls",
];

function mergeField(field: string, earlier: unknown, value: object): unknown {
  if (Array.isArray(earlier)) return earlier.concat(value);
  if (field === "host") return mergePolicies([earlier ?? {}, value]);
  return earlier && GROUPS.includes(field) ? { ...earlier, ...value } : value;
}

/** The last policy that sets a field decides, except lists, which add up, and `host` and the groups, which merge. */
export function mergePolicies<P extends object>(policies: readonly P[]): P {
  const merged: Record<string, unknown> = {};
  for (const policy of policies) {
    for (const field in policy) {
      const value = policy[field];
      if (value !== undefined) merged[field] = mergeField(field, merged[field], value as object);
    }
  }
  return merged as P;
}
