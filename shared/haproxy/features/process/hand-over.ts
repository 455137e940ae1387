import { type Code, cfg, comment, linesOf } from "../../../base/printer.ts";
import { LONGEST_TIMEOUT } from "../../../base/quantities.ts";
import { wordsOf } from "../../admin-rules.ts";
import type { Runtime } from "../../runtime.ts";
import { IS_FROM_NETWORK, innerSocket } from "../binds/inner-sockets.ts";

/*
 * After a reload, the old worker keeps each idle HTTP/1 connection for one more request. That may come a minute
 * later, when its guards and pods are out of date, so it passes the request to the new worker untouched.
 */

const BACKEND = "hawser-successor";
const IS_HANDED_OVER = cfg`{ var(txn.handed_over) -m found }`;

/** Puts the hand-over before all of a frontend's rules, the admin's too. */
export function withHandOver(lines: readonly Code[], { httpPort, httpsPort }: Runtime): Code[] {
  // The hop cannot carry a client's certificate, nor tell the new worker of a bind that the admin added.
  const isDue = cfg`{ stopping } { fc_http_major eq 1 } !{ ssl_c_used }`;
  const rules = linesOf([
    comment("an old worker passes requests to the new one"),
    cfg`
      http-request lua.find_successor if ${isDue} { fc_dst_port ${httpPort} ${httpsPort} } || ${isDue} !${IS_FROM_NETWORK}
      http-request allow if ${IS_HANDED_OVER}
      http-response allow if ${IS_HANDED_OVER}
      http-after-response allow if ${IS_HANDED_OVER}`,
  ]);
  const before = (keyword: string): number => {
    const position = lines.findIndex((line) => wordsOf(line)[0] === keyword);
    // One of the admin's lines may stand inside an `.if`.
    return lines.slice(0, position + 1).some(({ origin }) => origin) ? 0 : Math.max(position, 0);
  };
  return lines
    .toSpliced(before("use_backend"), 0, cfg`use_backend ${BACKEND} if ${IS_HANDED_OVER}`)
    .toSpliced(before("http-request"), 0, ...rules);
}

/** The timeouts that count, and the log line, are the new worker's. A guard may ask for the client's TLS version. */
export function successorBackend(runtime: Runtime): Code {
  const tls = cfg`${innerSocket(runtime, "https")} send-proxy-v2 ssl verify none no-ssl-reuse sni ssl_fc_sni`;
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
    server plain ${innerSocket(runtime, "http")} send-proxy-v2
    server tls-1.3 ${tls}
    server tls-1.2 ${tls} ssl-max-ver TLSv1.2`;
}
