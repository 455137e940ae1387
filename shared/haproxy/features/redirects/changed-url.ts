import { USUAL_PORTS } from "../../../routing/model.ts";
import type { Redirect } from "../../../routing/policy.ts";
import type { RouteBuilder } from "../../builders/route.ts";
import type { Trace } from "../../explain/trace.ts";
import { replacedPath, replacementOf } from "../rewrite/path-replacement.ts";

/* Redirects to the request's own URL, with some of its parts changed. */

/** Left out for the main address, where it is the usual one of the request's scheme. */
function portOf({ host }: RouteBuilder, { changes: { scheme, port } = {} }: Redirect): number | undefined {
  return port ?? (scheme ? USUAL_PORTS[scheme] : host.host.scope?.port);
}

/** The fields that `changed_url` in redirects.lua reads. An empty one leaves its part as it is. */
export function carriedFor(route: RouteBuilder, redirect: Redirect): RouteBuilder["carried"] {
  const { status, location, changes: { scheme = "", host = "", replaces } = {} } = redirect;
  const path = replaces ? replacementOf(route.rule, replaces, location) : ["", ""];
  return [...path, scheme, host, portOf(route, redirect) ?? "", status];
}

export function explainChangedUrl(trace: Trace, redirect: Redirect): void {
  const { request, rule } = trace;
  const { scheme = trace.scheme, host = request.host, replaces } = redirect.changes ?? {};
  const port = portOf(trace, redirect) ?? USUAL_PORTS[scheme];
  const path = replaces ? replacedPath(request, replacementOf(rule, replaces, redirect.location)) : request.sentPath;
  const origin = `${scheme}://${host}${port === USUAL_PORTS[scheme] ? "" : `:${port}`}`;
  const location = origin + path + (request.query && `?${request.query}`);
  trace.redirect(redirect.status, location, trace.sources("redirect"));
}
