import type { BackendDefaults } from "./model.ts";
import type { BackendHostPolicy, BackendPolicy } from "./policy/backends.ts";
import type { GuardGlobalPolicy, GuardHostPolicy, GuardPolicy } from "./policy/guards.ts";
import type { RoutingGlobalPolicy, RoutingHostPolicy, RoutingPolicy } from "./policy/routing.ts";
import type { ServicePolicy } from "./policy/services.ts";
import type { SubrequestPolicy } from "./policy/subrequests.ts";

/** What holds for a whole host. Of the Ingresses that share it, the oldest that sets a field decides. */
export interface HostPolicy extends BackendHostPolicy, GuardHostPolicy, RoutingHostPolicy {
  /** A guard of the whole host is broken. */
  closed?: true;
}

/** What an object asks for, in no dialect's words. fields.ts says what each field means for guards and merging. */
export interface Policy extends BackendPolicy, GuardPolicy, RoutingPolicy, SubrequestPolicy, ServicePolicy {
  /** A guard is broken, so the routes answer 503. */
  closed?: boolean;
  host?: HostPolicy;
}

/** What the controller ConfigMap and the settings ask of all traffic. */
export interface GlobalPolicy extends GuardGlobalPolicy, RoutingGlobalPolicy {
  /** A guard of all traffic is broken, or there are no usable settings. */
  closed: boolean;
  /** A request for /healthz on an unknown host gets 200, as load balancers that were set up for ingress-nginx expect. */
  answersHealthChecks: boolean;
  /** For the backends that no class asks for, such as an authentication service's. */
  ownBackends: BackendDefaults;
  /** Those that rules will ask for, so that their first use takes no reload. */
  classBackends: BackendDefaults[];
  /** The keys of the controller ConfigMap behind each field. */
  setBy: { field: string; key: string; value: string }[];
}
