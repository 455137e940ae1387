import { nearest } from "../../base/nearest.ts";
import type { Flag } from "../flags.ts";

export type MapFormat = "hosts" | "paths" | "weights" | "bytes" | "switch" | "encoded";

export interface MapPoint {
  map: string;
  format: MapFormat;
  /** Its keys are patterns, and the first that matches wins. */
  isOrdered?: true;
  /** Its keys are backends, whose requests get this route flag. */
  flag?: Flag;
}

/** What a point's snippets print: directives of a section, whole sections, log items, entries, a file or nothing. */
export type Point = { prefix: string } & (
  | { prints: "global" | "proxy" | "sections" | "log-fields" | "spoe" | "nothing" | "for-others" }
  | ({ prints: "entries" } & MapPoint)
);

export const BACKEND_DIRECTIVES = "backend-directives-";
export const SPOE_FILE = "general/spoe.conf";

function points(prints: Exclude<Point["prints"], "entries">, ...prefixes: string[]): Point[] {
  return prefixes.map((prefix) => ({ prefix, prints }));
}

function entries(name: string, point: MapPoint): Point {
  return { prefix: `map-${name}-`, prints: "entries", ...point };
}

export const POINTS: readonly Point[] = [
  ...points("global", "global-settings-"),
  ...points("sections", "global-top-", "frontends-", "backends-"),
  ...points("proxy", "defaults-settings-", "status-extra-", BACKEND_DIRECTIVES),
  ...points("proxy", "http-bind-extra-", "https-bind-extra-", "ssl-tcp-bind-extra-"),
  ...points("proxy", "frontend-extra-", "frontend-routing-listener-port-", "frontend-matchers-advanced-"),
  ...points("proxy", "frontend-spoe-filters-", "frontend-spoe-set-pass-headers-", "frontend-spoe-set-fail-headers-"),
  ...points("proxy", "frontend-filters-", "frontend-log-format", "frontend-routing-logic"),
  ...points("log-fields", "log-fields-"),
  ...points("spoe", "spoe-agents-"),
  ...points("nothing", "features-", "status-patches-"),
  ...points("for-others", "util-"),
  entries("host", { map: "host.map", format: "hosts" }),
  entries("hostregex", { map: "host-regex.map", format: "hosts", isOrdered: true }),
  entries("path-exact", { map: "path-exact.map", format: "paths" }),
  entries("pfxexact", { map: "path-prefix-exact.map", format: "paths" }),
  entries("path-prefix", { map: "path-prefix.map", format: "paths" }),
  entries("path-regex", { map: "path-regex.map", format: "paths", isOrdered: true }),
  entries("weighted-backend", { map: "weighted-multi-backend.map", format: "weights" }),
  entries("body-size", { map: "body-size.map", format: "bytes", flag: "route_body_limit" }),
  entries("request-buffering", { map: "request-buffering.map", format: "switch" }),
  entries("path-rewrite", { map: "path-rewrite.map", format: "encoded", flag: "route_fixed_path" }),
  entries("reqhdr-host", { map: "reqhdr-host.map", format: "encoded", flag: "route_set_host" }),
  entries("reqhdr-xfwd-prefix", { map: "reqhdr-xfwd-prefix.map", format: "encoded", flag: "route_set_prefix" }),
  entries("reqhdr-connection", { map: "reqhdr-connection.map", format: "encoded", flag: "route_set_connection" }),
];

export function pointOf(name: string): Point | undefined {
  return POINTS.find(({ prefix }) => name.startsWith(prefix));
}

/** The prefix that a name without a point most likely meant. */
export function meantPrefix(name: string): string | undefined {
  const words = name.split("-");
  const prefixes = POINTS.map(({ prefix }) => prefix);
  return words.map((_, count) => nearest(`${words.slice(0, words.length - count).join("-")}-`, prefixes)).find(Boolean);
}
