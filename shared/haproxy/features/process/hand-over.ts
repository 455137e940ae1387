import { type Code, cfg, comment, words } from "../../../base/printer.ts";
import { LONGEST_TIMEOUT } from "../../../base/quantities.ts";
import type { ConfigContext } from "../../feature.ts";
import { always, flatRules, type Phase, type ProxyRule, RULE_SETS } from "../../proxy-rules.ts";
import { ownSocket } from "../../runtime.ts";
import { IS_FROM_NETWORK } from "../binds/options.ts";
import { IS_FOR_GATEWAY, namingPort } from "../gateways/scope.ts";
import { HOLD_REQUEST } from "./catch-up.ts";

/*
 * After a reload, the old worker keeps each idle HTTP/1 connection for one more request. That may come a minute
 * later, when its guards and pods are out of date, so it passes the request to the new worker untouched.
 */

const BACKEND = "hawser-successor";
const isHandedOver = always.and`{ var(txn.handed_over) -m found }`;

/** Puts the hand-over before all of a frontend's rules, the admin's too. */
export function withHandOver(rules: readonly ProxyRule[], { runtime, settings }: ConfigContext): ProxyRule[] {
  const { httpPort, httpsPort } = runtime;
  // The hop cannot carry a client's certificate, nor tell the new worker of a bind that the admin added.
  const isDue = cfg`{ stopping } { fc_http_major eq 1 } !{ ssl_c_used }`;
  const handOver = flatRules([
    comment("an old worker passes requests to the new one"),
    always.request`lua.find_successor if ${isDue} { fc_dst_port ${httpPort} ${httpsPort} } || ${isDue} !${IS_FROM_NETWORK} ${settings.gateways.enabled && cfg`|| ${isDue} ${IS_FOR_GATEWAY}`}`,
    RULE_SETS.map((ruleSet) => isHandedOver.rules(ruleSet, cfg`allow`)),
    HOLD_REQUEST,
  ]);
  const before = (phase: Phase): number => {
    const position = rules.findIndex((rule) => rule.phase === phase);
    // One of the admin's lines may stand inside an `.if`.
    return rules.slice(0, position + 1).some(({ origin }) => origin) ? 0 : Math.max(position, 0);
  };
  return rules
    .toSpliced(before("use_backend"), 0, ...isHandedOver.rules("use_backend", cfg`${BACKEND}`))
    .toSpliced(before("http-request"), 0, ...handOver);
}

/** The timeouts that count, and the log line, are the new worker's. A guard may ask for the client's TLS version. */
export function successorBackend({ runtime, settings }: ConfigContext): Code {
  const proxy = words("send-proxy-v2", namingPort(settings));
  const tls = cfg`${ownSocket(runtime, "https")} ${proxy} ssl verify none no-ssl-reuse sni ssl_fc_sni`;
  return cfg`
    backend ${BACKEND} from hawser
    timeout connect 5s
    timeout server ${LONGEST_TIMEOUT}
    timeout tunnel ${LONGEST_TIMEOUT}
    retry-on conn-failure
    http-reuse never
    http-request set-log-level silent
    use-server plain unless { ssl_fc }
    use-server tls-1.3 if { ssl_fc_protocol -m str TLSv1.3 }
    use-server tls-1.2 if TRUE
    server plain ${ownSocket(runtime, "http")} ${proxy}
    server tls-1.3 ${tls}
    server tls-1.2 ${tls} ssl-max-ver TLSv1.2`;
}
