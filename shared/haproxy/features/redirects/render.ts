import { ACME_CHALLENGES, normalisePath } from "../../../base/paths.ts";
import { ANY_HOST } from "../../../routing/model.ts";
import type { HostPolicy, Redirect } from "../../../routing/policy.ts";
import type { Provenance, Trace } from "../../explain/trace.ts";
import { script, type TrafficFeature } from "../../feature.ts";
import { when } from "../../proxy-rules.ts";
import { mapFile } from "../../runtime.ts";
import { carriedFor, explainChangedUrl } from "./changed-url.ts";

/** The single paths that redirect, so that no other request of their routes runs a script. */
const PATH_MAP = "redirected-paths.map";

type WwwRedirect = NonNullable<HostPolicy["wwwRedirect"]> & { otherName: string };

/** As `redirect` in features/lib/urls.lua. */
export function explainRedirect(trace: Trace, { status, location: text }: Redirect, sources: Provenance[]): void {
  const { isAbsolute, namesPort } = trace.policy.redirectStyle ?? {};
  const [location, { scheme }, { host, authority }] = [trace.location(text), trace, trace.request];
  const [port, usual] = scheme === "https" ? [trace.runtime.httpsPort, 443] : [trace.runtime.httpPort, 80];
  const origin = `${scheme}://${namesPort ? host + (port === usual ? "" : `:${port}`) : authority}`;
  trace.redirect(status, location.startsWith("/") && isAbsolute ? origin + location : location, sources);
}

export const redirects: TrafficFeature = {
  rules: () => ({
    pathRedirects: script(
      "redirect_early",
      when("route_early_redirect").and`{ var(txn.route),concat(|,txn.path),map(${mapFile(PATH_MAP)}) -m found }`,
    ),
    redirects: script("redirect", when("route_redirect")),
  }),
  maps: { [PATH_MAP]: "values" },
  route(route) {
    const { host } = route.host;
    const { path, match } = route.rule;
    const style = route.policy.redirectStyle;
    // A host that only redirects still needs its certificate, for which an ACME client has an Ingress of its own.
    const isForAcme = `${path}/`.startsWith(`${ACME_CHALLENGES}/`);
    const otherName = isForAcme ? undefined : host.redirectsTo;
    const redirectPath = (from: string, { status, location }: Redirect): void => {
      if (otherName) return;
      route.flag("route_early_redirect");
      route.entry(PATH_MAP, `${route.key}|${normalisePath(from)}`, 1);
      route.data(`redirect:${normalisePath(from)}`, { status, location: route.bind(location), style });
    };
    if (host.policy.rootRedirect && (path === "/" || match === "regex"))
      redirectPath("/", { status: 302, location: host.policy.rootRedirect });
    if (route.policy.redirectsBarePath)
      redirectPath(path.slice(0, -1), {
        status: 301,
        location: [normalisePath(path), { value: "queryMark" }, { value: "query" }],
      });

    const redirect = route.policy.redirect ?? (host.name === ANY_HOST || isForAcme ? undefined : host.policy.redirect);
    if (otherName) route.data("redirect", { ...host.policy.wwwRedirect, otherName });
    else if (redirect?.changes) route.carried = carriedFor(route, redirect);
    else if (redirect)
      route.data("redirect", { status: redirect.status, location: route.bind(redirect.location), style });
    if (otherName || redirect) route.flag("route_redirect");
  },
  explain: {
    pathRedirects(trace) {
      const { path } = trace.request;
      const redirect = trace.scripted.get(`redirect:${path}`) as Redirect | undefined;
      const slash: Provenance = { type: "profile", from: "the host's profile", key: "slashRedirect" };
      if (redirect) explainRedirect(trace, redirect, path === "/" ? trace.sources("host.rootRedirect") : [slash]);
    },
    redirects(trace) {
      const redirect = trace.scripted.get("redirect") as Redirect | WwwRedirect | undefined;
      if (!redirect) return trace.policy.redirect?.changes && explainChangedUrl(trace, trace.policy.redirect);
      if ("location" in redirect)
        return explainRedirect(trace, redirect, trace.sources(trace.policy.redirect ? "redirect" : "host.redirect"));
      const [{ scheme }, { authority, uri }] = [trace, trace.request];
      const usualPort = redirect.namesPort ? `:${scheme === "https" ? 443 : 80}` : "";
      const rest =
        (/:\d+$/.exec(authority)?.[0] ?? usualPort) + (redirect.keepTrailingSlash ? uri : uri.replace(/\/$/, ""));
      trace.redirect(redirect.status, `${scheme}://${redirect.otherName}${rest}`, trace.sources("host.wwwRedirect"));
    },
  },
};
