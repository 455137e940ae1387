import { digest } from "../../../base/digest.ts";
import { BYTES_PER_TIMEOUT } from "../../../base/modsecurity/deadline.ts";
import { WAF_SOCKET } from "../../../base/modsecurity/paths.ts";
import { type Code, cfg, linesOf } from "../../../base/printer.ts";
import { LONGEST_TIMEOUT } from "../../../base/quantities.ts";
import type { Settings } from "../../../settings/schema.ts";
import { type ConfigContext, deny, type TrafficFeature } from "../../feature.ts";
import { when } from "../../proxy-rules.ts";
import { ownSocket } from "../../runtime.ts";
import { awaitLargeBody } from "../large-bodies/render.ts";
import { IS_STREAM } from "../request-body.ts";

const SPOE_FILE = "general/waf-spoe.conf";

const verdictIs = (verdict: string): Code => cfg`{ var(txn.waf_verdict) -m str ${verdict} }`;

/** HAProxy's deadline is fixed for each engine, so long bodies have a second. The script keeps the exact one. */
function engines({ waf, largeBodies }: Settings): [name: string, timeout: number][] {
  const longest = waf.timeout * (2 + Math.ceil(largeBodies.maxSize / BYTES_PER_TIMEOUT));
  return [
    ["waf", waf.timeout],
    ["waf-long", Math.min(longest, LONGEST_TIMEOUT)],
  ];
}

function spoeFile({ settings, runtime }: ConfigContext): string {
  const text = engines(settings).map(
    ([name, timeout]) => cfg`
      [${name}]
      spoe-agent ${name}
      groups inspect
      option var-prefix waf
      timeout processing ${timeout}
      ${runtime.version < 301 && [cfg`timeout hello ${settings.waf.timeout}`, cfg`timeout idle 1m`]}
      use-backend hawser-waf
      spoe-message part
      args message=req.fhdr(x-message) part=req.fhdr(x-part) data=req.body
      spoe-group inspect
      messages part`,
  );
  return linesOf(text)
    .map(({ code }) => `${code}\n`)
    .join("");
}

/** A filter costs every request of its frontend, even while idle. So it has a frontend of its own, which Lua asks. */
function inspector({ runtime, settings }: ConfigContext): Code {
  return cfg`
    frontend hawser-inspect from hawser
    bind ${ownSocket(runtime, "inspect")} mode 600
    no log
    ${engines(settings).map(([name]) => cfg`filter spoe engine ${name} config ${`${runtime.stateDir}/${SPOE_FILE}`}`)}
    http-request wait-for-body time ${settings.waf.timeout}
    http-request send-spoe-group waf inspect if { internal.htx.has_eom } !{ req.fhdr(x-long) -m found }
    http-request send-spoe-group waf-long inspect if { internal.htx.has_eom } { req.fhdr(x-long) -m found }
    http-request return status 200 hdr x-hawser-outcome whole hdr x-verdict %[var(txn.waf.verdict,failed)]`;
}

function sidecar({ runtime }: ConfigContext): Code {
  return cfg`
    backend hawser-waf from hawser
    mode ${runtime.version < 301 ? "tcp" : "spop"}
    no log
    retries 0
    retry-on conn-failure
    timeout connect 1s
    timeout server 3m
    server waf ${`unix@${runtime.stateDir}/${WAF_SOCKET}`}`;
}

export const waf: TrafficFeature = {
  snippets(context) {
    context.builder.plainFile(SPOE_FILE, spoeFile(context));
    return { "frontends-910-waf": inspector(context), "backends-910-waf": sidecar(context) };
  },
  rules: (context) => ({
    waf: [
      // Where the rules block, a content type must not get a body past them.
      awaitLargeBody(
        context,
        [when("route_waf_body").and`route_waf_blocks`, when("route_waf_body").and`!route_waf_blocks !${IS_STREAM}`],
        { queues: true, isHurried: when("route_waf_blocks") },
      ),
      when("route_waf").request`
        set-var(txn.has_whole_body) internal.htx.has_eom,iif(yes,no)
        lua.inspect`,
      deny(403, "waf", when("route_waf_blocks").and`${verdictIs("forbidden")}`),
      deny(413, "waf_body_size", when("route_waf_blocks").and`${verdictIs("oversized")}`),
      deny(503, "waf_unavailable", when("route_waf_blocks").and`!${verdictIs("pass")}`),
    ],
  }),
  route(route) {
    if (!route.policy.waf) return;
    const { rules, blocks, readsBody, oversizedBody, transactionId } = route.policy.waf;
    const { waf: settings, tune } = route.settings;
    route.flag("route_waf");
    if (readsBody && (blocks || route.policy.requestBuffering !== false)) route.flag("route_waf_body");
    if (blocks) route.flag("route_waf_blocks");
    route.data("waf_rules", rules);
    route.data("waf", {
      rulesId: digest(rules),
      blocks,
      readsBody,
      rejectsOversized: blocks && (oversizedBody ?? settings.oversizedBody) === "reject",
      transactionId: route.bind(transactionId ?? [{ value: "requestId" }]),
      socket: ownSocket(route.runtime, "inspect"),
      timeout: settings.timeout,
      bytesPerTimeout: BYTES_PER_TIMEOUT,
      partSize: tune.bufsize - 2048,
    });
  },
  explain: {
    waf(trace) {
      const { waf: rules } = trace.policy;
      trace.guard("waf", rules && `${rules.blocks ? "blocks" : "only logs"} what its rules find`, "waf");
    },
  },
};
