import { ACME_CHALLENGES, normalisePath } from "../../../base/paths.ts";
import { cfg } from "../../../base/printer.ts";
import type { Redirect } from "../../../routing/policy/routing.ts";
import { wwwCounterpart } from "../../../sources/ingress/claims.ts";
import { ANY_HOST } from "../../../sources/ingress/view.ts";
import type { RouteBuilder } from "../../builders/route.ts";
import { script, type TrafficFeature } from "../../feature.ts";
import { mapFile } from "../../runtime.ts";

/** The single paths that redirect, so that no other request of their routes runs a script. */
const PATH_MAP = "redirected-paths.map";

/** The name that this host's requests are sent to, if any. */
function wwwTarget({ host: { host }, cluster }: RouteBuilder): string | undefined {
  const { wwwRedirect } = host.policy;
  if (wwwRedirect?.towards === "rule-host") return host.role === "www" ? host.ruleHost : undefined;
  if (!wwwRedirect || host.role !== "rule" || host.name.startsWith(ANY_HOST)) return undefined;
  const counterpart = cluster.hosts.get(wwwCounterpart(host.name));
  // Two names that each ask for the other would loop, so then only the bare one redirects.
  const asksBack = counterpart?.role === "rule" && counterpart.policy.wwwRedirect !== undefined;
  return asksBack && host.name.startsWith("www.") ? undefined : counterpart?.name;
}

/** With only `/docs/` defined, nginx sends `/docs` there. */
function slashRedirect({ route, host: { host } }: RouteBuilder): string | undefined {
  const bare = route.path.slice(0, -1);
  const isLone =
    route.match === "prefix" &&
    route.path.endsWith("/") &&
    bare !== "" &&
    !host.routes.some(({ path }) => path === bare);
  return host.profile.slashRedirect && isLone ? bare : undefined;
}

export const redirects: TrafficFeature = {
  flags: ["route_early_redirect", "route_redirect"],
  snippets: () => ({
    "frontend-filters-220-app-root": script(
      "redirect_early",
      cfg`route_early_redirect { var(txn.route),concat(|,txn.path),map(${mapFile(PATH_MAP)}) -m found }`,
    ),
    "frontend-filters-275-redirects": script("redirect", cfg`route_redirect`),
  }),
  maps: { [PATH_MAP]: "values" },
  route(route) {
    const { host } = route.host;
    const { path, match } = route.route;
    const style = route.policy.redirectStyle;
    // A host that only redirects still needs its certificate, for which an ACME client has an Ingress of its own.
    const isForAcme = `${path}/`.startsWith(`${ACME_CHALLENGES}/`);
    const otherName = isForAcme ? undefined : wwwTarget(route);
    const redirectPath = (from: string, { status, location }: Redirect): void => {
      if (otherName) return;
      route.flag("route_early_redirect");
      route.entry(PATH_MAP, `${route.key}|${normalisePath(from)}`, 1);
      route.data(`redirect:${normalisePath(from)}`, { status, location: route.bind(location), style });
    };
    if (host.policy.rootRedirect && (path === "/" || match === "regex"))
      redirectPath("/", { status: 302, location: host.policy.rootRedirect });
    const bare = slashRedirect(route);
    if (bare)
      redirectPath(bare, { status: 301, location: [normalisePath(path), { value: "queryMark" }, { value: "query" }] });

    const ofPath = route.route.target && route.policy.redirect;
    const redirect = ofPath ?? (host.name === ANY_HOST || isForAcme ? undefined : host.policy.redirect);
    if (otherName) route.data("redirect", { ...host.policy.wwwRedirect, otherName });
    else if (redirect)
      route.data("redirect", { status: redirect.status, location: route.bind(redirect.location), style });
    if (otherName || redirect) route.flag("route_redirect");
  },
};
