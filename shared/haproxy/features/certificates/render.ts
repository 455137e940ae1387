import { X509Certificate } from "node:crypto";
import { coversHost } from "../../../base/addresses.ts";
import { digest } from "../../../base/digest.ts";
import type { FindingCode } from "../../../base/finding-codes.ts";
import { type Finding, finding } from "../../../base/findings.ts";
import { keyOf, type NamespacedName, type ObjectRef, refOf, type Secret, splitKey } from "../../../base/objects.ts";
import { keyPairOf, outdatedBy } from "../../../routing/secrets/certificates.ts";
import type { Builder } from "../../builders/builder.ts";
import type { HostBuilder } from "../../builders/host.ts";
import type { TrafficFeature } from "../../feature.ts";
import { DEFAULT_CERTIFICATE } from "../../runtime.ts";
import { admitResponder, STAPLED_DEFAULT, staplingSnippets } from "./stapling.ts";

/** Neither name can hold an underscore or a slash, so Secrets never share a file or leave the folder. */
export function secretPath({ namespace, name }: NamespacedName, suffix = "pem"): string {
  return `certificates/${namespace}_${name.slice(0, 150)}${name.length > 150 ? `_${digest(name)}` : ""}_.${suffix}`;
}

export function secretRef({ namespace, name }: NamespacedName): ObjectRef {
  return { kind: "Secret", namespace, name };
}

const KEEPS_LAST = "so its last good certificate is served by the pods that have it";

/** On the Secret itself, since the default certificate, listeners and backends may use it without any `tls` entry. */
export function damageFindings(secret: Secret): Finding[] {
  const fault = outdatedBy(secret);
  if (!fault) return [];
  const details = { cause: `${fault}, ${KEEPS_LAST}`, remedy: "Put a matching certificate and key into it." };
  return [finding("warning", "InvalidCertificate", refOf(secret), details)];
}

function chooseCertificate(builder: HostBuilder): void {
  const { name: host, tls } = builder.host;
  builder.hasTls = tls?.isListed === true;
  for (const { secret, owner, isNamed, mustCoverHost } of tls?.certificates ?? []) {
    const warn = (code: FindingCode, cause: string): void =>
      builder.report("warning", code, { field: ["spec", "tls"], cause: `Secret ${keyOf(secret)} ${cause}` }, owner);
    const pair = keyPairOf(builder.cluster.objects.Secret.get(keyOf(secret)));
    if ("fault" in pair) {
      if (isNamed) warn("InvalidCertificate", `${pair.fault}, so ${host} gets the default certificate`);
      continue;
    }
    if (pair.outdatedBy) warn("InvalidCertificate", `${pair.outdatedBy}, ${KEEPS_LAST}`);
    if (!pair.names.some((name) => coversHost(name, host))) {
      if (isNamed) warn("CertificateMismatch", `holds no certificate for ${host}`);
      if (mustCoverHost) continue;
    }
    const isStapled = admitResponder(builder, pair, secret, owner);
    // HAProxy settles whether to staple when it loads a file, and takes no further such line once that was replaced.
    const path = secretPath(secret, isStapled ? `${digest(pair.pem).slice(0, 12)}.stapled.pem` : "pem");
    if (!builder.file({ path, type: "certificate", content: pair.pem }, secretRef(secret))) continue;
    builder.hasTls = true;
    builder.certificate = path;
    if (isStapled) builder.tlsOptions.push("ocsp-update", "on");
    return;
  }
}

function addDefaultCertificate(builder: Builder): void {
  const file = { path: DEFAULT_CERTIFICATE, type: "certificate" } as const;
  const key = builder.settings.tls.defaultSecret;
  const pair = key ? keyPairOf(builder.cluster.objects.Secret.get(key)) : undefined;
  if (pair && "fault" in pair) {
    const cause = `tls.defaultSecret: Secret ${key} ${pair.fault}, so a self-signed certificate is the default`;
    builder.report("warning", "InvalidCertificate", { cause });
  } else if (key && pair && builder.file({ ...file, content: pair.pem }, secretRef(splitKey(key)))) {
    if (admitResponder(builder, pair, splitKey(key)))
      builder.snippet("global-top-050-stapled-default", STAPLED_DEFAULT);
    return;
  }
  builder.add({ kind: "file", ...file, content: builder.runtime.fallbackCertificate });
}

/** The PEM that the host's line in the certificate list names, unless HAProxy has refused the default. */
function servedCertificate({ fragment, certificate, settings, cluster, runtime }: HostBuilder): string {
  const own = fragment.items.find((item) => item.kind === "file" && item.path === certificate);
  if (own?.kind === "file") return own.content;
  const pair = keyPairOf(cluster.objects.Secret.get(settings.tls.defaultSecret ?? ""));
  return "fault" in pair ? runtime.fallbackCertificate : pair.pem;
}

/** Such as `rsa` or `ec`. */
export function servedKeyType(host: HostBuilder): string {
  return new X509Certificate(servedCertificate(host)).publicKey.asymmetricKeyType ?? "";
}

export const certificates: TrafficFeature = {
  snippets: staplingSnippets,
  global: addDefaultCertificate,
  host: chooseCertificate,
};
