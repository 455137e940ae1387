import type { Filter, HeaderModifier, Reference, RouteRule } from "../../base/gateway-objects.ts";
import { mergePolicies } from "../../routing/fields.ts";
import type { PathMatch, ServiceTarget } from "../../routing/model.ts";
import type { Policy } from "../../routing/policy.ts";
import type { HeaderChange } from "../../routing/program.ts";
import type { Fault, Field } from "./faults.ts";

export interface FilterContext {
  /** The match by which a request came to the rule. */
  match: PathMatch;
  /** Finds the Service that a filter names, and the policy for speaking to it. */
  backendAt(reference: Reference & { port?: number }, field: Field): { target: ServiceTarget; policy: Policy } | Fault;
}

export interface Filtered {
  policy: Policy;
  faults: Fault[];
}

function headerChanges({ set = [], add = [], remove = [] }: HeaderModifier = {}): HeaderChange[] {
  return [
    ...remove.map((name): HeaderChange => ({ action: "remove", name })),
    ...set.map(({ name, value }): HeaderChange => ({ action: "set", name, value: [value] })),
    ...add.map(({ name, value }): HeaderChange => ({ action: "add", name, value: [value] })),
  ];
}

function filtered(filter: Filter, field: Field, _context: FilterContext): Filtered {
  if (filter.type === "RequestHeaderModifier")
    return { policy: { requestHeaders: headerChanges(filter.requestHeaderModifier) }, faults: [] };
  if (filter.type === "ResponseHeaderModifier")
    return { policy: { responseHeaders: headerChanges(filter.responseHeaderModifier) }, faults: [] };
  // It may be a guard, so it is not skipped.
  const cause = `hawser has no filter ${filter.extensionRef?.kind ?? filter.type}, so the rule answers 500`;
  const fault: Fault = filter.extensionRef
    ? { type: "ResolvedRefs", reason: "InvalidKind", field, cause }
    : { type: "PartiallyInvalid", reason: "UnsupportedValue", field, cause };
  return { policy: { fixedStatus: 500 }, faults: [fault] };
}

/** What the filters of a rule or of one of its backends come to. `field` is the list's. */
export function filtersOf(filters: readonly Filter[], field: Field, context: FilterContext): Filtered {
  const parts = filters.map((filter, position) => filtered(filter, [...field, position], context));
  return { policy: mergePolicies(parts.map(({ policy }) => policy)), faults: parts.flatMap(({ faults }) => faults) };
}

/** What a rule's timeouts and retries come to. */
export function timingOf(_rule: RouteRule, _field: Field): Filtered {
  return { policy: {}, faults: [] };
}
