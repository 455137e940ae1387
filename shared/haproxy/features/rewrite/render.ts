import { queryEscape } from "../../../base/printer.ts";
import { literalOf } from "../../../routing/text.ts";
import { climbs, escapeBytes, unescapeBytes } from "../../explain/request.ts";
import type { Trace } from "../../explain/trace.ts";
import { backendValue, script, type TrafficFeature } from "../../feature.ts";
import { when } from "../../proxy-rules.ts";
import { programsOf } from "../programs/blocks.ts";
import { patternOf } from "../routing/path-patterns.ts";

const REWRITE_MAP = "path-rewrite.map";

/** As `rewrite` in features/lib/urls.lua. */
function explainRewrite(trace: Trace): void {
  const { request, flags } = trace;
  const wanted = trace.policy.rewrite;
  if (!wanted || (!flags.has("route_fixed_path") && !flags.has("route_rewrite"))) return;
  const sentQuery = request.uri.slice(request.sentPath.length);
  const parts = [trace.expand(wanted.query ?? [], "%#&+;?"), wanted.dropsQuery ? "" : request.query];
  const query = escapeBytes(parts.filter(Boolean).join("&"), "#");
  const path = escapeBytes(trace.expand(wanted.target, "%?#"), "?#").replace(/^\/?/, "/");
  if (wanted.redirect && flags.has("route_rewrite")) {
    trace.redirect(wanted.redirect, trace.location(wanted.target) + (query && `?${query}`), trace.sources("rewrite"));
  } else if (!wanted.target.some((part) => String(part).includes("..")) && climbs(unescapeBytes(path))) {
    trace.answer(400, "the rewritten path would hold ..", "rewrite");
  }
  // HAProxy adds a question mark for a query, and never takes one away.
  trace.uri = path + (wanted.query || wanted.dropsQuery ? (query ? `?${query}` : sentQuery && "?") : sentQuery);
  trace.note(trace.rewrites, "path", `${request.uri} becomes ${trace.uri}`, "rewrite");
}

export const rewrite: TrafficFeature = {
  maps: { [REWRITE_MAP]: "values" },
  rules: () => ({
    rewrite: [
      when("route_fixed_path").request`set-path %[${backendValue(REWRITE_MAP)},url_dec(1)]`,
      script("rewrite_path", when("route_rewrite")),
    ],
  }),
  route(route) {
    const { path, match } = route.rule;
    const pattern = match === "regex" ? `^${patternOf(route.rule)}` : undefined;
    // `$1` means the path's group in a redirect, a header or a snippet too.
    if (pattern && path.includes("(")) route.luaValue(`${route.key}|pattern`, pattern);
    const wanted = route.policy.rewrite;
    if (!wanted) return;
    const literal = wanted.query || wanted.dropsQuery ? undefined : literalOf(wanted.target);
    if (literal === path) return;
    // A snippet may rewrite first, or call the rewrite off.
    const isFixed = literal && /^\/[!-~]*$/.test(literal) && programsOf(route).length === 0;
    if (isFixed && route.backendValue(REWRITE_MAP, queryEscape(literal))) {
      route.flag("route_fixed_path");
      return;
    }
    route.flag("route_rewrite");
    route.data("rewrite", {
      ...wanted,
      pattern,
      target: route.bind(wanted.target),
      query: wanted.query && route.bind(wanted.query),
    });
  },
  explain: { rewrite: explainRewrite },
};
