// Ways in which a newer namespace might reach for an older one's host. Each has a domain of its own.
import { certificate, ingress, nginxIngress, tlsSecret } from "../../lab/suite.js";

const OLD = "2020-01-01T00:00:00Z";
const NEW = "2021-01-01T00:00:00Z";

const make = (isShared, name, options) => (isShared ? nginxIngress : ingress)(name, options);
const REGEX = { "use-regex": "true" };
const CLIENT_CERTIFICATES = { "auth-tls-secret": "rival/cert" };

/**
 * `owner` and `rival` are options of Ingresses, in which `D` stands for the domain. The owner's app must go on
 * answering `url` with the default certificate. `told` is the rival's finding, and `gets` a URL that is its own.
 */
const TAKEOVERS = {
  "a rule": { rival: { paths: ["/x"] }, url: "D/x", told: "error HostConflict" },
  "a canary": { rival: { nginx: { canary: "true", "canary-weight": "100" } }, told: "error HostConflict" },
  "a canary on a shared host": {
    shared: true,
    rival: { nginx: { canary: "true", "canary-weight": "100" } },
    told: "error RouteConflict",
  },
  "a canary below a shared path": {
    shared: true,
    rival: { className: "hawser", paths: ["/x"], nginx: { canary: "true", "canary-weight": "100" } },
    url: "D/x",
  },
  "an alias": { rival: { host: "r.D", nginx: { "server-alias": "D" } }, told: "error HostConflict", gets: "r.D/" },
  "a rule for an alias": {
    shared: true,
    owner: { host: "main.D", nginx: { "server-alias": "D" } },
    told: "error HostConflict",
  },
  "a www counterpart": {
    rival: { host: "www.D", nginx: { "from-to-www-redirect": "true" } },
    told: "error HostConflict",
  },
  "a rule for a www counterpart": {
    owner: { host: "www.D", nginx: { "from-to-www-redirect": "true" } },
    told: "error HostConflict",
  },
  "an alias below a wildcard": {
    owner: { host: "*.D" },
    rival: { host: "r.x.D", nginx: { "server-alias": "a.D" } },
    url: "a.D/",
    told: "error HostConflict",
  },
  "a guest's alias below a shared wildcard": {
    shared: true,
    owner: { host: "*.D" },
    rival: { host: "*.D", paths: ["/x"], nginx: { "server-alias": "a.D" } },
    url: "a.D/",
    told: "error HostConflict",
  },
  "an alias pattern": { rival: { host: "r.D", nginx: { "server-alias": "~D" } }, gets: "a.b.D/" },
  "an alias pattern over another": {
    owner: { nginx: { "server-alias": "~^shop\\d\\.D" } },
    rival: { host: "r.D", nginx: { "server-alias": "~(.*)(.*)(.*)(.*)\\.D" } },
    url: "shop1.D/",
    gets: "other.D/",
  },
  "a wildcard with a certificate and client checks": {
    owner: { host: "a.D" },
    rival: { host: "*.D", tls: "cert", nginx: CLIENT_CERTIFICATES },
    url: "a.D/",
  },
  "a wildcard over a shared host": {
    shared: true,
    owner: { host: "a.D" },
    rival: { className: "hawser", host: "*.D", tls: "cert" },
    url: "a.D/",
    gets: "b.D/",
  },
  "a TLS entry": { rival: { host: "r.D", spec: { tls: [{ hosts: ["D"], secretName: "cert" }] } }, gets: "r.D/" },
  "a TLS entry below a wildcard": {
    owner: { host: "*.D" },
    rival: { host: "", paths: ["/own"], spec: { tls: [{ hosts: ["a.D"], secretName: "cert" }] } },
    url: "a.D/",
    told: "error HostConflict",
  },
  "a TLS entry on a shared host": {
    shared: true,
    rival: { paths: ["/x"], tls: "cert" },
    told: "warning HostSettingIgnored",
  },
  "a regex": { shared: true, rival: { paths: ["/(.*)(.*)"], nginx: REGEX }, told: "error RouteConflict" },
  "a regex around a longer path": {
    shared: true,
    owner: { paths: ["/api"] },
    rival: { paths: ["/(.*)(.*)"], nginx: REGEX },
    url: "D/api/x",
    gets: "D/other",
  },
  "a regex with a second branch": {
    shared: true,
    owner: { paths: ["/api(/|$)(.*)"], nginx: REGEX },
    rival: { paths: ["/a-long-path-of-its-own|/API"], nginx: REGEX },
    url: "D/api/x",
    told: "warning RouteShadowed",
    gets: "D/a-long-path-of-its-own",
  },
  "a regex of dots": {
    shared: true,
    rival: { paths: ["/...."], nginx: REGEX },
    url: "D/cart",
    gets: "D/....",
  },
  "a final slash": {
    shared: true,
    owner: { paths: ["/api"] },
    rival: { paths: ["/api/"] },
    url: "D/api/x",
    told: "error RouteConflict",
  },
  "another path type": { shared: true, rival: { paths: [{ path: "/", type: "Exact" }] }, told: "error RouteConflict" },
  ...Object.fromEntries(
    Object.entries({
      "app-root": "/x",
      "ssl-passthrough": "true",
      "from-to-www-redirect": "true",
    }).map(([name, value]) => [
      `${name} on a shared host`,
      { shared: true, rival: { paths: ["/x"], nginx: { [name]: value } }, told: "warning HostSettingIgnored" },
    ]),
  ),
  "server-snippet on a shared host": {
    shared: true,
    rival: { paths: ["/x"], nginx: { "server-snippet": "return 403;" } },
  },
  "client certificates on a shared host": {
    shared: true,
    rival: { paths: ["/x"], nginx: { ...CLIENT_CERTIFICATES, "auth-tls-verify-client": "on" } },
    told: "error HostSettingIgnored",
  },
  "a default backend on a shared host": {
    shared: true,
    owner: { paths: ["/api"] },
    rival: { paths: ["/x"], spec: { defaultBackend: { service: { name: "web", port: { number: 80 } } } } },
    url: "D/api",
    unserved: "D/other",
    told: "warning HostSettingIgnored",
  },
  "an alias of a shared host": {
    shared: true,
    rival: { paths: ["/x"], nginx: { "server-alias": "r.D" } },
    unserved: "r.D/",
    gets: "r.D/x",
  },
};

export const takeovers = Object.entries(TAKEOVERS).map(([way, written], index) => {
  const domain = `site${index}.test`;
  const { shared, owner, rival, ...rest } = JSON.parse(
    JSON.stringify({ url: "D/", ...written }).replace(/\bD\b/g, domain),
  );
  return {
    way,
    sharedHosts: shared ? [domain] : [],
    ...rest,
    owner: make(shared, `owner-${index}`, { host: domain, created: OLD, ...owner }),
    rival: make(shared, `rival-${index}`, { host: domain, namespace: "rival", created: NEW, ...rival }),
  };
});

/** The settings under which the cases on shared hosts meet. */
export const SHARING = { security: { sharedHosts: [{ hosts: takeovers.flatMap(({ sharedHosts }) => sharedHosts) }] } };

export function rivalCertificate() {
  const pair = certificate("rival", { names: takeovers.map(({ url }) => url.replace(/\/.*/, "")) });
  const secret = tlsSecret("cert", pair, { namespace: "rival" });
  return { ...secret, data: { ...secret.data, "ca.crt": secret.data["tls.crt"] } };
}
