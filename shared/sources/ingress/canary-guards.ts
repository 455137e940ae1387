import { type Finding, finding } from "../../base/findings.ts";
import { setterOf } from "../../governance/fields.ts";
import { describeGuards, type Guard, guardsBeyond } from "../../routing/guards.ts";
import type { HostPolicy } from "../../routing/policy.ts";
import type { Route } from "./routes.ts";
import type { IngressView } from "./view.ts";

/** The guards that can be applied after the choice between main and canary. All others come before it. */
const AFTER_THE_CHOICE: readonly Guard[] = ["allowedSources", "deniedSources", "clientLimits"];

/** The controller ConfigMap gives these to every Ingress, and a main that opts out does so for its canary too. */
const INHERITED: readonly Guard[] = ["allowedSources", "deniedSources", "externalAuth", "waf"];

function ownGuards(canary: IngressView, main: IngressView, host: HostPolicy): Guard[] {
  // The main decides how its checks combine.
  return guardsBeyond({ ...canary.policy, satisfyAny: main.policy.satisfyAny }, { ...main.policy, host }).filter(
    (guard) => !INHERITED.includes(guard) || setterOf(guard, canary.annotations),
  );
}

/** Gives each canary its own guards, or takes it off the routes on which one of them could not hold. */
export function guardCanaries(routes: Iterable<Route>, host: HostPolicy): Finding[] {
  const findings = new Map<string, Finding>();
  for (const route of routes) {
    const { canary, ingress: main } = route;
    const guards = canary ? ownGuards(canary.ingress, main, host) : [];
    if (!canary || guards.length === 0) continue;
    const lost = guards.filter((guard) => !AFTER_THE_CHOICE.includes(guard));
    route.canary = lost.length === 0 ? { ...canary, guards } : undefined;
    const [first] = lost;
    // A broken guard has its own finding.
    if (!first || first === "closed") continue;
    const details = {
      annotation: setterOf(first, canary.ingress.annotations),
      cause: `this canary asks for ${describeGuards(lost)}, which only its main Ingress ${main.key} can set, so it gets no traffic`,
      remedy: "Give both the same annotations, the main first.",
    };
    findings.set(`${canary.ingress.key} ${main.key}`, finding("error", "GuardBypassed", canary.ingress.ref, details));
  }
  return [...findings.values()];
}
