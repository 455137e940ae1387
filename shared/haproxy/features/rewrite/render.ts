import { cfg, queryEscape } from "../../../base/printer.ts";
import { literalOf } from "../../../routing/text.ts";
import { backendValue, script, type TrafficFeature } from "../../feature.ts";
import { programsOf } from "../programs/render.ts";
import { patternOf } from "../routing/path-patterns.ts";

const REWRITE_MAP = "path-rewrite.map";

export const rewrite: TrafficFeature = {
  flags: ["route_fixed_path", "route_rewrite"],
  maps: { [REWRITE_MAP]: "values" },
  snippets: () => ({
    "frontend-filters-400-path-rewrite": cfg`
      http-request set-path %[${backendValue(REWRITE_MAP)},url_dec(1)] if route_fixed_path
      ${script("rewrite_path", cfg`route_rewrite`)}`,
  }),
  route(route) {
    const { path, match } = route.route;
    const pattern = match === "regex" ? `^${patternOf(route.route)}` : undefined;
    // `$1` means the path's group in a redirect, a header or a snippet too.
    if (pattern && path.includes("(")) route.luaValue(`${route.key}|pattern`, pattern);
    const wanted = route.policy.rewrite;
    if (!wanted || match === "unmatched") return;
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
};
