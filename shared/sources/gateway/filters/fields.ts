import { FIELDS, type FieldName, pathsIn } from "../../../routing/fields.ts";
import type { Policy } from "../../../routing/policy.ts";
import type { Setter, TracedPolicy } from "../../../routing/setters.ts";

const KEYS: Partial<Record<string, string>> = {
  timeouts: "timeouts",
  retries: "retry",
  affinity: "sessionPersistence",
};

/** What a rule asks for in its own fields, with their names for `explain`. */
export function traced(policy: Policy): TracedPolicy {
  const setBy = pathsIn(policy).map(
    (field): Setter => ({ field, from: "spec", key: KEYS[field.split(".")[0] ?? ""] ?? "filters" }),
  );
  return { policy, setBy };
}

/** The part that a backend's name must stand for. The rest can change while the backend and its connections stay. */
export function backendPartOf(policy: Policy): Policy {
  const isStoredByBackend = (field: string) => FIELDS[field as FieldName].isForBackend || field === "upstreamHost";
  return Object.fromEntries(Object.entries(policy).filter(([field]) => isStoredByBackend(field)));
}
