import { closesAllTraffic } from "../../../dialects/config-map.ts";
import { formatCidr } from "../../../model/addresses.ts";
import { deny, type TrafficFeature } from "../../feature.ts";
import { type Code, cfg } from "../../printer.ts";
import { mapFile } from "../../runtime.ts";

const BLOCKED_MAP = "blocked-sources.map";

export const BLOCKED_SOURCE = cfg`src,map_ip(${mapFile(BLOCKED_MAP)}) -m found`;

function headerTests(header: string, patterns: readonly string[] = []): Code[] {
  return patterns.map((pattern) => cfg`acl is_blocked req.fhdr(${header}) -m reg -- ${pattern}`);
}

export const blocklists: TrafficFeature = {
  maps: { [BLOCKED_MAP]: "values" },
  snippets({ global: { blocked: { sources, userAgents, referers } = {} }, builder, cluster }) {
    for (const range of sources ?? []) builder.entry(BLOCKED_MAP, formatCidr(range), 1);
    const tests = [
      ...(sources ? [cfg`acl is_blocked ${BLOCKED_SOURCE}`] : []),
      ...headerTests("user-agent", userAgents),
      ...headerTests("referer", referers),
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
