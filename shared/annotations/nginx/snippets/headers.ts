import { changeableHeader } from "../../../base/headers.ts";
import { InvalidValue, integer, listOf, NO_NOTES } from "../../../base/parser.ts";
import { duration } from "../../../base/quantities.ts";
import type { HeaderChange } from "../../../routing/program.ts";
import { expectArguments, type Scope, type Translators } from "./scope.ts";

/** Without `always`, nginx adds a header only to these. */
const SUCCESSES = [200, 201, 204, 206, 301, 302, 303, 304, 307, 308];

/** HAProxy manages these for each connection. Snippets set them to make nginx pass WebSockets and keep connections. */
const HOP_BY_HOP = /^(connection|upgrade|keep-alive|te)$/i;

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
  return scope.text((text ?? "").replace(/\s*\n\s*/g, " ").trim());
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
    const [name, ...value] = pair.split(":");
    return {
      action,
      name: nameOf(name),
      ...(action === "set" && { value: headerValue(value.join(":"), scope) }),
      ...filters,
    };
  });
}

function setRequestHeader(args: string[], scope: Scope): void {
  const [name = "", value] = expectArguments(args, 2);
  if (!HOP_BY_HOP.test(name))
    scope.block.requestHeaders.push({ action: "set", name: nameOf(name), value: headerValue(value, scope) });
}

function hideHeader(args: string[], { block }: Scope): void {
  block.responseHeaders.push({ action: "hide", name: nameOf(expectArguments(args, 1)[0]) });
}

function cacheControlFor(time: string): string {
  if (time === "epoch" || time.startsWith("-")) return "no-cache";
  if (time === "max") return "max-age=315360000";
  const [, count, unit = ""] = /^\+?(\d+)([wMy])$/.exec(time) ?? [];
  const days = Number(count) * ({ w: 7, M: 30, y: 365 }[unit] ?? 0);
  return `max-age=${Math.round(duration("s").parse(count ? `${days}d` : time, NO_NOTES) / 1000)}`;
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
  grpc_set_header: setRequestHeader,
  proxy_hide_header: hideHeader,
  grpc_hide_header: hideHeader,
  fastcgi_hide_header: hideHeader,
  proxy_pass_header(args, { policy }) {
    if (nameOf(expectArguments(args, 1)[0]).toLowerCase() === "server") policy.hidesServerHeader = false;
  },
  expires(args, { block }) {
    const [time = ""] = expectArguments(args, 1);
    if (time !== "off")
      block.responseHeaders.push({
        action: "set",
        name: "Cache-Control",
        value: [cacheControlFor(time)],
        statuses: SUCCESSES,
      });
  },
  default_type(args, { block }) {
    const [type = ""] = expectArguments(args, 1);
    if (!/^[\w.+-]+\/[ -~]+$/.test(type)) throw new InvalidValue("not a content type");
    block.contentType = type;
  },
};
