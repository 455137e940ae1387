import { type Finding, isError } from "../../base/findings.ts";
import { GATEWAY_GROUP } from "../../base/gateway-objects.ts";
import type { ObjectStatus } from "../../routing/publishing.ts";
import type { Context } from "./context.ts";
import { alarmsOf, conditionOf, type Fault, faultOn } from "./faults.ts";
import { errorAsFault } from "./gateways.ts";
import type { RouteView } from "./route.ts";

export interface RouteOutcome extends ObjectStatus {
  /** The listeners on which it counts as attached. */
  listeners: string[];
}

export function faultsOf({ parents, faults }: RouteView): Fault[] {
  return [...parents.flatMap(({ fault }) => fault ?? []), ...faults];
}

/** The errors of the route on the main address, and whether they leave it anything there. */
function onMainAddress({ sharedHosts }: Context, { ref, placements }: RouteView): [Finding[], isServed: boolean] {
  const names = [...new Set(placements.flatMap(({ joins, name }) => (joins ? name : [])))];
  const outcomes = names.map((name) => sharedHosts.outcomeOn(name, ref));
  return [outcomes.flatMap(({ findings }) => findings.filter(isError)), outcomes.some(({ isServed }) => isServed)];
}

export function outcomeOf(context: Context, view: RouteView): RouteOutcome {
  const { controllerName } = context.cluster.configuration.get().settings.gateways;
  const { ref, generation, faults, findings, reading, placements, isVoid } = view;
  const [conflicts, isOnMainAddress] = onMainAddress(context, view);
  const isClosed = reading.policy.closed ?? reading.policy.host?.closed;
  const dropped = faultOn("PartiallyInvalid", faults);
  const losses = faults.flatMap(({ type, field, cause }) =>
    type === "PartiallyInvalid" ? `${field.join(".")} ${cause}` : [],
  );
  const parents = view.parents.map(({ parentRef, fault, gateway, joins, listeners }) => {
    const error = errorAsFault([...findings, ...(joins ? conflicts : [])]);
    const isServed =
      !isClosed && !isVoid && (joins ? isOnMainAddress : placements.some((one) => one.gateway === gateway));
    const refusal = fault ?? faultOn("Accepted", faults) ?? (isServed ? undefined : (error ?? dropped));
    const loss = dropped ? { ...dropped, cause: `Dropped Rule: ${losses.join("; ")}`, field: [] } : error;
    const conditions = [
      conditionOf("Accepted", refusal, generation),
      conditionOf("ResolvedRefs", faultOn("ResolvedRefs", faults), generation),
      ...alarmsOf("PartiallyInvalid", refusal ? undefined : loss, generation),
    ];
    const entry = { parentRef: { group: GATEWAY_GROUP, kind: "Gateway", ...parentRef }, controllerName, conditions };
    return { entry, listeners: refusal ? [] : listeners };
  });
  return {
    object: ref,
    status: { parents: parents.map(({ entry }) => entry) },
    listeners: [...new Set(parents.flatMap(({ listeners }) => listeners))],
  };
}
