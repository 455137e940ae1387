import { ANY_HOST } from "../../routing/model.ts";
import type { Policy } from "../../routing/policy.ts";
import type { Host } from "./hosts.ts";
import { pathsOn } from "./paths.ts";
import type { Route } from "./routes.ts";
import type { IngressView } from "./view.ts";

/* Which of an Ingress's redirects and rewrites reach the paths that no rule of its host matches. */

export function redirects({ policy }: IngressView): boolean {
  return Boolean(policy.redirect ?? policy.rewrite?.redirect);
}

/** A rule without paths can mean its redirect for nothing but the whole host. */
export function onlyRedirects(name: string, ingress: IngressView): boolean {
  return name !== ANY_HOST && redirects(ingress) && pathsOn(name, ingress).length === 0;
}

/** The fields to take out of the policy of a route for unmatched paths. */
export function sparedOnUnmatched({ ruleHost, profile }: Host, { ingress, target }: Route): Policy {
  const { redirect, rewrite, unmatchedPathsService } = ingress.policy;
  const isNginx = profile.unmatchedPaths === "oldest-ingress";
  const isWholeHost = onlyRedirects(ruleHost, ingress);
  const hasOwnBackend = target !== undefined && target !== unmatchedPathsService;
  // ingress-nginx spares only the default backend for unknown hosts.
  const isInherited = isNginx && ruleHost !== ANY_HOST && hasOwnBackend;
  const keepsRedirect = isWholeHost || isInherited || (!isNginx && target !== undefined);
  const keepsRewrite = (isWholeHost && rewrite?.redirect !== undefined) || isInherited;
  return {
    ...(redirect && !keepsRedirect && { redirect: undefined }),
    ...(rewrite && !keepsRewrite && { rewrite: undefined }),
  };
}
