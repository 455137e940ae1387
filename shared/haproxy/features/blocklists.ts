import { formatCidr } from "../../base/addresses.ts";
import { type Code, cfg } from "../../base/printer.ts";
import type { GlobalPolicy } from "../../routing/policy.ts";
import { matchPcre } from "../explain/pcre.ts";
import { linesOf, type Request } from "../explain/request.ts";
import { deny, type TrafficFeature } from "../feature.ts";
import { acl, always, type ProxyRule } from "../proxy-rules.ts";
import { mapFile } from "../runtime.ts";

const BLOCKED_MAP = "blocked-sources.map";

export const BLOCKED_SOURCE = cfg`src,map_ip(${mapFile(BLOCKED_MAP)}) -m found`;

/**
 * HAProxy reports a match that PCRE gave up on as no match. So a header passes only if it matches the opposite of
 * each pattern. One good header must not excuse a second, so the first and the last are tested, and more are refused.
 */
function headerRules(header: string, patterns: readonly string[] = []): ProxyRule[] {
  if (patterns.length === 0) return [];
  const moreThan = (count: number): Code => cfg`{ req.fhdr_cnt(${header}) gt ${count} }`;
  const conditions = patterns.map((pattern) => {
    const opposite = `\\A(?![\\s\\S]*?(?:${pattern}))`;
    // Only with regm do groups capture, which a back reference needs.
    const method = /\\[1-9]/.test(pattern) ? "regm" : "reg";
    const fails = (place: number): Code => cfg`!{ req.fhdr(${header},${place}) -m ${method} ${opposite} }`;
    return cfg`${moreThan(0)} ${fails(1)} || ${moreThan(1)} ${fails(-1)}`;
  });
  return [moreThan(2), ...conditions].flatMap((one) => always.request`set-var(req.is_blocked) bool(true) if ${one}`);
}

/** Why the request's headers are refused, if they are. */
export function blockedHeader({ blocked }: GlobalPolicy, request: Request): string | undefined {
  const lists = { "User-Agent": blocked?.userAgents, Referer: blocked?.referers };
  const [header] =
    Object.entries(lists).find(([name, patterns = []]) => {
      const lines = linesOf(request, name);
      return patterns.some((pattern) => lines.length > 2 || lines.some((line) => matchPcre(pattern, line)));
    }) ?? [];
  return header && `the ${header} is on a blocklist`;
}

export const blocklists: TrafficFeature = {
  maps: { [BLOCKED_MAP]: "values" },
  rules({ global: { closed, blocked: { sources, userAgents, referers } = {} }, builder, cluster }) {
    for (const range of sources ?? []) builder.entry(BLOCKED_MAP, formatCidr(range), 1);
    const rules = [...headerRules("user-agent", userAgents), ...headerRules("referer", referers)];
    const { isUnconfigured } = cluster.configuration.get();
    return {
      unconfigured: isUnconfigured && always.request`return status 503 if { path /ready /readyz }`,
      allClosed: closed && deny(503, "route_closed", always.and`TRUE`),
      blocklists: (rules.length > 0 || sources) && [
        rules,
        rules.length > 0 && acl`is_blocked var(req.is_blocked) -m found`,
        sources && acl`is_blocked ${BLOCKED_SOURCE}`,
        // A route's own word on the client's address lifts no block.
        sources && acl`is_blocked var(req.earlier_address),map_ip(${mapFile(BLOCKED_MAP)}) -m found`,
        deny(403, "blocklist", always.and`is_blocked`),
      ],
    };
  },
  explain: {
    allClosed(trace) {
      if (trace.cluster.global.closed)
        trace.answer(503, "every route is closed: a guard of the controller ConfigMap is broken");
    },
    blocklists(trace) {
      const { cluster, guards, describe, object, request } = trace;
      const keys = cluster.global.setBy.filter(({ field }) => field === "blocked");
      if (keys.length === 0) return;
      const setters = keys.map(({ key, value }) => ({ from: "config-map" as const, key, value }));
      const [sources, reason] = [describe(object, setters), blockedHeader(cluster.global, request)];
      guards.push({ name: "blocklist", detail: "listed clients get 403", sources });
      if (reason) trace.outcome ??= { action: "answer", status: 403, reason, sources };
    },
  },
};
