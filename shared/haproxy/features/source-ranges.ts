import ipaddr from "ipaddr.js";
import type { Cidr } from "../../base/addresses.ts";
import { type Code, cfg } from "../../base/printer.ts";
import type { RouteBuilder } from "../builders/route.ts";
import { denialPage, deny, type TrafficFeature } from "../feature.ts";
import { mapFile } from "../runtime.ts";

export const RANGE_MAP = "source-ranges.map";

/** The network as beginnings of addresses in hexadecimal: one for each value of the last, partial digit. */
function hexPrefixes({ address, prefix }: Cidr): string[] {
  const hex = Buffer.from(ipaddr.parse(address).toByteArray()).toString("hex").toUpperCase();
  const whole = `${hex.length}|${hex.slice(0, Math.floor(prefix / 4))}`;
  if (prefix % 4 === 0) return [whole];
  const lowest = Number.parseInt(hex.charAt(Math.floor(prefix / 4)), 16);
  return Array.from(
    { length: 2 ** (4 - (prefix % 4)) },
    (_, step) => whole + (lowest + step).toString(16).toUpperCase(),
  );
}

/** The keys in RANGE_MAP for a named list. */
export function rangeKeys(list: string, ranges: readonly Cidr[]): string[] {
  return ranges.flatMap(hexPrefixes).map((prefix) => `${list}|${prefix}`);
}

/** Stores one of the route's address lists. All routes share one prefix map, so a new list takes no reload. */
export function storeRanges(route: RouteBuilder, list: string, ranges: readonly Cidr[]): void {
  route.flag("route_reads_source");
  for (const key of rangeKeys(`${route.key}|${list}`, ranges)) route.entry(RANGE_MAP, key, 1);
}

/** The client's address as `inRanges` expects it in `txn.source`. */
export const SOURCE_KEY = cfg`src,ipmask(32,128),hex,set-var(req.hex),length,concat(|,req.hex)`;

export function inRanges(list: string): Code {
  return cfg`{ var(txn.route),concat(|${list}|,txn.source),map_beg(${mapFile(RANGE_MAP)}) -m found }`;
}

/** Refuses a request whose `req.unlisted` names an address list. */
export function refuseUnlisted(condition: Code): Code {
  const isUnlisted = cfg`${condition} { var(req.unlisted) -m found }`;
  return cfg`
    http-request set-var(txn.denied_by) var(req.unlisted) if ${isUnlisted}
    ${denialPage(403, condition)}
    http-request deny deny_status 403 if ${isUnlisted}`;
}

export const sourceRanges: TrafficFeature = {
  flags: ["route_reads_source", "route_allowlist", "route_denylist"],
  maps: { [RANGE_MAP]: "values" },
  snippets: () => ({
    "frontend-filters-290-source": cfg`
      http-request set-var(txn.source) ${SOURCE_KEY} if route_reads_source`,
    "frontend-filters-320-source-ranges": cfg`
      ${deny(403, "denylist", cfg`route_denylist ${inRanges("deny")}`)}
      http-request set-var(req.unlisted) str(allowlist) if route_allowlist !${inRanges("allow")}
      ${refuseUnlisted(cfg`route_allowlist !route_satisfy_any`)}
      http-request set-var(req.unlisted) str(denylist) if route_satisfy_any ${inRanges("sign-in")}
      http-request set-var(txn.satisfied) bool(true) if route_satisfy_any route_allowlist !{ var(req.unlisted) -m found }`,
  }),
  route(route) {
    const { allowedSources, deniedSources, deniedMaySignIn } = route.policy;
    if (allowedSources) {
      route.flag("route_allowlist");
      storeRanges(route, "allow", allowedSources);
    }
    if (deniedSources) {
      route.flag("route_denylist");
      storeRanges(route, deniedMaySignIn ? "sign-in" : "deny", deniedSources);
    }
  },
};
