import { normalisePath } from "../../base/paths.ts";
import { branchesOf } from "../../base/pcre-tokens.ts";
import type { PathMatch, Rule } from "../../routing/model.ts";
import { deny, type TrafficFeature } from "../feature.ts";
import { when } from "../proxy-rules.ts";

/**
 * Whether the route skips password and external authentication; address lists still apply.
 * A rewritten route is never exempt, since its requests can end up anywhere in the application.
 */
export function isExemptFromAuthentication({ path, match, policy }: PathMatch & Pick<Rule, "policy">): boolean {
  // A second branch of a pattern need not begin as the first does.
  if (match === "unmatched" || policy.rewrite || (match === "regex" && branchesOf(path).length > 1)) return false;
  const own = match === "regex" ? path : normalisePath(path);
  return (policy.pathsWithoutAuthentication ?? []).some((exempt) => {
    const folder = exempt.replace(/\/$/, "");
    return own.startsWith(folder) && /^($|\/(?![*?{])|\(\/\|\$\))/.test(own.slice(folder.length));
  });
}

const mayClimb = when("route_without_authentication").and`{ path -i -m reg (/|%2f|%5c|\\\\)([.]|%2e){2} }`;

export const exemption: TrafficFeature = {
  // Nobody is asked who sent this request, so even a segment that only begins with `..` is refused.
  rules: () => ({ exemptPaths: deny(400, "path_traversal", mayClimb) }),
  route(route) {
    if (isExemptFromAuthentication(route.rule)) route.flag("route_without_authentication");
  },
  explain: {
    exemptPaths(trace) {
      if (!isExemptFromAuthentication(trace.rule) || !/(\/|%2f|%5c|\\)(\.|%2e){2}/i.test(trace.request.sentPath))
        return;
      trace.answer(400, "a path that needs no authentication may not hold ..");
    },
  },
};
