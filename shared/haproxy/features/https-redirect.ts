import { cfg } from "../../base/printer.ts";
import { REDIRECT_STATUSES } from "../../routing/policy/routing.ts";
import type { Policy } from "../../routing/policy.ts";
import type { Builder } from "../builders/builder.ts";
import type { RouteBuilder } from "../builders/route.ts";
import { deny, routeValue, type TrafficFeature } from "../feature.ts";
import { plainReply } from "../page-text.ts";
import { type Condition, type ProxyRules, when } from "../proxy-rules.ts";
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
  if (!redirectsForCredentials(policy) || isExemptFromAuthentication(route.rule)) return false;
  return host.hasTls || host.host.tls?.wildcard === "lends";
}

function usualStatus({ cluster, settings }: Pick<Builder, "cluster" | "settings">): number {
  return cluster.global.httpsRedirectStatus ?? settings.nginx.httpRedirectCode;
}

function portSuffix({ policy, runtime }: RouteBuilder): string {
  const port = policy.httpsRedirect?.port ?? (policy.redirectStyle?.namesPort && runtime.httpsPort);
  return port ? `:${port}` : "";
}

export const httpsRedirect: TrafficFeature = {
  moot: { flag: "route_https_redirect", when: cfg`{ var(txn.scheme) -m str https }` },
  maps: { [REDIRECT_MAP]: "values" },
  rules(context) {
    const isPlain = cfg`{ var(txn.scheme) -m str http }`;
    const [style, isDue] = [routeValue(REDIRECT_MAP), when("route_https_redirect").and`${isPlain}`];
    // Behind a proxy that changes the Host, only X-Forwarded-Host has the name that the client knows.
    const isForwarded = context.global.clientAddress?.trustsForwardedHeaders === true;
    const host = isForwarded ? cfg`req.public_host` : cfg`txn.host`;
    const findHost = isDue.request`
      set-var(${host}) var(txn.host)
      set-var(${host}) var(txn.forwarded_host),host_only`;
    const rules = (status: number, condition: Condition): ProxyRules => {
      const redirect = cfg`redirect code ${status} location https://%[var(${host})]%[${style},field(1,|)]`;
      return [
        condition.and`{ ${style} -m end keep }`.request`${redirect}%[pathq]`,
        condition.request`${redirect}%[pathq,regsub(/$,)]`,
      ];
    };
    const notFound = cfg`return ${plainReply(404, "404 Not Found")}`;
    return {
      httpsOnly: deny(404, "plain_http", when("route_https_only").and`${isPlain}`, notFound),
      httpsRedirect: [
        isForwarded && findHost,
        REDIRECT_STATUSES.filter((status) => status !== usualStatus(context)).map((status) =>
          rules(status, isDue.and`{ ${style},field(2,|) -m str ${status} }`),
        ),
        rules(usualStatus(context), isDue),
      ],
    };
  },
  route(route) {
    const { httpsRedirect: redirect = {}, refusesPlainHttp } = route.policy;
    if (!redirects(route)) {
      if (refusesPlainHttp) route.flag("route_https_only");
      return;
    }
    if (redirect.exemptPaths?.some((path) => route.rule.path.startsWith(path))) return;
    route.flag("route_https_redirect");
    const style = [portSuffix(route), redirect.status, redirect.keepTrailingSlash ? "keep" : "strip"];
    route.value(REDIRECT_MAP, style.join("|"));
  },
  explain: {
    httpsOnly(trace) {
      if (trace.scheme === "http" && trace.flags.has("route_https_only"))
        trace.answer(404, "plain HTTP is not served", "refusesPlainHttp");
    },
    httpsRedirect(trace) {
      const { host, uri } = trace.request;
      if (trace.scheme === "https" || !trace.flags.has("route_https_redirect")) return;
      const { status = usualStatus(trace), keepTrailingSlash } = trace.policy.httpsRedirect ?? {};
      const location = `https://${host}${portSuffix(trace)}${keepTrailingSlash ? uri : uri.replace(/\/$/, "")}`;
      trace.redirect(status, location, trace.sources("httpsRedirect"));
    },
  },
};
