import { wildcardOver } from "../../base/addresses.ts";
import { cfg } from "../../base/printer.ts";
import { needsOwnTls } from "../../sources/ingress/names.ts";
import { ANY_HOST } from "../../sources/ingress/view.ts";
import type { TrafficFeature } from "../feature.ts";

const isTooOld = cfg`route_tls_1_3 { ssl_fc } !{ ssl_fc_protocol -m str TLSv1.3 }`;

export const hostTls: TrafficFeature = {
  flags: ["route_tls_1_3"],
  // The handshake goes by the SNI, which need not be the request's host.
  snippets: () => ({
    "frontend-filters-021-tls-version": cfg`
      http-request set-var(txn.denied_by) str(tls_version) if ${isTooOld}
      http-request return status 421 if ${isTooOld}`,
  }),
  route(route) {
    const { name, policy } = route.host.host;
    if (policy.tlsVersions?.min === "TLSv1.3" && name !== ANY_HOST) route.flag("route_tls_1_3");
  },
  host({ host, cluster, settings, certificate, tlsOptions }) {
    const { name, policy, owners } = host;
    if (policy.ciphers) tlsOptions.push("ciphers", policy.ciphers);
    if (policy.tlsVersions)
      tlsOptions.push("ssl-min-ver", policy.tlsVersions.min, "ssl-max-ver", policy.tlsVersions.max);
    // An option, even the default, gives the host a line of its own with the default certificate.
    const isUnlisted = !certificate && tlsOptions.length === 0;
    const isNeeded =
      owners.some((owner) => owner.policy.needsServerName) ||
      needsOwnTls(host, cluster.hosts.get(wildcardOver(name)), settings);
    if (isUnlisted && isNeeded) tlsOptions.push("verify", "none");
  },
};
