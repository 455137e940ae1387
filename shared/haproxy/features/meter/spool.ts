import { type Code, cfg } from "../../../base/printer.ts";
import type { ConfigContext } from "../../feature.ts";
import { always, flatRules, type ProxyRules } from "../../proxy-rules.ts";
import type { Runtime } from "../../runtime.ts";
import { servesHttp3 } from "../http3/availability.ts";
import { IS_WHOLE, refuseHeldExcess, WAIT_FOR_BODY } from "../request-body.ts";

/*
 * How a body of unknown length gets a Content-Length. HAProxy drops such a header if a rule adds it, unless the request
 * goes on in HTTP/2, as on the meter's hop. A body that is whole in the buffer needs no more than that.
 *
 * A filter cannot hold headers back. So for a larger one the meter's filter keeps the body in a file, and then sends
 * its length and the body. The inner frontend waits for that length, and a second filter makes it the header.
 */

/** The bytes that each thread has on disk, in all and for each namespace. */
export const SPOOL_MAP = "spooled.map";

/** As in lib/spool.lua. The length has so many digits, or dashes if the spool ran out of room. */
const PREFIX_BYTES = 16;

/** What the second filter needs of the first. */
export const SPOOL_VARIABLES = cfg`var(txn.spools) var(txn.body_limit)`;

export function spoolFolder({ builder, runtime, settings }: ConfigContext): void {
  builder.plainFile("spool/README", "Request bodies wait here, in files without a name. Mount a disk here.\n");
  builder.luaValue("spool", { folder: `${runtime.stateDir}/spool`, room: settings.largeBodies.maxSpooled });
}

/**
 * Newer filters can give a message its length. They get the body over HTTP/1, since their HTTP/2 would take a megabyte
 * and more into memory while the pod is slow. On older versions the body passes the meter again.
 */
export function spoolsInOneHop({ version }: Runtime): boolean {
  return version >= 302;
}

const spools = always.and`{ var(txn.spools) -m found }`;
const isSpooled = always.and`{ var(txn.spooled) -m found }`;

/** Where `txn.body_length` is known, it has been held against the limit. */
const declareLength = always.and`{ var(txn.body_length) -m found }`.request`
  set-header content-length %[var(txn.body_length)]
  unset-var(txn.body_limit)`;

/**
 * From HTTP/3, HAProxy announces an HTTP/1 chunk by the client's frame, and fails once the filter has changed the body.
 * So such a body first passes the meter untouched, in HTTP/2, and is spooled on a second pass.
 */
function defersSpool({ runtime, builder }: ConfigContext): boolean {
  return spoolsInOneHop(runtime) && servesHttp3(builder);
}

export const IS_DEFERRED = cfg`{ var(txn.spools_later) -m found }`;

export function deferredVariables(context: ConfigContext): Code {
  return cfg`${defersSpool(context) && cfg`var(txn.spools_later) var(txn.resource_id)`}`;
}

/** For the frontend `metered`. */
export function spoolDeferred(context: ConfigContext): Code[] {
  return flatRules(
    defersSpool(context) && [
      always.and`${IS_DEFERRED}`.request`
        set-var(txn.needs_length) bool(true)
        set-var(txn.second_pass) bool(true)
        unset-var(txn.spools_later)`,
      always.and`{ var(txn.second_pass) -m found }`.rules("use_backend", cfg`meter`),
    ],
  );
}

/** For the backend `meter`. */
export function beforeSpool(context: ConfigContext): Code[] {
  const needsLength = always.and`{ var(txn.needs_length) -m found }`;
  return flatRules([
    needsLength.request`${WAIT_FOR_BODY}`,
    refuseHeldExcess(needsLength),
    needsLength.and`${IS_WHOLE}`.request`set-var(txn.body_length) req.body_len`,
    needsLength.and`!${IS_WHOLE}`.request`set-var(txn.spools) bool(true)`,
    defersSpool(context) &&
      spools.and`{ fc_http_major eq 3 }`.request`
        set-var(txn.spools_later) bool(true)
        unset-var(txn.spools)`,
    declareLength,
  ]);
}

export function readLength(): ProxyRules {
  return [
    spools.request`
      set-var(txn.spooled) bool(true)
      unset-var(txn.spools)`,
    isSpooled.request`${WAIT_FOR_BODY} at-least ${PREFIX_BYTES}`,
    isSpooled.and`{ req.body_len lt ${PREFIX_BYTES} }`.request`deny deny_status 400`,
    isSpooled.and`!{ req.body -m beg -- - }`
      .request`set-var(txn.body_length) req.body,bytes(0,${PREFIX_BYTES}),concat(),add(0)`,
  ];
}

/** For the frontend `spooled`. Backends' rules read the header, and then its filter makes it count. */
export function afterSpool(): Code[] {
  return flatRules([readLength(), declareLength, always.request`set-var(txn.reframes) bool(true)`]);
}

/** For the frontend `metered`, on older versions, once it has read the length. */
export function passAgain(): Code[] {
  return flatRules([isSpooled.rules("use_backend", cfg`meter`)]);
}
