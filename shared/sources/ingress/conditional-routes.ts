// Routes whose Service takes only the requests that meet its condition.
import { isDeepStrictEqual } from "node:util";
import { type Finding, type FindingDetails, finding } from "../../base/findings.ts";
import { type Directive, isForRequests } from "../../routing/directives.ts";
import { FIELD_NAMES, FIELDS, valueAt } from "../../routing/fields.ts";
import { guardsBeyond } from "../../routing/guards.ts";
import type { Policy } from "../../routing/policy.ts";
import { settersOf } from "../../routing/setters.ts";
import type { Route } from "./routes.ts";
import { inSameNamespace } from "./sharing.ts";
import { type IngressView, nameOf } from "./view.ts";

/** The Service that is to have the condition may be applied later, and admission must not depend on that order. */
export function mayAwaitCondition(holder: Route | undefined, { ingress, target }: Route): boolean {
  if (!holder || holder.guest || holder.target?.name === target?.name) return false;
  return ingress.profile.followsHaproxytech && inSameNamespace(holder.ingress, ingress);
}

export function sharedPathFinding(
  holder: IngressView,
  { ingress, target }: Route,
  place: Partial<FindingDetails>,
): Finding {
  const other = holder.key === ingress.key ? "its first entry" : nameOf(holder);
  const cause = `is served by ${other}, and Service ${target?.name} gets none of its requests while neither Service has a condition`;
  const remedy = "Give one of them haproxy.org/route-acl, or choose another path.";
  return finding("warning", "DuplicatePath", ingress.ref, { ...place, cause, remedy });
}

function covers(route: Route, { path }: Route): boolean {
  if (route.match !== "prefix") return route.path === path;
  return `${path}/`.startsWith(route.reading ? route.path : route.path.replace(/\/?$/, "/"));
}

/** A custom annotation's guard stays in its own Ingress's backends. */
const RULE_GUARDS = FIELD_NAMES.filter(
  (name) => FIELDS[name].role === "guard" && !name.startsWith("host.") && name !== "customGuards",
);

/** What loosens guards holds only as far as each Ingress that has a guard on the route asks for it. */
function liftsFor(own: Policy, usual: Policy): Policy {
  const { forwardedAddress, satisfyAny } = usual;
  if (guardsBeyond(own, {}).length === 0) return { forwardedAddress, satisfyAny };
  const isShared = isDeepStrictEqual(own.forwardedAddress, forwardedAddress);
  return { forwardedAddress: isShared ? forwardedAddress : undefined, satisfyAny: false };
}

function borrowed(directives: readonly Directive[]): Directive[] {
  return directives.filter(isForRequests).map((one) => ({ ...one, phase: "borrowed" }));
}

/**
 * A client chooses whether a condition holds, so it must not be a way round the guards of the path that the request
 * would have taken. The route takes those that it lacks. The routes are the most specific first.
 */
export function guardConditionalRoutes(routes: readonly Route[]): void {
  for (const route of routes.filter(({ ingress }) => ingress.policy.condition)) {
    const { ingress } = route;
    const usual = routes.find((one) => !one.ingress.policy.condition && covers(one, route))?.ingress;
    if (!usual || usual.key === ingress.key || !inSameNamespace(usual, ingress)) continue;
    const replaced = guardsBeyond(ingress.policy, {}).filter((guard) => guard !== "closed" && guard !== "directives");
    const lacking = guardsBeyond(usual.policy, ingress.policy).filter(
      (guard) => RULE_GUARDS.includes(guard) && !replaced.some((own) => own === guard),
    );
    if (lacking.length === 0) continue;
    const taken: Policy = Object.fromEntries(lacking.map((guard) => [guard, valueAt(usual.policy, guard)]));
    if (taken.directives) taken.directives = [...borrowed(taken.directives), ...(ingress.policy.directives ?? [])];
    const policy = { ...ingress.policy, ...taken, ...liftsFor(ingress.policy, usual.policy) };
    route.ingress = { ...ingress, policy, setBy: [...ingress.setBy, ...settersOf(usual.setBy, ...lacking)] };
  }
}
