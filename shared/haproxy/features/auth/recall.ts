import { type Code, cfg } from "../../../base/printer.ts";
import type { Text } from "../../../routing/text.ts";
import { type ConfigContext, routeValue } from "../../feature.ts";
import { type Condition, type ProxyRules, when } from "../../proxy-rules.ts";
import { mapFile } from "../../runtime.ts";
import { HEADERS_FROM_DATA } from "../headers/fixed-headers.ts";

/** Route to the id of its check. */
export const RECALL_IDS_MAP = "auth-recall-ids.map";

/** Slot to `digest|expiry|names to remove|headers to add`. lib/auth_recall.lua fills it. */
export const RECALL_MAP = "auth-recall.map";

/** Whether two requests with the same host, Authorization, Cookie and client certificate always give the key one value. */
export function followsFromCredentials(key: Text): boolean {
  return key.every((part) => {
    if (typeof part === "string" || "route" in part) return true;
    return part.value === "header"
      ? ["authorization", "cookie"].includes(part.name)
      : ["cookie", "user", "host"].includes(part.value);
  });
}

/**
 * Repeats a cached pass without running a script, which would cost half as much again as the whole request.
 * Anything unusual, such as a second Authorization or a name that could pass for an identity header, is left to the script.
 */
export function recallRules(isDue: Condition, { settings, runtime }: ConfigContext): ProxyRules {
  const isPlain = cfg`{ req.fhdr_cnt(authorization) le 1 } { req.fhdr_cnt(cookie) le 1 } !{ req.hdr_names -m sub _ }`;
  const field = (position: number): Code => cfg`var(req.recalled),field(${position},|)`;
  const recalls = when("route_auth_recall").and`{ var(req.credentials) -m found }`;
  if (runtime.version < HEADERS_FROM_DATA) return false;
  return [
    isDue.and`route_auth_recall ${isPlain}`
      .request`set-var-fmt(req.credentials) "%[${routeValue(RECALL_IDS_MAP)}]\n%[var(txn.host)]\n%[req.fhdr(authorization)]\n%[req.fhdr(cookie)]\n%[ssl_c_sha1,hex]"`,
    recalls.request`
      set-var(req.recalled) var(req.credentials),sha2,hex,set-var(req.recall_digest),crc32,mod(${settings.externalAuth.cacheEntries}),set-var(req.recall_slot),map(${mapFile(RECALL_MAP)})
      set-var(req.recall_time) date(0,ms)`,
    recalls.and`{ ${field(1)},strcmp(req.recall_digest) eq 0 } { ${field(2)},sub(req.recall_time) gt 0 }`
      .request`set-var(txn.auth_verdict) str(pass)`,
    recalls.and`{ var(txn.auth_verdict) -m found }`.request`
      del-headers-bin ${field(3)},b64dec
      add-headers-bin ${field(4)},b64dec`,
  ];
}
