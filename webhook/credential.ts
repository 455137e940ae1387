import { createPrivateKey, X509Certificate } from "node:crypto";
import { attempt } from "../shared/base/attempt.ts";
import type { Identity } from "../shared/io/certificates.ts";
import { parseCertificates } from "../shared/routing/secrets/certificates.ts";

/** What the webhook serves, and the authorities that the API server needs for it. */
export interface Credential extends Identity {
  authorities: string[];
}

export type CredentialSink = (credential: Credential) => void;

export function certificatesIn(pem: string): string[] {
  const parsed = parseCertificates(pem);
  return "fault" in parsed ? [] : parsed.map(String);
}

/** The first certificate, if both parts can be read and belong together. */
export function leafOf({ certificate, key }: Identity): X509Certificate | undefined {
  const leaf = attempt(() => new X509Certificate(certificate));
  return attempt(() => leaf?.checkPrivateKey(createPrivateKey(key))) ? leaf : undefined;
}

export function expiryOf(identity: Identity): number {
  return Date.parse(leafOf(identity)?.validTo ?? "") || 0;
}
