import { type Code, cfg } from "../../../base/printer.ts";
import { hasAny } from "../../flags.ts";
import { type Condition, when } from "../../proxy-rules.ts";
import type { Runtime } from "../../runtime.ts";
import { IS_WHOLE } from "../request-body.ts";

/*
 * Older versions damage a body if more of it waits in the buffer than one FastCGI record holds. A filter can prevent
 * that, but they allow none in such a backend. So the body takes the meter's hop, whose inner frontend has it.
 */

const SPLITS_RECORDS = 304;
/** As in fastcgi.lua. */
const RECORD_BYTES = 65_535;

/** The requests that must take the hop. */
export function overflowsRecord({ version }: Runtime): Condition[] {
  const tests = version < SPLITS_RECORDS ? [cfg`!${IS_WHOLE}`, cfg`{ req.body_len gt ${RECORD_BYTES} }`] : [];
  return tests.map((test) => when("route_fastcgi").and`${test}`);
}

/** For the inner frontend. */
export function shortRecords({ version }: Runtime): Code | false {
  return (
    version < SPLITS_RECORDS &&
    cfg`
      filter lua.fastcgi_records
      http-request set-var(txn.short_records) bool(true) if ${hasAny(["route_fastcgi"])}`
  );
}
