import { changeableHeader } from "../../../base/headers.ts";
import { InvalidValue, integer, listOf, NO_NOTES } from "../../../base/parser.ts";
import { duration } from "../../../base/quantities.ts";
import type { HeaderChange } from "../../../routing/program.ts";
import { SUCCESSES } from "../../../routing/program.ts";
import type { Text } from "../../../routing/text.ts";
import { faultIn } from "../../parsers.ts";
import { expectArguments, isInLocation, type Scope, type Translators } from "./scope.ts";
import type { Directive } from "./syntax.ts";

/** HAProxy manages these for each connection. Snippets set them to make nginx pass WebSockets and keep connections. */
const HOP_BY_HOP = /^(connection|upgrade|keep-alive|te)$/i;

/** ingress-nginx sets these in each of its locations. */
const OF_THE_TEMPLATE = /^(host|x-(request-id|real-ip|scheme|forwarded-(for|host|port|proto|scheme)))$/i;

function nameOf(text = ""): string {
  try {
    return changeableHeader.parse(text.trim(), NO_NOTES);
  } catch (error) {
    if (!(error instanceof InvalidValue)) throw error;
    // Without its colon, a pair holds the value too, which may be a key.
    const shown = JSON.stringify(text.replace(/(?<=[\w-])[^\w-].*/s, "…"));
    throw new InvalidValue(`${shown} is ${error.remedy ? error.message : "not a header name"}`, error.remedy);
  }
}

/** A value that is folded over lines of the snippet is one line in the header. */
function headerValue(text: string | undefined, scope: Scope) {
  return scope.text((text ?? "").replace(/\s+/g, (gap) => (gap.includes("\n") ? " " : gap)).trim());
}

/** One by one: a directive can have more words than a call takes arguments. */
function addAll(list: HeaderChange[], changes: readonly HeaderChange[]): void {
  for (const change of changes) list.push(change);
}

/** The arguments of the headers-more module: `-s` statuses, `-t` types, `-a`, `-r`, and `Name: value` pairs. */
function moreHeaders(args: string[], scope: Scope, action: "set" | "remove"): HeaderChange[] {
  const filters: Partial<HeaderChange> = {};
  const pairs: string[] = [];
  for (const rest = [...args]; rest.length > 0; ) {
    const arg = rest.shift() ?? "";
    if (arg === "-s") filters.statuses = listOf(integer(100, 999), " ").parse(rest.shift() ?? "", NO_NOTES);
    else if (arg === "-t") filters.contentTypes = (rest.shift() ?? "").toLowerCase().split(/\s+/);
    else if (arg === "-a") filters.action = "add";
    else if (arg === "-r") filters.replacesOnly = true;
    else pairs.push(arg);
  }
  expectArguments(pairs, 1, Number.POSITIVE_INFINITY);
  return pairs.map((pair) => {
    // For the module, a space ends the name as well.
    const [, name, colon, value = ""] = /^\s*([^\s:]*)\s*(:?)(.*)$/s.exec(pair) ?? [];
    if (!colon && value) scope.remark("nonstandard", `${nameOf(name)} has no colon after it`, "Add the colon.");
    return {
      action,
      name: nameOf(name),
      ...(action === "set" && { value: headerValue(value, scope) }),
      ...filters,
    };
  });
}

/** Where the value cannot be translated, the header is still removed, so that the pod does not believe the client's. */
function setRequestHeader(args: string[], scope: Scope): void {
  const [written = "", value] = expectArguments(args, 2);
  if (HOP_BY_HOP.test(written)) return;
  const isAgain = scope.block.requestHeaders.some(({ name }) => name.toLowerCase() === written.toLowerCase());
  const change: HeaderChange = { action: isAgain && !/^host$/i.test(written) ? "add" : "set", name: nameOf(written) };
  if (scope.followsNginx && !isInLocation(scope)) {
    // Only a location that has none of its own takes these over, and each of ingress-nginx's has some.
    scope.inheritedHeaders.push({ ...change, value: headerValue(value, scope) });
    if (!scope.directives.some(({ name }) => name.endsWith("_pass")))
      scope.skip("holds in no location of an Ingress", "Move it to configuration-snippet, or remove it.");
    return;
  }
  if (!/^host$/i.test(written)) scope.block.requestHeaders.push(change);
  change.value = headerValue(value, scope);
  if (/^host$/i.test(written)) scope.block.requestHeaders.push(change);
  if (scope.level === "location" && OF_THE_TEMPLATE.test(written)) scope.differs("replacedHeader");
}

/** For a more_set_input_headers that cannot be translated, so that the pod does not believe the client's headers. */
export function removalsInsteadOf({ name, args }: Directive): HeaderChange[] | undefined {
  if (name !== "more_set_input_headers" || args.length === 0 || args.length > 64) return undefined;
  const names = args.map((pair) => /^([\w-]+):/.exec(pair)?.[1] ?? "");
  if (names.some((one) => faultIn(changeableHeader, one))) return undefined;
  return names.map((one) => ({ action: "remove", name: one }));
}

function hideHeader(args: string[], { block }: Scope): void {
  block.responseHeaders.push({ action: "hide", name: nameOf(expectArguments(args, 1)[0]) });
}

/** The values of Cache-Control and Expires. */
function expiryFor(time: string): [string, Text] {
  if (time === "epoch") return ["no-cache", ["Thu, 01 Jan 1970 00:00:01 GMT"]];
  if (time === "max") return ["max-age=315360000", ["Thu, 31 Dec 2037 23:55:55 GMT"]];
  const [, sign, amount = ""] = /^([+-]?)(.*)$/s.exec(time) ?? [];
  const inDays = amount.replace(
    /(?<!\d)(\d+)([wMy])/g,
    (_, count, unit: "w" | "M" | "y") => `${count * { w: 7, M: 30, y: 365 }[unit]}d`,
  );
  const seconds = Math.round(duration("s").parse(inDays, NO_NOTES) / 1000) * (sign === "-" ? -1 : 1);
  return [seconds < 0 ? "no-cache" : `max-age=${seconds}`, [{ value: "expiry", name: String(seconds) }]];
}

export const headerDirectives: Translators = {
  add_header(args, scope) {
    const [name, value, flag] = expectArguments(args, 2, 3);
    if (flag !== undefined && flag !== "always")
      throw new InvalidValue('its third argument is not "always"', "Put the value in quotes.");
    // Preflight idioms set it for an answer without a body, whose length the proxy sets anyway.
    if (name?.toLowerCase() === "content-length" && value === "0") return;
    const action = name?.toLowerCase() === "content-type" ? "set" : "add";
    scope.block.addedHeaders.push({
      action,
      name: nameOf(name),
      value: headerValue(value, scope),
      ...(!flag && { statuses: SUCCESSES }),
    });
  },
  more_set_headers(args, scope) {
    const changing = args.filter((arg) => !/^content-length:\s*0$/i.test(arg));
    if (changing.length > 0 || args.length === 0)
      addAll(scope.block.responseHeaders, moreHeaders(changing, scope, "set"));
  },
  more_clear_headers: (args, scope) => addAll(scope.block.responseHeaders, moreHeaders(args, scope, "remove")),
  more_set_input_headers: (args, scope) => addAll(scope.block.requestHeaders, moreHeaders(args, scope, "set")),
  more_clear_input_headers: (args, scope) => addAll(scope.block.requestHeaders, moreHeaders(args, scope, "remove")),
  proxy_set_header: setRequestHeader,
  proxy_hide_header: hideHeader,
  proxy_pass_header(args, { policy, skip }) {
    const name = nameOf(expectArguments(args, 1)[0]).toLowerCase();
    if (name === "server") policy.hidesServerHeader = false;
    if (name.startsWith("x-accel-")) skip("cannot let an X-Accel header through", "Set it with add_header.");
  },
  expires(args, scope) {
    const [time = ""] = expectArguments(args, 1, 2);
    if (time === "off") return;
    if (/^(modified$|@|\$)/.test(time))
      return scope.skip("takes only a fixed time here", "Set Cache-Control with add_header.");
    const [cacheControl, expires] = expiryFor(expectArguments(args, 1).join());
    scope.block.responseHeaders.push(
      { action: "set", name: "Cache-Control", value: [cacheControl], statuses: SUCCESSES },
      { action: "set", name: "Expires", value: expires, statuses: SUCCESSES },
    );
  },
  charset(args, { block }) {
    const [name = ""] = expectArguments(args, 1);
    if (!/^[\w-]+$/.test(name)) throw new InvalidValue("not the name of a character set");
    block.charset = name === "off" ? "" : name;
  },
  default_type(args, { block }) {
    const [type = ""] = expectArguments(args, 1);
    if (!/^[\w.+-]+\/[ -~]+$/.test(type)) throw new InvalidValue("not a content type");
    block.contentType = type;
  },
};
