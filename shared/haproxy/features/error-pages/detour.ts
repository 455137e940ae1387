import { type Code, cfg, directivesOf } from "../../../base/printer.ts";
import { LONGEST_TIMEOUT } from "../../../base/quantities.ts";
import type { BackendBuilder } from "../../builders/backend.ts";
import { backendValue, type ConfigContext, type TrafficFeature } from "../../feature.ts";
import { always, type Condition, type ProxyRule } from "../../proxy-rules.ts";
import { ownSocket } from "../../runtime.ts";
import { DEPARTURE, READ_POD_FACTS } from "../meter/pod-facts.ts";
import { VARIABLES_MAP } from "../meter/render.ts";

/*
 * HAProxy cannot wait for a page once its own connection has failed, and only a filter can put more than a buffer in
 * the place of a response. Behind a second hop the failure is a response too, and the hop's backend has the filter.
 * This hop costs a fraction of the meter's, since it keeps its connections and carries a few variables in a header.
 * Requests and backends that need more than that take the meter.
 */

/** The backends that a connection which clients share cannot serve. */
const PRIVATE_MAP = "private-backends.map";
const HEADER = "x-hawser-detour";
const MOST_IDLE_CONNECTIONS = 256;

export function detourIf(condition: Condition): ProxyRule[] {
  return condition.request`set-var(txn.detours) bool(true)`;
}

const detours = always.and`{ var(txn.detours) -m found }`;
/** The other side takes no larger headers than a client may send. NTLM signs a connection in, and not a request. */
const isOrdinary = detours.and`!{ req.ver 1.0 } { internal.htx.used lt 8000 } !{ var(txn.single_attempt) -m found }`
  .and`!{ req.fhdr(authorization) -i -m beg ntlm negotiate }`
  .and`!{ ${backendValue(PRIVATE_MAP)} -m found } !{ ${backendValue(VARIABLES_MAP)} -m found }`;

function sections({ runtime }: ConfigContext): Code {
  const socket = ownSocket(runtime, "detour");
  const field = (position: number): Code => cfg`var(req.carried),field(${position},|)`;
  // The server has the name that logs give to an inner hop. Its idle connections go soon, as they keep an old worker alive.
  return cfg`
    backend detour from hawser
    filter lua.pager
    timeout connect 5s
    timeout server ${LONGEST_TIMEOUT}
    retry-on conn-failure
    http-reuse always
    http-request set-var(txn.has_pager) bool(true)
    http-request set-header ${HEADER} %[var(txn.backend_name)]|%[var(txn.flags)]|%[src]|%[var(txn.request_id),bytes(0,128)]
    ${READ_POD_FACTS}
    server meter ${socket} pool-max-conn ${MOST_IDLE_CONNECTIONS} pool-purge-delay 250ms

    frontend detoured from hawser
    bind ${socket} mode 600
    no log
    option idle-close-on-response
    timeout client ${LONGEST_TIMEOUT}
    timeout http-keep-alive ${LONGEST_TIMEOUT}
    http-request set-var(req.carried) req.fhdr(${HEADER})
    http-request del-header ${HEADER}
    http-request set-var(txn.backend_name) ${field(1)}
    http-request set-var(txn.flags) ${field(2)},add(0)
    http-request set-src ${field(3)}
    http-request set-var(txn.request_id) var(req.carried),field(4,|,0)
    ${DEPARTURE}`;
}

/** The admin's lines may read anything, and HTTP/1 has no streams in both directions. */
function isPrivate({ body, shared, serverOptions }: BackendBuilder): boolean {
  const hasAdminsLines = directivesOf(body).length > 0 || [...shared.keys()].some((slot) => slot.startsWith("~custom"));
  return hasAdminsLines || serverOptions.some((word) => /^(send-proxy.*|proto|alpn)$/.test(word));
}

export const detour: TrafficFeature = {
  maps: { [PRIVATE_MAP]: "values" },
  rules: () => ({
    dispatchToDetour: [isOrdinary.rules("use_backend", cfg`detour`), detours.rules("use_backend", cfg`meter`)],
  }),
  snippets: (context) => ({ "backends-810-detour": sections(context) }),
  backend(backend) {
    if (backend.request.routeOwner && isPrivate(backend)) backend.entry(PRIVATE_MAP, backend.request.name, 1);
  },
};
