import { type Code, cfg, words } from "../../../base/printer.ts";
import type { ConfigContext, TrafficFeature } from "../../feature.ts";
import { always } from "../../proxy-rules.ts";
import { binds, mapFile, ownSocket, WORKER_MAP } from "../../runtime.ts";
import { hasPassthrough } from "../passthrough.ts";
import { KEEP_RESERVE, portLimit } from "../process/connection-limit.ts";
import { successorBackend } from "../process/hand-over.ts";
import { IS_FROM_NETWORK, publicBindOptions, tlsBindOptions } from "./options.ts";
import { sessionSettings } from "./sessions.ts";

/** The admin's rules for connections follow, and would find no address on an inner one. */
const ADMISSION = cfg`
  tcp-request connection accept unless ${IS_FROM_NETWORK}
  ${KEEP_RESERVE}`;

export function publicOptions(context: Pick<ConfigContext, "global" | "settings">): Code {
  return words(publicBindOptions(context), portLimit(context.settings));
}

/** HAProxy loads all certificates once for each line, so the inner socket shares one. */
function httpsBinds(context: ConfigContext): Code[] {
  const { runtime } = context;
  const [inner, tls] = [ownSocket(runtime, "https"), tlsBindOptions(context)];
  // Behind the passthrough hop, PROXY protocol carries the client's address.
  if (hasPassthrough(context))
    return [cfg`bind ${`${ownSocket(runtime, "tls")},${inner}`} mode 600 accept-proxy ${tls}`];
  return binds(runtime, runtime.httpsPort, words(publicOptions(context), tls), inner);
}

export const httpBinds: TrafficFeature = {
  snippets: (context) => ({
    "global-settings-405-tls-sessions": sessionSettings(context),
    // A plain bind serves HTTP/2 with prior knowledge too, so gRPC needs no further hop.
    "http-bind-main": cfg`${binds(context.runtime, context.runtime.httpPort, publicOptions(context))}`,
    "http-bind-extra-000-inner": cfg`bind ${ownSocket(context.runtime, "http")} mode 600 accept-proxy`,
    "http-bind-extra-010-reserve": ADMISSION,
    "https-bind-main": () => httpsBinds(context),
    "https-bind-extra-000-inner": cfg`tcp-request connection expect-proxy layer4 unless ${IS_FROM_NETWORK}`,
    "https-bind-extra-010-reserve": ADMISSION,
    "ssl-tcp-bind-extra-010-reserve": cfg`
      ${portLimit(context.settings)}
      ${KEEP_RESERVE}`,
    "backends-820-successor": successorBackend(context),
  }),
  rules: () => ({
    // A client may be sending just as a worker stops, so its connection ends after a response and never before.
    stopping: cfg`option idle-close-on-response`,
    // While the pod prepares to stop: see deploy/chart/files/haproxy.sh.
    draining: always.afterResponse`set-header connection close if { str(draining),map(${mapFile(WORKER_MAP)}) -m found } !{ status 101 }`,
  }),
};
