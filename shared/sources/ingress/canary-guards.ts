import { type Finding, finding } from "../../base/findings.ts";
import type { Guard } from "../../routing/fields.ts";
import { describeGuards, guardsBeyond, holdsAfterTheChoice } from "../../routing/guards.ts";
import type { HostPolicy } from "../../routing/policy.ts";
import { annotationFor, settersOf } from "../../routing/setters.ts";
import type { Route } from "./routes.ts";
import { type IngressView, nameOf } from "./view.ts";

function ownGuards(canary: IngressView, main: IngressView, host: HostPolicy): Guard[] {
  // The controller ConfigMap gives its guards to every Ingress, and a main that opts out does so for its canary too.
  const isInherited = (guard: Guard): boolean =>
    settersOf(canary.setBy, guard).length > 0 && !annotationFor(canary, guard);
  // The main decides how its checks combine.
  const own = { ...canary.policy, satisfyAny: main.policy.satisfyAny };
  return guardsBeyond(own, { ...main.policy, host }).filter((guard) => !isInherited(guard));
}

/** Gives each canary its own guards, or takes it off the routes on which one of them could not hold. */
export function guardCanaries(routes: Iterable<Route>, host: HostPolicy): Finding[] {
  const findings = new Map<string, Finding>();
  for (const route of routes) {
    const { canary, ingress: main } = route;
    const guards = canary ? ownGuards(canary.ingress, main, host) : [];
    if (!canary || guards.length === 0) continue;
    const lost = guards.filter((guard) => !holdsAfterTheChoice(guard));
    route.canary = lost.length === 0 ? { ...canary, guards } : undefined;
    const [first] = lost;
    // A broken guard has its own finding.
    if (!first || first === "closed") continue;
    const details = {
      annotation: annotationFor(canary.ingress, first),
      cause: `this canary asks for ${describeGuards(lost)}, which only its main ${nameOf(main)} can set, so it gets no traffic`,
      remedy: "Give both the same annotations, the main first.",
    };
    findings.set(`${canary.ingress.key} ${main.key}`, finding("error", "GuardBypassed", canary.ingress.ref, details));
  }
  return [...findings.values()];
}
