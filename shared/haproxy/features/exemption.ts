import { normalisePath } from "../../base/paths.ts";
import { cfg } from "../../base/printer.ts";
import type { RouteBuilder } from "../builders/route.ts";
import { deny, type TrafficFeature } from "../feature.ts";

/** Whether all that a pattern matches begins with its literal start: nothing is an alternative to that start. */
function isConfined(pattern: string): boolean {
  let rest = pattern.replace(/\\./g, "x").replace(/\[[^\]]*\]/g, "x");
  while (/\([^()]*\)/.test(rest)) rest = rest.replace(/\([^()]*\)/g, "x");
  return !/[|()]/.test(rest);
}

/**
 * Whether the route skips password and external authentication; address lists still apply.
 * A rewritten route is never exempt, since its requests can end up anywhere in the application.
 */
export function isExemptFromAuthentication({
  route: { path, match },
  policy,
}: Pick<RouteBuilder, "route" | "policy">): boolean {
  if (match === "unmatched" || policy.rewrite || (match === "regex" && !isConfined(path))) return false;
  const own = match === "regex" ? path : normalisePath(path);
  return (policy.pathsWithoutAuthentication ?? []).some((exempt) => {
    const folder = exempt.replace(/\/$/, "");
    return own.startsWith(folder) && /^($|\/(?![*?{])|\(\/\|\$\))/.test(own.slice(folder.length));
  });
}

export const exemption: TrafficFeature = {
  flags: ["route_without_authentication"],
  snippets: () => ({
    // Nobody is asked who sent this request, so even a segment that only begins with `..` is refused.
    "frontend-filters-325-exempt-paths": deny(
      400,
      "path_traversal",
      cfg`route_without_authentication { path -i -m reg (/|%2f|%5c|\\\\)([.]|%2e){2} }`,
    ),
  }),
  route(route) {
    if (isExemptFromAuthentication(route)) route.flag("route_without_authentication");
  },
};
