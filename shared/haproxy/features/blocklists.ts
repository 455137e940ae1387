import { closesAllTraffic } from "../../annotations/config-map.ts";
import { formatCidr } from "../../base/addresses.ts";
import { type Code, cfg } from "../../base/printer.ts";
import { deny, type TrafficFeature } from "../feature.ts";
import { mapFile } from "../runtime.ts";

const BLOCKED_MAP = "blocked-sources.map";

export const BLOCKED_SOURCE = cfg`src,map_ip(${mapFile(BLOCKED_MAP)}) -m found`;

/**
 * HAProxy reports a match that PCRE gave up on as no match. So a header passes only if it matches the opposite of
 * each pattern. One good header must not excuse a second, so the first and the last are tested, and more are refused.
 */
function headerRules(header: string, patterns: readonly string[] = []): Code[] {
  if (patterns.length === 0) return [];
  const moreThan = (count: number): Code => cfg`{ req.fhdr_cnt(${header}) gt ${count} }`;
  const conditions = patterns.map((pattern) => {
    const opposite = `\\A(?![\\s\\S]*?(?:${pattern}))`;
    // Only with regm do groups capture, which a back reference needs.
    const method = /\\[1-9]/.test(pattern) ? "regm" : "reg";
    const fails = (place: number): Code => cfg`!{ req.fhdr(${header},${place}) -m ${method} ${opposite} }`;
    return cfg`${moreThan(0)} ${fails(1)} || ${moreThan(1)} ${fails(-1)}`;
  });
  return [moreThan(2), ...conditions].map((one) => cfg`http-request set-var(req.is_blocked) bool(true) if ${one}`);
}

export const blocklists: TrafficFeature = {
  maps: { [BLOCKED_MAP]: "values" },
  snippets({ global: { blocked: { sources, userAgents, referers } = {} }, builder, cluster }) {
    for (const range of sources ?? []) builder.entry(BLOCKED_MAP, formatCidr(range), 1);
    const rules = [...headerRules("user-agent", userAgents), ...headerRules("referer", referers)];
    const tests = [
      ...rules,
      ...(rules.length > 0 ? [cfg`acl is_blocked var(req.is_blocked) -m found`] : []),
      ...(sources ? [cfg`acl is_blocked ${BLOCKED_SOURCE}`] : []),
    ];
    const { configMap, isUnconfigured = false } = cluster.configuration.get();
    return {
      "status-extra-050-unconfigured": isUnconfigured && cfg`http-request return status 503 if { path /ready /readyz }`,
      "frontend-filters-017-closed":
        (isUnconfigured || closesAllTraffic(configMap)) && deny(503, "route_closed", cfg`TRUE`),
      "frontend-filters-018-blocklists":
        tests.length > 0 &&
        cfg`
          ${tests}
          ${deny(403, "blocklist", cfg`is_blocked`)}`,
    };
  },
};
