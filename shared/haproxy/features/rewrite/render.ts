import { cfg, queryEscape } from "../../../base/printer.ts";
import { literalOf } from "../../../routing/text.ts";
import { climbs, escapeBytes, unescapeBytes } from "../../explain/request.ts";
import type { Trace } from "../../explain/trace.ts";
import { backendValue, script, type TrafficFeature } from "../../feature.ts";
import { always, type Condition, type ProxyRule, when } from "../../proxy-rules.ts";
import { programsOf } from "../programs/blocks.ts";
import { patternOf } from "../routing/path-patterns.ts";

const REWRITE_MAP = "path-rewrite.map";

/** The printable characters that nginx never leaves in a rewritten path. */
const NEVER_RAW = '"#<>\\^`{|}';

/** After a rewrite nginx sends no question mark without a query. */
function dropQuestionMark(condition: Condition): ProxyRule[] {
  return condition.and`{ query -m len 0 }`.request`set-pathq %[path]`;
}

const isEmptied = cfg`{ var(txn.query_is_emptied) -m bool }`;

/** As `rewrite` in features/lib/urls.lua. */
function explainRewrite(trace: Trace): void {
  const { request, flags } = trace;
  const wanted = trace.policy.rewrite;
  if (!wanted || (!flags.has("route_fixed_path") && !flags.has("route_rewrite"))) return;
  const isQuoted = /[%+]/.test(request.sentPath);
  const added = wanted.query ? [trace.expand(wanted.query, isQuoted ? `${NEVER_RAW}%?&+;` : undefined)] : [];
  const query = escapeBytes([...added, ...(wanted.dropsQuery || !request.query ? [] : [request.query])].join("&"), "#");
  const pieces = wanted.target.map((part) =>
    escapeBytes(trace.expand([part]), typeof part === "string" ? NEVER_RAW : `${NEVER_RAW}%?`),
  );
  const path = pieces.join("").replace(/^\/?/, "/");
  if (wanted.redirect && flags.has("route_rewrite")) {
    const location = trace.location(wanted.target).replaceAll('"', isQuoted ? "%22" : '"');
    const suffix = query || wanted.query ? `?${query}` : "";
    trace.redirect(wanted.redirect, location + suffix, trace.sources("rewrite"));
  } else if (!wanted.target.some((part) => String(part).includes("..")) && climbs(unescapeBytes(path))) {
    trace.answer(400, "the rewritten path would hold ..", "rewrite");
  }
  trace.uri = path + (query && `?${query}`);
  trace.note(trace.rewrites, "path", `${request.uri} becomes ${trace.uri}`, "rewrite");
}

export const rewrite: TrafficFeature = {
  maps: { [REWRITE_MAP]: "values" },
  rules: () => ({
    // A snippet's rewrite may have led to a route without flags.
    emptiedQuery: dropQuestionMark(always.and`${isEmptied}`),
    rewrite: [
      when("route_fixed_path").request`set-path %[${backendValue(REWRITE_MAP)},url_dec(1)]`,
      dropQuestionMark(when("route_fixed_path")),
      script("rewrite_path", when("route_rewrite")),
      dropQuestionMark(when("route_rewrite").and`${isEmptied}`),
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
    if (isFixed && route.backendValue(REWRITE_MAP, queryEscape(escapeBytes(literal, NEVER_RAW)))) {
      route.flag("route_fixed_path");
      return;
    }
    route.flag("route_rewrite");
    route.data("rewrite", {
      ...wanted,
      pattern,
      isWrittenEscaped: true,
      target: route.bind(wanted.target),
      query: wanted.query && route.bind(wanted.query),
    });
  },
  explain: { rewrite: explainRewrite },
};
