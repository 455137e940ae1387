import type { NamedMatch, RouteMatch } from "../../base/gateway-objects.ts";
import { InvalidValue } from "../../base/parser.ts";
import { escapeRegex, withBytes } from "../../base/paths.ts";
import { checkPcre } from "../../base/pcre.ts";
import type { Conditions, PathMatch, ValueMatch } from "../../routing/model.ts";
import type { Fault, Field } from "./faults.ts";
import { ingressPathIn } from "./ingress-paths.ts";

export type Match = PathMatch & { conditions?: Conditions };

const LONGEST_PATH = 2000;
const ANY_SEGMENT = "[^/]+";

function pattern(path: string): PathMatch {
  return { path, match: "regex", reading: "whole-regex" };
}

/** A gRPC call is a request for `/service/method`. */
function methodPath({ type, service, method }: Exclude<RouteMatch["method"], string | undefined>): PathMatch {
  if (type === "RegularExpression") return pattern(`/(?:${service ?? ANY_SEGMENT})/(?:${method ?? ANY_SEGMENT})`);
  if (service)
    return method ? { path: `/${service}/${method}`, match: "exact" } : { path: `/${service}`, match: "prefix" };
  return method ? pattern(`/${ANY_SEGMENT}/${escapeRegex(method)}`) : { path: "/", match: "prefix" };
}

export function pathOf({ path: { type = "PathPrefix", value = "/" } = {}, method }: RouteMatch): PathMatch {
  if (typeof method === "object") return methodPath(method);
  if (type === "RegularExpression") return ingressPathIn(value) ?? pattern(value);
  // A prefix's final slash means nothing.
  return type === "Exact"
    ? { path: value, match: "exact" }
    : { path: value.replace(/(?<=.)\/+$/, ""), match: "prefix" };
}

/** Of the entries for one name, the first counts. A pattern must match all of the value. */
function valuesOf(wanted: readonly NamedMatch[], spell: (name: string) => string): ValueMatch[] {
  const first = wanted.filter((one, at) => wanted.findIndex(({ name }) => spell(name) === spell(one.name)) === at);
  return first.map(({ type, name, value }) =>
    type === "RegularExpression" ? { name: spell(name), pattern: `^(?:${value})$` } : { name: spell(name), value },
  );
}

function patternFault(written: RouteMatch, { path, match }: PathMatch): string | undefined {
  const { service, method, type } = typeof written.method === "object" ? written.method : {};
  const values = [...(written.headers ?? []), ...(written.queryParams ?? [])];
  const patterns = [
    ...(match === "regex" ? [path, withBytes(path)] : []),
    ...(type === "RegularExpression" ? [service ?? "", method ?? ""] : []),
    ...values.flatMap(({ type, value }) => (type === "RegularExpression" ? value : [])),
  ];
  try {
    for (const one of patterns) checkPcre(one);
    return undefined;
  } catch (error) {
    if (!(error instanceof InvalidValue)) throw error;
    return `has a regular expression that is not valid: ${error.message}`;
  }
}

function pathFault({ path, match }: PathMatch): string | undefined {
  if (/\p{Cc}/u.test(path) || Buffer.byteLength(path) > LONGEST_PATH)
    return `has a path with a control character, or of more than ${LONGEST_PATH} bytes`;
  return match === "regex" || path.startsWith("/") ? undefined : "has a path that does not start with /";
}

export function matchOf(written: RouteMatch, field: Field): Match | Fault {
  const path = pathOf(written);
  const cause = pathFault(path) ?? patternFault(written, path);
  if (cause)
    return { type: "PartiallyInvalid", reason: "UnsupportedValue", field, cause: `${cause}, so it is dropped` };
  const headers = valuesOf(written.headers ?? [], (name) => name.toLowerCase());
  const query = valuesOf(written.queryParams ?? [], (name) => name);
  const conditions: Conditions = {
    ...(typeof written.method === "string" && { method: written.method }),
    ...(headers.length > 0 && { headers }),
    ...(query.length > 0 && { query }),
  };
  return Object.keys(conditions).length > 0 ? { ...path, conditions } : path;
}
