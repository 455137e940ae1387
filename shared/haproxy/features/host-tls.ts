import { ANY_HOST } from "../../routing/model.ts";
import type { TrafficFeature } from "../feature.ts";
import { plainReply } from "../page-text.ts";
import { when } from "../proxy-rules.ts";

export const hostTls: TrafficFeature = {
  // The handshake goes by the SNI, which need not be the request's host.
  rules: () => ({
    tlsVersion: when("route_tls_1_3").and`{ ssl_fc } !{ ssl_fc_protocol -m str TLSv1.3 }`.request`
      set-var(txn.denied_by) str(tls_version)
      return ${plainReply(421, "421 Misdirected Request")}`,
  }),
  route(route) {
    const { name, policy } = route.host.host;
    if (policy.tlsVersions?.min === "TLSv1.3" && name !== ANY_HOST) route.flag("route_tls_1_3");
  },
  host({ host: { policy, tls }, certificate, tlsOptions }) {
    if (policy.ciphers) tlsOptions.push("ciphers", policy.ciphers);
    if (policy.tlsVersions)
      tlsOptions.push("ssl-min-ver", policy.tlsVersions.min, "ssl-max-ver", policy.tlsVersions.max);
    // An option, even the default, gives the host a line of its own with the default certificate.
    const isUnlisted = !certificate && tlsOptions.length === 0;
    const isNeeded = tls?.needsServerName || tls?.wildcard === "barred";
    if (isUnlisted && isNeeded) tlsOptions.push("verify", "none");
  },
  explain: {
    tlsVersion: (trace) =>
      trace.guard("tls-version", trace.flags.has("route_tls_1_3") && "TLS 1.3 only", "host.tlsVersions"),
  },
};
