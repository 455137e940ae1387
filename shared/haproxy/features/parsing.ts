import { type Code, cfg } from "../../base/printer.ts";
import type { Settings } from "../../settings/schema.ts";
import { linesOf, type Request, tokensOf } from "../explain/request.ts";
import type { TrafficFeature } from "../feature.ts";
import { always, type ProxyRules } from "../proxy-rules.ts";

/*
 * HAProxy has one switch that relaxes all its checks of a request. So rules put back those that the admin has not
 * named, and those that nginx makes too.
 */

const RENAMED_SWITCH = 301;
const FORBIDDEN_IN_NAME = "[^\\w!#$%&'*+.^`|~-]";

function relax(direction: "request" | "response", version: number): Code {
  return version >= RENAMED_SWITCH
    ? cfg`option accept-unsafe-violations-in-http-${direction}`
    : cfg`option accept-invalid-http-${direction}`;
}

function isRelaxed({ urls, headerNames, webSockets }: Settings["http"]): boolean {
  return [urls, headerNames, webSockets].includes("lenient");
}

function remainingChecks({ urls, webSockets }: Settings["http"]): ProxyRules {
  const faults = [
    cfg`{ req.hdrs -m reg ${String.raw`\x00`} }`,
    cfg`!{ req.ver 1.0 1.1 2.0 } !{ fc_http_major eq 3 }`,
    urls === "strict" && cfg`{ fc_http_major eq 1 } { url -m reg [^!-~] }`,
    urls === "strict" && cfg`{ url -m sub ${"#"} }`,
    webSockets === "strict" &&
      cfg`{ fc_http_major eq 1 } { req.hdr(upgrade) -i websocket } !{ req.fhdr(sec-websocket-key) -m len 24 }`,
  ];
  return [
    faults.map((test) => test && always.and`${test}`.request`set-var(txn.denied_by) str(malformed)`),
    always.and`{ var(txn.denied_by) -m str malformed }`.request`
      set-var(txn.request_id) unique-id
      deny deny_status 400`,
    // HAProxy 3.0 would pass these on, and a pod might read `Transfer-Encoding :` as the header that it resembles.
    always.request`del-header ${FORBIDDEN_IN_NAME} -m reg`,
    always.afterResponse`del-header ${FORBIDDEN_IN_NAME} -m reg`,
    // This makes the Host that of an absolute target, so that guards and the pod mean the same host.
    always.and`{ fc_http_major eq 1 } !{ url -m beg / * }`.request`set-uri %[url]`,
    // Left in the path, a fragment would take `/admin#` past the guards of `/admin`.
    always.and`{ url -m sub ${"#"} }`.request`set-pathq ${"%[pathq,field(1,#)]"}`,
  ];
}

/** Why HAProxy would not take these headers at all, in HTTP/1. */
export function malformation(request: Request, { http }: Settings): string | undefined {
  const lengths = tokensOf(request, "content-length");
  if (lengths.some((one) => !/^\d+$/.test(one) || Number(one) !== Number(lengths[0])))
    return "the Content-Length is not one number";
  const isWebSocket =
    tokensOf(request, "upgrade").includes("websocket") && tokensOf(request, "connection").includes("upgrade");
  const lacksKey = isWebSocket && http.webSockets === "strict" && linesOf(request, "sec-websocket-key").length === 0;
  return lacksKey ? "a WebSocket handshake needs a Sec-WebSocket-Key" : undefined;
}

export const parsing: TrafficFeature = {
  snippets({ settings: { http }, runtime: { version } }) {
    const spellings = new Map(http.headerCase.map((name) => [name.toLowerCase(), name]));
    return {
      "global-settings-220-header-case": [...spellings].map(([lower, name]) => cfg`h1-case-adjust ${lower} ${name}`),
      "defaults-settings-120-header-case":
        spellings.size > 0 &&
        cfg`
          option h1-case-adjust-bogus-client
          option h1-case-adjust-bogus-server`,
      "defaults-settings-130-parsing": cfg`
        ${isRelaxed(http) && relax("request", version)}
        ${[http.headerNames, http.webSockets].includes("lenient") && relax("response", version)}`,
    };
  },
  rules: ({ settings: { http } }) => ({ parsing: isRelaxed(http) && remainingChecks(http) }),
};
