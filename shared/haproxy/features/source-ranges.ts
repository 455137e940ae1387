import ipaddr from "ipaddr.js";
import { type Cidr, formatCidr } from "../../base/addresses.ts";
import { type Code, cfg } from "../../base/printer.ts";
import type { Builder } from "../builders/builder.ts";
import type { RouteBuilder } from "../builders/route.ts";
import { type Entries, sharedEntries, sharedId } from "../builders/shared-values.ts";
import type { Trace } from "../explain/trace.ts";
import { denialPage, deny, type TrafficFeature } from "../feature.ts";
import { acl, type Condition, type ProxyRule, type ProxyRules, when } from "../proxy-rules.ts";
import { mapFile } from "../runtime.ts";

const RANGE_MAP = "source-ranges.map";

/** The network as beginnings of addresses in hexadecimal: one for each value of the last, partial digit. */
function hexPrefixes({ address, prefix }: Cidr): string[] {
  const hex = Buffer.from(ipaddr.parse(address).toByteArray()).toString("hex").toUpperCase();
  const whole = `${hex.length}|${hex.slice(0, Math.floor(prefix / 4))}`;
  if (prefix % 4 === 0) return [whole];
  const lowest = Number.parseInt(hex.charAt(Math.floor(prefix / 4)), 16);
  const count = 2 ** (4 - (prefix % 4));
  return Array.from({ length: count }, (_, step) => whole + (lowest + step).toString(16).toUpperCase());
}

function entriesOf(ranges: readonly Cidr[]): Entries {
  return ranges.flatMap(hexPrefixes).map((prefix) => [prefix, 1]);
}

/** Stores an address list under `<owner>|<list>`. All lists share one prefix map, so a new one takes no reload. */
export function storeList(builder: Builder, key: string, ranges: readonly Cidr[] = []): void {
  if (ranges.length > 0) builder.sharedValue(key, sharedEntries(RANGE_MAP, ranges, entriesOf));
}

export function storeRanges(route: RouteBuilder, list: string, ranges: readonly Cidr[]): void {
  route.flag("route_reads_source");
  storeList(route, `${route.key}|${list}`, ranges);
}

/** The client's address as `addressList` expects it. */
export const SOURCE_KEY = cfg`src,ipmask(32,128),hex,set-var(req.hex),length,concat(|,req.hex)`;

/** An ACL that holds for a listed address. */
export function addressList(list: string, owner?: Code, source = "txn.source"): Code & { definition: ProxyRule[] } {
  const name = cfg`${`in_${list.replaceAll("-", "_")}_list`}`;
  const definition = acl`${name} ${sharedId(list, owner)},concat(|,${source}),map_beg(${mapFile(RANGE_MAP)}) -m found`;
  return { ...name, definition };
}

/** Refuses a request whose `req.unlisted` names an address list. */
export function refuseUnlisted(condition: Condition): ProxyRules {
  const isUnlisted = condition.and`{ var(req.unlisted) -m found }`;
  return [
    isUnlisted.request`set-var(txn.denied_by) var(req.unlisted)`,
    denialPage(403, condition),
    isUnlisted.request`deny deny_status 403`,
  ];
}

export function explainSourceRanges(trace: Trace): void {
  const { allowedSources: allowed, deniedSources: denied } = trace.policy;
  trace.guard("denylist", denied && `403 for ${denied.map(formatCidr).join(", ")}`, "deniedSources");
  trace.guard("allowlist", allowed && `403 outside ${allowed.map(formatCidr).join(", ")}`, "allowedSources");
}

const [hasAllowlist, needsOne] = [when("route_allowlist"), when("route_satisfy_any")];
const [isDenied, isAllowed, mustSignIn] = [addressList("deny"), addressList("allow"), addressList("sign-in")];

export const sourceRanges: TrafficFeature = {
  maps: { [RANGE_MAP]: "data" },
  rules: () => ({
    sourceKey: when("route_reads_source").request`set-var(txn.source) ${SOURCE_KEY}`,
    sourceRanges: [
      [isDenied, isAllowed, mustSignIn].map(({ definition }) => definition),
      deny(403, "denylist", when("route_denylist").and`${isDenied}`),
      hasAllowlist.and`!${isAllowed}`.request`set-var(req.unlisted) str(allowlist)`,
      refuseUnlisted(hasAllowlist.and`!route_satisfy_any`),
      needsOne.and`${mustSignIn}`.request`set-var(req.unlisted) str(denylist)`,
      needsOne.and`route_allowlist !{ var(req.unlisted) -m found }`.request`set-var(txn.satisfied) bool(true)`,
    ],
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
  explain: { sourceRanges: explainSourceRanges },
};
