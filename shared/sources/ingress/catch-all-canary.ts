import type { Finding } from "../../base/findings.ts";
import type { HostPolicy } from "../../routing/policy.ts";
import { isMereCopy } from "./canaries.ts";
import { guardCanaries } from "./canary-guards.ts";
import type { Route } from "./routes.ts";
import type { IngressView } from "./view.ts";

/** Gives the default backend for unknown hosts the oldest canary of its namespace that has a default backend too. */
export function pairCatchAllCanary(route: Route, canaries: IngressView[], policy: HostPolicy): Finding[] {
  const { ref, defaultBackend } = route.ingress;
  const ingress = canaries.find(
    (canary) =>
      canary.defaultBackend &&
      canary.ref.namespace === ref.namespace &&
      !isMereCopy(canary, canary.defaultBackend, defaultBackend),
  );
  if (!defaultBackend || !ingress?.defaultBackend) return [];
  route.canary = { ingress, target: ingress.defaultBackend };
  return guardCanaries([route], policy);
}
