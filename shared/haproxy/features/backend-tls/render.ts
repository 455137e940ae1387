import { isHostname } from "../../../base/addresses.ts";
import { digest } from "../../../base/digest.ts";
import { keyOf, type NamespacedName, type ObjectRef, secretText } from "../../../base/objects.ts";
import type { BackendTls } from "../../../routing/policy.ts";
import { authorityOf } from "../../../routing/secrets/authorities.ts";
import { keyPairOf, type Parsed, parseCertificates } from "../../../routing/secrets/certificates.ts";
import { bindText, literalOf, routeValues } from "../../../routing/text.ts";
import type { BackendBuilder } from "../../builders/backend.ts";
import type { BackendRequest } from "../../builders/builder.ts";
import { variesByRoute } from "../../builders/route.ts";
import { script, type TrafficFeature } from "../../feature.ts";
import { when } from "../../proxy-rules.ts";
import { secretPath, secretRef } from "../certificates/render.ts";
import { speaksTls } from "../protocols.ts";
import { SYSTEM_AUTHORITIES } from "../remote/authorities.ts";
import { altNameDefaults, altNameSections, checkAltNames } from "./alt-names.ts";
import { withoutSni } from "./sni.ts";

/** The name, unless it depends on the route or the request. */
function fixedName({ policy, owner, target }: BackendRequest): string | undefined {
  const { name = [] } = policy.backendTls ?? {};
  return variesByRoute(name) ? undefined : literalOf(bindText(name, routeValues(owner, target)));
}

/** A chain alone proves nothing where one authority signs for many. */
function usualName({ cluster, serviceKey, request: { target } }: BackendBuilder): string {
  const alias = cluster.externalNames.get(serviceKey)?.replace(/\.$/, "");
  return alias && isHostname(alias) ? alias : `${target.name}.${target.namespace}.svc`;
}

function nameOptions(
  backend: BackendBuilder,
  { name, sendsName, verifies: checksChain, acceptsAnyName }: BackendTls,
): string[] {
  const verifies = checksChain && (!acceptsAnyName || name !== undefined);
  const { request, runtime } = backend;
  const fixed = verifies && !name && !sendsName ? usualName(backend) : fixedName(request);
  // HAProxy verifies the SNI where there is one, so this name counts only when a request has no name to send.
  const verified = verifies ? ["verifyhost", fixed || "unnamed.invalid"] : [];
  if (fixed === undefined) return [...verified, "sni", "var(txn.tls_name)"];
  if (sendsName) return [...verified, "sni", fixed ? `str(${fixed})` : "req.hdr(host),host_only"];
  return [...verified, ...withoutSni(runtime)];
}

/** A running server does not notice new content, so the path changes with it and the servers are replaced. */
function store(backend: BackendBuilder, source: ObjectRef, type: "ca" | "certificate", content: string): string {
  const path = secretPath(source, `${digest(content).slice(0, 12)}.${type === "ca" ? "ca" : "pem"}`);
  if (!backend.file({ path, type, content }, source)) backend.isClosed = true;
  return path;
}

function secretOptions(backend: BackendBuilder, source: NamespacedName, verifies = false): Parsed<string[]> {
  const secret = backend.cluster.objects.Secret.get(keyOf(source));
  if (!secret) return { fault: "does not exist" };
  const pair = secretText(secret, "tls.crt") && secretText(secret, "tls.key") ? keyPairOf(secret) : undefined;
  if (pair && "fault" in pair) return pair;
  const authorities = verifies ? parseCertificates(secretText(secret, "ca.crt") ?? "") : [];
  if ("fault" in authorities) return { fault: `${authorities.fault} under ca.crt` };
  return [
    ...(pair ? ["crt", store(backend, secretRef(source), "certificate", pair.pem)] : []),
    ...(verifies ? ["ca-file", store(backend, secretRef(source), "ca", authorities.join(""))] : []),
  ];
}

function authorityPath(backend: BackendBuilder, authorities: NonNullable<BackendTls["authorities"]>): string {
  return authorities === "system" ? SYSTEM_AUTHORITIES : store(backend, authorities.source, "ca", authorities.pem);
}

export const backendTls: TrafficFeature = {
  rules: () => ({ tlsName: script("name_backend", when("route_tls_name")) }),
  snippets: ({ settings, runtime }) => ({
    "frontends-810-alt-names": settings.gateways.enabled && altNameSections(runtime),
  }),
  global(builder) {
    if (builder.settings.gateways.enabled) builder.add(altNameDefaults());
  },
  route(route) {
    for (const backend of route.servingBackends.filter(({ policy }) => speaksTls(policy))) {
      const name = backend.policy.backendTls?.name;
      if (!name || fixedName(backend) !== undefined) continue;
      route.flag("route_tls_name");
      route.backendData(backend, "tls-name", route.bind(name));
    }
  },
  backend(backend) {
    if (!speaksTls(backend.policy)) return;
    const { backendTls: tls = {} } = backend.policy;
    const { secret, verifies, authoritySecret, altNames, obstacle, ciphers, versions } = tls;
    const details = (fault: string) => ({ cause: `${fault}, so requests for ${backend.serviceKey} get 503` });
    const close = (fault: string, remedy: string): void =>
      backend.close("InvalidCertificate", { ...details(fault), remedy });
    if (obstacle) {
      backend.isClosed = true;
      // The fault is another object's, and its status tells more.
      return backend.report("warning", "InvalidCertificate", details(obstacle));
    }
    const own = authoritySecret && authorityOf(backend.cluster.objects.Secret.get(keyOf(authoritySecret)), "tls.crt");
    if (authoritySecret && own && "fault" in own)
      return close(`Secret ${keyOf(authoritySecret)} ${own.fault}`, "Put the CA certificates under tls.crt, as PEM.");
    const authorities =
      authoritySecret && own && "certificates" in own
        ? { source: secretRef(authoritySecret), pem: own.certificates }
        : tls.authorities;
    if (verifies && !secret && !authorities) {
      const remedy = "Set proxy-ssl-secret to a Secret with ca.crt, in this namespace or under a reference grant.";
      if (!backend.isClosed) close("proxy-ssl-verify has no authority to verify against", remedy);
      return;
    }
    const files = secret ? secretOptions(backend, secret, verifies && !authorities) : [];
    if ("fault" in files) {
      const remedy = "Give it ca.crt to verify the backend, and tls.crt with tls.key for a client certificate.";
      return close(`Secret ${secret && keyOf(secret)} ${files.fault}`, remedy);
    }
    const terms = [
      ...files,
      ...(authorities ? ["ca-file", authorityPath(backend, authorities)] : []),
      ...(tls.alpn ? ["alpn", tls.alpn] : []),
      ...(ciphers ? ["ciphers", ciphers] : []),
      ...(versions ? ["ssl-min-ver", versions.min, "ssl-max-ver", versions.max] : []),
    ];
    if (altNames) return checkAltNames(backend, altNames, fixedName(backend.request) ?? "", terms);
    backend.serverOptions.push("ssl", "verify", verifies ? "required" : "none", ...terms, ...nameOptions(backend, tls));
  },
};
