import { cfg } from "../../../base/printer.ts";
import type { Request } from "../../explain/request.ts";
import type { TrafficFeature } from "../../feature.ts";
import { always, type Condition, type ProxyRule, when } from "../../proxy-rules.ts";

/* What nginx does to every message that it passes on, and HAProxy does not. */

const normalises = when("route_normalises");

/** HTTP/2 has no other form than the absolute, and HAProxy shortens that one itself. */
const ORIGIN_FORM = always.and`{ fc_http_major eq 1 } !{ url -m beg / }`
  .request`set-uri ${"%[url,regsub('^[^/]*://[^/?]*/?',/)]"}`;

/** Labels that are not empty, and perhaps a port. The script judges any other Host. */
const USUAL_HOST = String.raw`^[\w-]+(\.[\w-]+)*\.?(:\d+)?$`;

/** Refuses the methods and the Hosts that nginx does. */
export function checkRequest(condition: Condition): ProxyRule[] {
  const oddities = [
    cfg`!{ method GET POST HEAD PUT DELETE OPTIONS PATCH }`,
    cfg`!{ req.fhdr(host) -m reg ${USUAL_HOST} }`,
  ];
  return oddities.flatMap((test) => condition.and`${test}`.request`lua.check_request`);
}

/** What `checkRequest` answers, if anything. */
export function refusalOf({ authority, method }: Request): [status: number, reason: string] | undefined {
  if (/^\.(:|$)|\.\./.test(authority)) return [400, "the host has an empty label"];
  if (/[^A-Z_-]/.test(method)) return [400, "the method is not in capitals"];
  return method === "TRACE" ? [405, "TRACE is not allowed"] : undefined;
}

const upgrades = cfg`{ req.fhdr(upgrade) -m found }`;

/** A pod might take the body for another request. HAProxy's own check of this can close without an answer. */
const OLD_BODIES = always.and`{ req.ver 1.0 } { method GET HEAD DELETE } { req.hdr_val(content-length) gt 0 }`
  .request`deny deny_status 413`;

/** A server may drop the headers that Connection names, the proxy's own among them. gRPC servers insist on TE. */
const HOP_HEADERS = [
  normalises.and`${upgrades}`.request`set-header connection upgrade`,
  normalises.and`{ req.fhdr(connection) -m found } !${upgrades}`.request`del-header connection`,
  normalises.and`{ req.fhdr(te) -m found } !{ req.fhdr(content-type) -i -m beg application/grpc }`
    .request`del-header te`,
  normalises.request`del-header keep-alive`,
];

const FOR_THE_PROXY = "(?i)(^|,)(x-accel-(buffering|charset|expires|limit-rate)|x-pad|keep-alive)(,|$)";

/** The pod wanted nginx to send a file in its place. An empty 200 would be taken for that file, and cached. */
const INTERNAL_REDIRECTS = normalises.and`{ res.fhdr(x-accel-redirect) -m found } { res.hdr_val(content-length) eq 0 }`
  .response`
    set-var(txn.denied_by) str(accel_redirect)
    deny deny_status 502`;

const RESPONSE_RULES = [
  // It tells the client of a path that is meant to be internal.
  always.afterResponse`del-header x-accel-redirect`,
  // HTTP/1.0 has no chunks. Without the header, HAProxy sends plain bytes and closes.
  always.and`{ capture.req.ver -m str HTTP/1.0 }`.afterResponse`del-header transfer-encoding`,
  normalises.and`{ res.hdr_names -m reg ${FOR_THE_PROXY} }`.afterResponse`del-header ${FOR_THE_PROXY} -m reg`,
  normalises.afterResponse`set-header date %[date,http_date]`,
];

export const messages: TrafficFeature = {
  snippets: () => ({ "global-settings-230-old-bodies": cfg`h1-accept-payload-with-any-method` }),
  rules: () => ({
    requestTarget: ORIGIN_FORM,
    malformedRequests: [checkRequest(normalises), OLD_BODIES],
    hopHeaders: HOP_HEADERS,
    internalRedirects: INTERNAL_REDIRECTS,
    proxysHeaders: RESPONSE_RULES,
  }),
  route(route) {
    if (route.policy.normalisesMessages) route.flag("route_normalises");
  },
  explain: {
    malformedRequests(trace) {
      const refusal = trace.flags.has("route_normalises") && refusalOf(trace.request);
      if (refusal) trace.answer(...refusal);
    },
  },
};
