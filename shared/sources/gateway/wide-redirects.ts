import { namesOver } from "../../routing/listener-names.ts";
import { type Rule, USUAL_PORTS } from "../../routing/model.ts";
import type { Context } from "./context.ts";
import type { Placement, RouteView } from "./route.ts";

/*
 * One route without hostnames is the usual way to send all of a Gateway's names to HTTPS. On the main address a request
 * goes to one host alone, so each name that is served only over HTTPS gets a copy of that rule.
 */

export interface WideRedirect {
  listener: Placement["listener"];
  rule: Rule;
}

/** By Gateway and wildcard. */
export function wideRedirectsOf({ placements }: RouteView): [string, WideRedirect][] {
  const wide = placements.filter(
    ({ joins, name, listener }) => joins && name.startsWith("*") && listener.mode === "http",
  );
  return wide.flatMap(({ gateway, name, listener, paths }) =>
    paths
      .flatMap(({ rules }) => rules)
      .filter(
        ({ path, match, conditions, policy }) =>
          path === "/" && match === "prefix" && !conditions && policy.redirect?.changes,
      )
      .map((rule): [string, WideRedirect] => [`${gateway} ${name}`, { listener, rule }]),
  );
}

/** Only the listener's owner and the route's own namespace may redirect its name. */
export function wideRedirectFor(context: Context, namespace: string, { gateway, name }: Placement): Rule | undefined {
  const names = namesOver(name);
  const hostname = names.find((one) => context.listeningTo(gateway, USUAL_PORTS.http, one).length > 0);
  const { rule } =
    names
      .slice(1)
      .flatMap((wildcard) => context.wideRedirects.get(`${gateway} ${wildcard}`) ?? [])
      .filter(({ listener }) => listener.hostname === hostname)
      .find(({ listener, rule }) => [namespace, listener.owner.namespace].includes(rule.owner.namespace)) ?? {};
  return rule && { ...rule, match: "unmatched", conditions: { scheme: "http" } };
}
