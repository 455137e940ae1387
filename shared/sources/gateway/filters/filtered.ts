import type { Reference } from "../../../base/gateway-objects.ts";
import { mergePolicies } from "../../../routing/fields.ts";
import type { PathMatch, ServiceTarget } from "../../../routing/model.ts";
import type { Policy } from "../../../routing/policy.ts";
import type { Fault, Field } from "../faults.ts";

export interface FilterContext {
  kind: string;
  /** The match by which a request came to the rule. */
  match: PathMatch;
  /** The filters are those of a rule that has backendRefs. */
  hasBackends: boolean;
  /** Finds the Service that a filter names, and the policy for speaking to it. */
  backendAt(reference: Reference & { port?: number }, field: Field): { target: ServiceTarget; policy: Policy } | Fault;
}

export interface Filtered {
  policy: Policy;
  faults: Fault[];
}

export function applied(policy: Policy): Filtered {
  return { policy, faults: [] };
}

/** For what the CRD or the specification forbids. The route is not accepted. */
export function refused(field: Field, cause: string, reason = "UnsupportedValue"): Filtered {
  return { policy: {}, faults: [{ type: "Accepted", reason, field, cause }] };
}

/** For what is valid, and left out. The rest of the rule is served. */
export function skipped(field: Field, cause: string, remedy?: string): Filtered {
  return { policy: {}, faults: [{ type: "PartiallyInvalid", reason: "UnsupportedValue", field, cause, remedy }] };
}

export function together(parts: readonly Filtered[]): Filtered {
  return { policy: mergePolicies(parts.map(({ policy }) => policy)), faults: parts.flatMap(({ faults }) => faults) };
}

/** As the name of a header, a method or a cookie must be. */
export function isToken(text: unknown): boolean {
  return typeof text === "string" && /^[\w!#$%&'*+.^`|~-]{1,256}$/.test(text);
}

export function isBetween(value: number, least: number, most: number): boolean {
  return Number.isInteger(value) && value >= least && value <= most;
}
