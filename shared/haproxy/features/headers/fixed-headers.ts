import { isDeepStrictEqual } from "node:util";
import { type Code, cfg, fitsMap, words } from "../../../base/printer.ts";
import { type HeaderChange, SUCCESSES } from "../../../routing/program.ts";
import { literalOf } from "../../../routing/text.ts";
import type { RouteBuilder } from "../../builders/route.ts";
import { type Entries, sharedEntries, sharedId } from "../../builders/shared-values.ts";
import type { Condition, ProxyRule } from "../../proxy-rules.ts";
import { mapFile } from "../../runtime.ts";

/* Header changes without variables come to a list of names to remove and one of headers to add. Those need no script. */

/** The first HAProxy that can change headers whose names come from a variable. */
export const HEADERS_FROM_DATA = 304;

/** `<id>|<kind of message>` to `names|headers`, each in HAProxy's binary form and then in base64. */
export const FIXED_HEADERS_MAP = "fixed-headers.map";

export const IS_SUCCESS = cfg`{ status ${words(...SUCCESSES)} }`;

export type Direction = "request" | "response";

/** HAProxy's actions pass over these, or do not keep the URL in step with them. */
const MANAGED = /^(host|expect|trailer|upgrade|connection|keep-alive|te|proxy-.*)$/i;

function isFixed({ action, name, value = [], statuses, contentTypes, replacesOnly, isLiteral }: HeaderChange): boolean {
  const text = literalOf(value);
  if (text === undefined || /\p{Cc}/u.test(text) || MANAGED.test(name)) return false;
  if (action === "hide" || contentTypes || replacesOnly || (name.endsWith("*") && !isLiteral)) return false;
  return !statuses || isDeepStrictEqual(statuses, SUCCESSES);
}

/** The text after its length, as one of HAProxy's variable-length integers. */
function withLength(text: string): Buffer {
  const bytes = Buffer.from(text);
  const length: number[] = [];
  let rest = bytes.length;
  for (let [limit, bits] = [240, 4]; rest >= limit; [limit, bits] = [128, 7]) {
    length.push((rest | limit) & 0xff);
    rest = (rest - limit) >> bits;
  }
  return Buffer.concat([Buffer.from([...length, rest]), bytes]);
}

/** What `change_headers` in headers.lua would do. */
function netEffect(changes: readonly HeaderChange[]): string {
  const removed = new Set<string>();
  let added: [name: string, value: string][] = [];
  for (const { action, name: written, value = [], isLiteral } of changes) {
    const [name, text] = [written.toLowerCase(), literalOf(value) ?? ""];
    if (action !== "add") {
      removed.add(name);
      added = added.filter(([other]) => other !== name);
    }
    if (action !== "remove" && (text !== "" || isLiteral)) added.push([name, text]);
  }
  const lists = [
    [...removed, ""],
    [...added.flat(), "", ""],
  ];
  return lists.map((list) => Buffer.concat(list.map(withLength)).toString("base64")).join("|");
}

function entriesOf(changes: readonly HeaderChange[]): Entries {
  return [
    ["success", netEffect(changes)],
    ["other", netEffect(changes.filter(({ statuses }) => !statuses))],
  ];
}

/** False if the changes need the script. */
export function storeFixedHeaders(route: RouteBuilder, direction: Direction, changes: HeaderChange[]): boolean {
  if (route.runtime.version < HEADERS_FROM_DATA || !changes.every(isFixed)) return false;
  if (!fitsMap(route.key, netEffect(changes))) return false;
  route.flag(`route_fixed_${direction}_headers`);
  route.sharedValue(`${route.key}|fixed-${direction}-headers`, sharedEntries(FIXED_HEADERS_MAP, changes, entriesOf));
  return true;
}

export function fixedHeaderRules(direction: Direction, isDue: Condition): ProxyRule[] {
  const variable = cfg`${`txn.fixed_${direction}_headers`}`;
  const find = (kind: string): Code =>
    cfg`set-var(${variable}) ${sharedId(`fixed-${direction}-headers`)},concat(|${kind}),map(${mapFile(FIXED_HEADERS_MAP)})`;
  const phase = direction === "request" ? "http-request" : "http-after-response";
  const change = cfg`
    del-headers-bin var(${variable}),field(1,|),b64dec
    add-headers-bin var(${variable}),field(2,|),b64dec`;
  return [
    ...(direction === "response" ? isDue.and`${IS_SUCCESS}`.rules(phase, find("success")) : []),
    ...isDue.and`${direction === "response" && cfg`!${IS_SUCCESS}`}`.rules(phase, find("other")),
    ...isDue.and`{ var(${variable}) -m found }`.rules(phase, change),
  ];
}
