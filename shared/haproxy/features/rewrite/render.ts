import { cfg, queryEscape } from "../../../base/printer.ts";
import { WHOLE_PATH } from "../../../routing/directives.ts";
import type { Policy } from "../../../routing/policy.ts";
import { literalOf } from "../../../routing/text.ts";
import { climbs, escapeBytes, unescapeBytes } from "../../explain/request.ts";
import type { Trace } from "../../explain/trace.ts";
import { backendValue, script, type TrafficFeature } from "../../feature.ts";
import { always, type Condition, type ProxyRule, type ProxyRules, when } from "../../proxy-rules.ts";
import { runsPrograms } from "../programs/blocks.ts";
import { patternOf } from "../routing/path-patterns.ts";
import { NEVER_RAW, replacedPath, replacementOf } from "./path-replacement.ts";
import { IS_REWRITTEN, simpleRewriteOf, simpleRewriteRules } from "./simple-rewrites.ts";
import { explainSubstitution } from "./substitutions.ts";

const REWRITE_MAP = "path-rewrite.map";

/** After a rewrite nginx sends no question mark without a query. */
function dropQuestionMark(condition: Condition): ProxyRule[] {
  return condition.and`{ query -m len 0 }`.request`set-pathq %[path]`;
}

const isEmptied = cfg`{ var(txn.query_is_emptied) -m bool }`;

const replaces = when("route_replaces_path");
const IS_REPLACED = cfg`{ var(req.cut) -m found }`;

/** For a path that the client has sent in its normal form. */
function replacePath(isDue: Condition): ProxyRule[] {
  return [
    ...isDue.and`{ path,strcmp(txn.path) eq 0 }`.request`set-var(req.cut) var(txn.match),field(4,|)`,
    ...replaces.and`${IS_REPLACED}`.request`set-path %[var(txn.match),field(5,|)]%[path,bytes(req.cut)]`,
  ];
}

function explainReplacement(trace: Trace): void {
  const { request, rule } = trace;
  const { replaces: part, target = [] } = trace.policy.rewrite ?? {};
  if (!part) return;
  trace.uri = replacedPath(request, replacementOf(rule, part, target)) + request.uri.slice(request.sentPath.length);
  trace.note(trace.rewrites, "path", `${request.uri} becomes ${trace.uri}`, "rewrite");
}

/** As `rewrite` in features/lib/urls.lua. */
function explainRewrite(trace: Trace): void {
  const { request, flags } = trace;
  const wanted = trace.policy.rewrite;
  if (!wanted || (!flags.has("route_fixed_path") && !flags.has("route_rewrite"))) return;
  if (wanted.substitutions && flags.has("route_rewrite")) {
    for (const substitution of wanted.substitutions) explainSubstitution(trace, substitution, "rewrite");
    return;
  }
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

/** The path that every request gets, if there is one. */
function fixedTarget({ target, query, dropsQuery, substitutions }: NonNullable<Policy["rewrite"]>): string | undefined {
  const isForSome = substitutions && (substitutions.length > 1 || substitutions[0]?.pattern !== WHOLE_PATH);
  return query || dropsQuery || isForSome ? undefined : literalOf(target);
}

const [isFixed, rewrites] = [when("route_fixed_path"), when("route_rewrite")];

function fixPath(isDue: Condition): ProxyRules {
  return [
    isDue.request`
      set-path %[${backendValue(REWRITE_MAP)},url_dec(1)]
      set-var(txn.rewritten_path) path,url_dec`,
    dropQuestionMark(isDue),
  ];
}

function rewriteSimply(isDue: Condition): ProxyRules {
  return [simpleRewriteRules(isDue), dropQuestionMark(rewrites.and`${IS_REWRITTEN}`)];
}

export const rewrite: TrafficFeature = {
  shortcuts: [
    { flag: "route_replaces_path", rules: replacePath, isSettled: IS_REPLACED, isTriedFirst: true },
    { flag: "route_fixed_path", rules: fixPath },
    { flag: "route_rewrite", rules: rewriteSimply, isSettled: IS_REWRITTEN },
  ],
  maps: { [REWRITE_MAP]: "values" },
  rules: ({ settings: { gateways } }) => ({
    // A snippet's rewrite may have led to a route without flags.
    emptiedQuery: dropQuestionMark(always.and`${isEmptied}`),
    rewrite: [
      gateways.enabled && [replacePath(replaces), script("replace_path", replaces.and`!${IS_REPLACED}`)],
      fixPath(isFixed),
      rewriteSimply(rewrites),
      script("rewrite_path", rewrites.and`!${IS_REWRITTEN}`),
      dropQuestionMark(rewrites.and`${isEmptied}`),
    ],
  }),
  route(route) {
    const { path, match } = route.rule;
    const pattern = match === "regex" ? `^${patternOf(route.rule)}` : undefined;
    // `$1` means the path's group in a redirect, a header or a snippet too.
    if (pattern && path.includes("(")) route.luaValue(`${route.key}|pattern`, pattern);
    const wanted = route.policy.rewrite;
    if (!wanted) return;
    if (wanted.replaces) {
      // A redirect answers first, and carries a path of its own.
      if (route.carried.length > 0) return;
      route.flag("route_replaces_path");
      route.carried = replacementOf(route.rule, wanted.replaces, wanted.target);
      return;
    }
    const literal = fixedTarget(wanted);
    if (literal === path && !wanted.substitutions) return;
    // A snippet may rewrite first, or call the rewrite off.
    const isAlone = !runsPrograms(route);
    const isPlain = isAlone && literal && /^\/[!-~]*$/.test(literal);
    if (isPlain && route.backendValue(REWRITE_MAP, queryEscape(escapeBytes(literal, NEVER_RAW)))) {
      route.flag("route_fixed_path");
      return;
    }
    route.flag("route_rewrite");
    const target = route.bind(wanted.target);
    const { query, dropsQuery, redirect, substitutions } = wanted;
    if (isAlone && !(query || dropsQuery || redirect || substitutions) && route.carried.length === 0)
      route.carried = simpleRewriteOf(route.rule, target) ?? [];
    route.data("rewrite", {
      ...wanted,
      pattern,
      isWrittenEscaped: true,
      target,
      query: query && route.bind(query),
    });
  },
  explain: {
    rewrite: (trace) => (trace.flags.has("route_replaces_path") ? explainReplacement : explainRewrite)(trace),
  },
};
