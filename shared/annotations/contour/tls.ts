import { DNS_LABEL } from "../../base/objects.ts";
import { InvalidValue, matching, type Parser } from "../../base/parser.ts";
import type { TlsVersion } from "../../routing/policy.ts";
import { defineFeature, key } from "../declare.ts";
import { contour } from "./dialect.ts";

const version: Parser<TlsVersion> = {
  accepts: "1.2 or 1.3",
  parse(text, notes) {
    const minor = /^(?:tls ?)?v?1\.([0-3])$/i.exec(text)?.[1];
    if (minor !== "2" && minor !== "3") throw new InvalidValue(minor ? "older than TLS 1.2" : "not a TLS version");
    if (text !== `1.${minor}`) notes.lenient(`1.${minor}`);
    return `TLSv1.${minor}`;
  },
};

export const tls = defineFeature({
  title: "TLS",
  keys: {
    min: key("tls-minimum-protocol-version", version, "The oldest TLS version that the hosts accept; 1.2 by default."),
    max: key("tls-maximum-protocol-version", version, "The newest TLS version that the hosts accept; 1.3 by default."),
    namespace: key(
      "tls-cert-namespace",
      matching(DNS_LABEL, "a namespace"),
      "Where the Secrets of `spec.tls` are. Each needs a TLSCertificateDelegation there, or the admin's grant.",
    ),
  },
  sets: { min: "host.tlsVersions", max: "host.tlsVersions", namespace: "certificateNamespace" },
  translate({ min, max, namespace }, context) {
    if (!min && !max && !namespace) return {};
    const { tls: entries = [], rules = [] } = context.object.spec ?? {};
    if (!entries.some(({ secretName }) => secretName)) context.needs(["namespace"], "a secretName in spec.tls");
    const hasName = rules.some(({ host }) => host) || entries.some(({ hosts = [] }) => hosts.length > 0);
    if (!hasName) context.needs(["min", "max"], "a host name");
    const span = { min: min ?? "TLSv1.2", max: max ?? "TLSv1.3" };
    if (span.min > span.max) {
      context.reject("min", `is above ${contour.prefix}tls-maximum-protocol-version`, "Change one of them.");
      span.max = span.min;
    }
    return {
      ...(hasName && (min || max) && { host: { tlsVersions: span } }),
      certificateNamespace: namespace,
    };
  },
});
