import { wildcardOver } from "../../base/addresses.ts";
import { type Code, cfg } from "../../base/printer.ts";
import type { Policy } from "../../routing/policy.ts";
import { inheritsTls } from "../../sources/ingress/names.ts";
import type { RouteBuilder } from "../builders/route.ts";
import { denialPage, routeValue, type TrafficFeature } from "../feature.ts";
import { isExemptFromAuthentication } from "./exemption.ts";

/** The value is the port suffix, the route's own status if it has one, and whether the final slash stays. */
const REDIRECT_MAP = "https-redirect.map";

/** A password or a session would otherwise cross the network in the clear, though the host could take it over TLS. */
export function redirectsForCredentials({ httpsRedirect, password, externalAuth, refusesPlainHttp }: Policy): boolean {
  return Boolean(httpsRedirect?.beforeCredentials && (password ?? externalAuth) && !refusesPlainHttp);
}

function redirects(route: RouteBuilder): boolean {
  const { policy, host } = route;
  const { always, withTls } = policy.httpsRedirect ?? {};
  if (always || (host.hasTls && withTls)) return true;
  if (!redirectsForCredentials(policy) || isExemptFromAuthentication(route)) return false;
  return host.hasTls || inheritsTls(host.host, route.cluster.hosts.get(wildcardOver(host.host.name)), route.settings);
}

export const httpsRedirect: TrafficFeature = {
  flags: ["route_https_redirect", "route_https_only"],
  moot: { flag: "route_https_redirect", when: cfg`{ var(txn.scheme) -m str https }` },
  maps: { [REDIRECT_MAP]: "values" },
  snippets({ settings, global }) {
    const isPlain = cfg`{ var(txn.scheme) -m str http }`;
    const style = routeValue(REDIRECT_MAP);
    const rules = (status: number, condition: Code): Code => {
      const redirect = cfg`redirect code ${status} location https://%[var(txn.host)]%[${style},field(1,|)]`;
      return cfg`
        http-request ${redirect}%[pathq] if route_https_redirect ${condition} { ${style} -m end keep }
        http-request ${redirect}%[pathq,regsub(/$,)] if route_https_redirect ${condition}`;
    };
    return {
      "frontend-filters-022-https-only": cfg`
        http-request set-var(txn.denied_by) str(plain_http) if route_https_only ${isPlain}
        ${denialPage(404, cfg`route_https_only ${isPlain}`)}
        http-request return status 404 content-type text/plain string "404 Not Found\n" if route_https_only ${isPlain}`,
      "frontend-filters-280-https-redirect": cfg`
        ${rules(301, cfg`${isPlain} { ${style},field(2,|) -m str 301 }`)}
        ${rules(global.httpsRedirectStatus ?? settings.nginx.httpRedirectCode, isPlain)}`,
    };
  },
  route(route) {
    const { httpsRedirect: redirect = {}, redirectStyle, refusesPlainHttp } = route.policy;
    if (!redirects(route)) {
      if (refusesPlainHttp) route.flag("route_https_only");
      return;
    }
    if (redirect.exemptPaths?.some((path) => route.route.path.startsWith(path))) return;
    route.flag("route_https_redirect");
    const port = redirectStyle?.namesPort ? `:${route.runtime.httpsPort}` : "";
    route.value(REDIRECT_MAP, [port, redirect.status, redirect.keepTrailingSlash ? "keep" : "strip"].join("|"));
  },
};
