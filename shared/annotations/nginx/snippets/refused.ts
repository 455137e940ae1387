import { nearest } from "../../../base/nearest.ts";
import { InvalidValue } from "../../../base/parser.ts";

const INSTEAD: readonly (readonly [RegExp, string])[] = [
  [
    /^(access|rewrite|server_rewrite)_by_lua/,
    "Decide in a service behind auth-url, or with if and return. hawser passes on all of that service's cookies by itself.",
  ],
  [/^header_filter_by_lua/, "Use more_set_headers, proxy_cookie_flags or proxy_redirect."],
  [/^body_filter_by_lua|^subs_filter/, "Use sub_filter."],
  [
    /^set_(by_lua|\w+$)|^split_clients$/,
    "Use set and if, or a map in the ConfigMap's http-snippet. For a share of the requests, use canary-weight.",
  ],
  [/^log_by_lua/, "Ask the admin for a field in the accessLog settings."],
  [/_by_lua|^js_|^perl|^echo/, "Move the script into a Service, and give it a path of the Ingress."],
  [
    /^(fastcgi|uwsgi|scgi|memcached)_pass$|^fastcgi_/,
    "Give the path an Ingress with backend-protocol: FCGI and fastcgi-params-configmap.",
  ],
  [
    /^auth_(basic|digest)/,
    "Put the users in a Secret, and use auth-type and auth-secret on an Ingress for those paths.",
  ],
  [/^auth_|^secure_link/, "Check that in a service behind auth-url."],
  [/^limit_(req|conn)$/, "Use limit-rps, limit-rpm or limit-connections on an Ingress for those paths."],
  [/^(proxy|grpc)_ssl_/, "Put the files in a Secret, and use proxy-ssl-secret and proxy-ssl-verify."],
  [/^ssl_certificate/, "Put the certificate in a Secret, and name that in spec.tls."],
  [/^ssl_/, "Put the authority in a Secret, and use auth-tls-secret and auth-tls-verify-client."],
  [/^modsecurity/, "Use enable-modsecurity and modsecurity-snippet on an Ingress for those paths."],
  [/^mirror/, "Use mirror-target."],
  [/^include$/, "Put the file's directives in its place."],
  [/^(map|geo)$/, "Ask the admin to put it in the ConfigMap's http-snippet, or use set and if."],
  [/^stub_status$/, "Ask the admin for hawser's Prometheus metrics."],
  [/^proxy_(method|set_body|pass_request_\w+)$/, "Have the client or the application do that."],
];

/** The fault of a directive that hawser does not have, and the one that it was perhaps meant to be. */
export function refusalOf(name: string, known: Iterable<string>): { fault: InvalidValue; meant?: string } {
  const instead = INSTEAD.find(([pattern]) => pattern.test(name))?.[1];
  if (instead)
    return {
      fault: new InvalidValue(
        name.includes("_by_lua") ? "is Lua, which hawser does not run" : "cannot be translated",
        instead,
      ),
    };
  const meant = nearest(
    name,
    [...known].map((one) => one.replaceAll("_", "-")),
  )?.replaceAll("-", "_");
  const remedy = meant ? `Did you mean ${meant}?` : "Use the directives that docs/nginx-snippets.md lists.";
  return { fault: new InvalidValue("cannot be translated", remedy), meant };
}
