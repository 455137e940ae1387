import { cfg, words } from "../../../base/printer.ts";
import type { TrafficFeature } from "../../feature.ts";
import { hasAny } from "../../flags.ts";
import { always } from "../../proxy-rules.ts";
import { answerDropped } from "./dropped-requests.ts";
import { endWornConnection, http2Limits, limitReuse, requestTable } from "./keep-alive.ts";
import { choosePool } from "./young-connections.ts";

export const DEFAULT_RETRIES = 3;

const IS_UNREPEATABLE = cfg`!{ method GET HEAD PUT DELETE OPTIONS TRACE } !${hasAny(["route_retries_any_method"])}`;

export const connections: TrafficFeature = {
  snippets: ({ settings: { timeouts, retryOn }, global, runtime }) => ({
    // Kept apart, so that a replacement for the timeouts that names only some leaves none of them infinite.
    "defaults-settings-000-mode": cfg`
      mode http
      timeout connect ${timeouts.connect}
      timeout client ${timeouts.client}
      timeout server ${timeouts.server}
      timeout queue ${timeouts.queue}`,
    "defaults-settings-100-options": cfg`
      ${!global.logsEmptyConnections && cfg`option dontlognull`}
      ${global.logsEarly && cfg`option logasap`}
      ${global.closesAfterRequest && cfg`option ${global.closesAfterRequest === "pod" ? "http-server-close" : "httpclose"}`}
      option log-health-checks
      option redispatch 1
      retries ${DEFAULT_RETRIES}
      retry-on ${words(...retryOn.split(" "))}`,
    // Each request is copied in case it must be sent again, and HAProxy would otherwise copy a whole buffer.
    "global-settings-210-retry-copies": runtime.version >= 304 && cfg`tune.bufsize.small 4096`,
    "defaults-settings-110-retry-copies": runtime.version >= 304 && cfg`option use-small-buffers l7-retries`,
    "global-settings-220-http2-limits": http2Limits(global),
    "backends-830-pod-requests": requestTable(global),
    "defaults-settings-200-balance": cfg`balance roundrobin`,
    "defaults-settings-300-timeouts": cfg`
      timeout tunnel ${timeouts.tunnel}
      ${Object.entries(global.halfClosed ?? {}).flatMap(([side, time]) => (time ? cfg`timeout ${side}-fin ${time}` : []))}
      timeout http-request ${timeouts.httpRequest}
      timeout http-keep-alive ${global.keepAlive ?? timeouts.httpKeepAlive}`,
  }),
  rules: ({ settings: { retryNonIdempotent }, global, runtime }) => ({
    keepAlive: endWornConnection(global),
    reuse: limitReuse(global),
    replay: !retryNonIdempotent && always.and`${IS_UNREPEATABLE}`.request`disable-l7-retry`,
    dropped: answerDropped(!retryNonIdempotent && IS_UNREPEATABLE, runtime),
    // HAProxy resends no body that is larger than its buffer, whatever the method.
    pool: choosePool(always.and`!{ method GET HEAD }`),
  }),
};
