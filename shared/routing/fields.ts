import type { Field, GuardField } from "./policy/roles.ts";
import { HOST_FIELDS, type HostPolicy, type Policy, RULE_FIELDS } from "./policy.ts";

/* A policy's fields by name, and the ways to reach and merge their values. */

type NamesIn<Table, Row> = { [F in keyof Table & string]: Table[F] extends Row ? F : never }[keyof Table & string];
type Names<Row> = NamesIn<typeof RULE_FIELDS, Row> | `host.${NamesIn<typeof HOST_FIELDS, Row>}`;
type PartsOf<V> = V extends readonly unknown[] | string | number | boolean ? never : keyof V & string;
type PathsIn<P> = { [F in keyof P & string]: F | `${F}.${PartsOf<NonNullable<P[F]>>}` }[keyof P & string];

export type FieldName = Names<unknown>;
export type Guard = Names<{ role: "guard" }>;
/** A field, or one of its parts, such as `timeouts.server`. */
export type FieldPath = PathsIn<Omit<Policy, "host">> | `host.${PathsIn<HostPolicy>}`;

export const FIELDS = Object.fromEntries([
  ...Object.entries(RULE_FIELDS),
  ...Object.entries(HOST_FIELDS).map(([name, row]) => [`host.${name}`, row]),
]) as Readonly<Record<FieldName, Field> & Record<Guard, GuardField>>;
export const FIELD_NAMES = Object.keys(FIELDS) as FieldName[];

export function fieldOf(path: FieldPath): FieldName {
  return path.split(".", path.startsWith("host.") ? 2 : 1).join(".") as FieldName;
}

export function valueAt(policy: Policy, path: FieldPath): unknown {
  return path.split(".").reduce<unknown>((value, name) => Object(value)[name], policy);
}

/** The fields that have a value, and for those that merge by parts, the parts. */
export function pathsIn(policy: Policy): FieldPath[] {
  const present = FIELD_NAMES.filter((field) => field in policy || (policy.host && field.startsWith("host.")));
  return present.flatMap((field) => {
    const value = valueAt(policy, field);
    if (value === undefined || value === null) return [];
    return FIELDS[field].mergesByParts ? Object.keys(value).map((part) => `${field}.${part}` as FieldPath) : field;
  });
}

export function withoutPaths<P extends object>(policy: P, paths: readonly string[]): P {
  const kept = Object.entries(policy).flatMap(([name, value]) => {
    const inner = paths.flatMap((path) => (path.startsWith(`${name}.`) ? path.slice(name.length + 1) : []));
    return paths.includes(name) ? [] : [[name, inner.length > 0 ? withoutPaths(value, inner) : value]];
  });
  return Object.fromEntries(kept);
}

/** Whether two paths name the same behaviour, or one holds the other. */
export function overlaps(a: string, b: string): boolean {
  const [first = "", second = ""] = [a, b].map((path) =>
    FIELDS[fieldOf(path as FieldPath)].holdsFields ? `${path.slice(path.indexOf(".") + 1)}.` : `${path}.`,
  );
  return first.startsWith(second) || second.startsWith(first);
}

export function addsUp(field: string, value: unknown): value is unknown[] {
  return Array.isArray(value) && !FIELDS[field as FieldName]?.isOneValue;
}

function mergeField(field: string, earlier: unknown, value: object): unknown {
  if (addsUp(field, earlier)) return earlier.concat(value);
  if (field === "host") return mergePolicies([earlier ?? {}, value]);
  return earlier && FIELDS[field as FieldName]?.mergesByParts ? { ...earlier, ...value } : value;
}

/** A later policy's values come on top of an earlier one's, each as its row says. */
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

/** What holds for a backend that relays connections, and reads no HTTP. */
export function relayFieldsOf({ balance, viaClusterIp, sendsProxyProtocol, podLimit, healthCheck }: Policy): Policy {
  return {
    balance,
    viaClusterIp,
    sendsProxyProtocol,
    podLimit,
    healthCheck: healthCheck && { ...healthCheck, http: undefined },
  };
}
