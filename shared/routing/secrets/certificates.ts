import { createPrivateKey, X509Certificate } from "node:crypto";
import { errorText } from "../../base/findings.ts";
import { type Secret, secretText } from "../../base/objects.ts";

export interface KeyPair {
  /** The chain and the key, written anew from what was parsed, so that nothing else in the Secret travels along. */
  pem: string;
  /** Lower case, wildcards included. */
  names: string[];
  /** What is wrong with the Secret now, if this pair is from before that. */
  outdatedBy?: string;
}

export type Parsed<T> = T | { fault: string };

export function parseCertificates(pem: string): Parsed<X509Certificate[]> {
  const blocks = pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  try {
    return blocks.length > 0 ? blocks.map((block) => new X509Certificate(block)) : { fault: "holds no certificate" };
  } catch (error) {
    return { fault: `holds a certificate that cannot be read (${errorText(error)})` };
  }
}

function namesOf(certificate: X509Certificate): string[] {
  const alternatives = [...(certificate.subjectAltName ?? "").matchAll(/(?:^|, )DNS:([^,]+)/g)];
  const names = alternatives.length > 0 ? alternatives : [...(certificate.subject ?? "").matchAll(/^CN=(.+)$/gm)];
  return names.map(([, name = ""]) => name.toLowerCase());
}

function readKeyPair(secret: Secret): Parsed<KeyPair> {
  const [chainText, keyText] = [secretText(secret, "tls.crt"), secretText(secret, "tls.key")];
  if (!chainText || !keyText) return { fault: "lacks tls.crt or tls.key" };
  const chain = parseCertificates(chainText);
  if ("fault" in chain) return chain;
  try {
    const key = createPrivateKey(keyText);
    const leaf = chain.find((certificate) => certificate.checkPrivateKey(key));
    if (!leaf) return { fault: "has a key that does not match its certificate" };
    const ordered = [leaf, ...chain.filter((certificate) => certificate !== leaf)];
    return { pem: ordered.join("") + key.export({ type: "pkcs8", format: "pem" }), names: namesOf(leaf) };
  } catch (error) {
    return { fault: `has a key that cannot be read (${errorText(error)})` };
  }
}

/** Many hosts share one Secret, and parsing a key takes a millisecond. */
const parsedSecrets = new WeakMap<Secret, Parsed<KeyPair>>();

export function keyPairOf(secret: Secret | undefined): Parsed<KeyPair> {
  if (!secret) return { fault: "does not exist" };
  const parsed = parsedSecrets.get(secret) ?? readKeyPair(secret);
  parsedSecrets.set(secret, parsed);
  return parsed;
}

/** A botched renewal must not take a working certificate away. A deleted Secret does. */
export function inheritKeyPair(previous: Secret | undefined, next: Secret | undefined): void {
  const known = previous && parsedSecrets.get(previous);
  if (!next || !known || "fault" in known) return;
  const pair = keyPairOf(next);
  if ("fault" in pair) parsedSecrets.set(next, { ...known, outdatedBy: pair.fault });
}

/** A Secret that gives this `pem` again. */
export function secretHolding(metadata: Secret["metadata"], pem: string): Secret {
  return { kind: "Secret", metadata, stringData: { "tls.crt": pem, "tls.key": pem } };
}

/** As `inheritKeyPair`, where all that is left of the previous version is its `pem`. */
export function restoreKeyPair(secret: Secret, pem: string): void {
  if (!("fault" in keyPairOf(secret))) return;
  const previous = secretHolding(secret.metadata, pem);
  keyPairOf(previous);
  inheritKeyPair(previous, secret);
}

/** Why the Secret's own content is not what is served. */
export function outdatedBy(secret: Secret): string | undefined {
  const known = parsedSecrets.get(secret);
  return known && "pem" in known ? known.outdatedBy : undefined;
}
