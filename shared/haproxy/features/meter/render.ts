import { type Code, cfg } from "../../../base/printer.ts";
import { LONGEST_TIMEOUT } from "../../../base/quantities.ts";
import { type ConfigContext, deny, type TrafficFeature } from "../../feature.ts";
import { always, type Condition, flatRules, type ProxyRule } from "../../proxy-rules.ts";
import { mapFile, ownSocket } from "../../runtime.ts";
import { shortRecords } from "../fastcgi/records.ts";
import { DEPARTURE, READ_POD_FACTS } from "./pod-facts.ts";
import {
  afterSpool,
  beforeSpool,
  deferredVariables,
  IS_DEFERRED,
  passAgain,
  readLength,
  SPOOL_MAP,
  SPOOL_VARIABLES,
  spoolDeferred,
  spoolFolder,
  spoolsInOneHop,
} from "./spool.ts";

/*
 * Only a Lua filter can count the bytes of a body, and a filter slows every request on its proxy. So the few requests
 * that need one go to the backend `meter`, which has it, and from there through a socket to their own backend.
 */

export const VARIABLES_MAP = "backend-variables.map";

/** The PROXY header carries lib/baggage.lua's bytes in these. HAProxy takes a kilobyte in each, and sends under 32k. */
const FIELD_TYPES = Array.from({ length: 32 }, (_, position) => 0xc0 + position);

export const FILTERS_AFTER_CLOSE = 304;
/**
 * Older versions drop what a filter still holds when its server closes, as many pods do after each answer. The
 * frontend `chunked` stands between them and stays open. The variable changes its name, so that it stays behind.
 */
const KEEP_OPEN = cfg`
  http-request set-var(txn.own_substitutions) var(txn.substitutions)
  http-request unset-var(txn.substitutions)
  use_backend meter`;

/** After any wait for the body, since a buffer with such headers counts as full. */
const RESTORE_HEADERS = cfg`
  http-request lua.restore_headers if { var(req.moved_headers) -m found }
  http-request deny deny_status 500 if { var(req.moved_headers) -m found }`;

export function meterIf(condition: Condition): ProxyRule[] {
  return condition.request`set-var(txn.metered) bool(true)`;
}

/** The request's variables that these lines read or set. */
function variablesIn(lines: readonly (Code | string)[]): string[] {
  const names = lines.flatMap(
    (line) => (typeof line === "string" ? line : line.code).match(/\b(txn|req)\.\w+(?=[,)])/g) ?? [],
  );
  return [...new Set(names)].sort();
}

function sections(context: ConfigContext): Code {
  const { runtime, point } = context;
  const [socket, spoolSocket, rewriterSocket, chunkerSocket] = (["meter", "spool", "rewriter", "chunker"] as const).map(
    (name) => ownSocket(runtime, name),
  );
  const shared = variablesIn([
    cfg`var(txn.backend_name) var(txn.flags) var(txn.request_id) var(txn.substitutions)`,
    SPOOL_VARIABLES,
    deferredVariables(context),
    ...point("backend-defaults-"),
  ]);
  // A line has at most 64 words.
  const fields = FIELD_TYPES.map((type) => cfg`default-server set-proxy-v2-tlv-fmt(${type}) %[var(txn.field_${type})]`);
  const arrival = cfg`
    no log
    timeout client ${LONGEST_TIMEOUT}
    http-request lua.unpack_variables`;
  // The timeouts and retries that count are those of the public frontend and of the route's own backend.
  // Each request has a connection of its own: streams that join one before its PROXY header is out hang for good.
  // HAProxy puts an answer that comes in HTTP/2 into chunks, even for a client of HTTP/1.0, and can only undo chunks
  // that it has read. So such a request first passes the frontend `chunked`, and then the meter again.
  return cfg`
    backend meter from hawser
    filter lua.meter
    timeout connect 5s
    timeout server ${LONGEST_TIMEOUT}
    retry-on conn-failure
    http-reuse never
    option http-no-delay
    http-request del-header upgrade
    http-request del-header connection
    ${beforeSpool(context)}
    http-request set-var(req.own_variables) var(txn.backend_name),map(${mapFile(VARIABLES_MAP)})
    http-request lua.pack_variables ${shared.join()}
    ${deny(500, "script_error", always.and`!{ var(txn.packed) -m found }`)}
    ${READ_POD_FACTS}
    use-server chunker if { req.ver 1.0 } !{ fe_name -m str chunked }
    use-server chunker if { fe_name -m str rewritten }
    use-server rewriter if { var(txn.substitutions) -m found } !{ var(txn.spools) -m found } !${IS_DEFERRED}
    ${spoolsInOneHop(runtime) && cfg`use-server spool if { var(txn.spools) -m found }`}
    ${fields}
    server meter ${socket} proto h2 max-reuse 0 send-proxy-v2
    server rewriter ${rewriterSocket} weight 0 proto h2 max-reuse 0 send-proxy-v2
    server spool ${spoolSocket} weight 0 max-reuse 0 send-proxy-v2
    server chunker ${chunkerSocket} weight 0 max-reuse 0 send-proxy-v2

    frontend chunked from hawser
    bind ${chunkerSocket} mode 600 accept-proxy
    ${arrival}
    ${RESTORE_HEADERS}
    use_backend meter
    ${DEPARTURE}

    frontend metered from hawser
    bind ${socket} mode 600 proto h2 accept-proxy
    ${arrival}
    ${shortRecords(runtime)}
    ${!spoolsInOneHop(runtime) && flatRules([readLength()])}
    ${RESTORE_HEADERS}
    ${!spoolsInOneHop(runtime) && passAgain()}
    ${spoolDeferred(context)}
    ${DEPARTURE}

    frontend rewritten from hawser
    bind ${rewriterSocket} mode 600 proto h2 accept-proxy
    filter lua.substituter
    ${arrival}
    ${shortRecords(runtime)}
    ${RESTORE_HEADERS}
    ${runtime.version < FILTERS_AFTER_CLOSE && KEEP_OPEN}
    ${DEPARTURE}

    frontend spooled from hawser
    bind ${spoolSocket} mode 600 accept-proxy
    filter lua.substituter
    filter lua.meter
    ${arrival}
    ${afterSpool()}
    ${RESTORE_HEADERS}
    ${DEPARTURE}`;
}

export const meter: TrafficFeature = {
  maps: { [VARIABLES_MAP]: "values", [SPOOL_MAP]: "scratch" },
  rules: () => ({ dispatchToMeter: always.and`{ var(txn.metered) -m found }`.rules("use_backend", cfg`meter`) }),
  snippets(context) {
    spoolFolder(context);
    return {
      "log-fields-310-meter": cfg`%(metered_server)[var(txn.metered_server)]`,
      "backends-800-meter": () => sections(context),
    };
  },
  backend(backend) {
    const { shared, body, serverOptions, servers, request, fragment } = backend;
    const ownSections = fragment.items.flatMap((item) => (item.kind === "snippet" ? item.lines : []));
    const options = [...serverOptions, ...(servers[0]?.options ?? [])];
    const names = variablesIn([...shared.values(), ...body, ...ownSections, ...options]);
    if (names.length > 0) backend.entry(VARIABLES_MAP, request.name, names.join());
  },
};
