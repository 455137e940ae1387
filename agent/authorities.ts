import { readFileSync } from "node:fs";
import { rootCertificates } from "node:tls";
import { attempt } from "../shared/base/attempt.ts";

/** Where Debian and Alpine, Red Hat, SUSE and the BSDs keep them. */
const BUNDLES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/ssl/cert.pem",
];

const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

/** The system's bundle as PEM, or the one that `SSL_CERT_FILE` names. Where there is none, Node's own. */
export function systemAuthorities(): string {
  const { SSL_CERT_FILE } = process.env;
  for (const path of SSL_CERT_FILE ? [SSL_CERT_FILE] : BUNDLES) {
    const certificates = attempt(() => readFileSync(path, "utf8"))?.match(CERTIFICATE);
    if (certificates) return `${certificates.join("\n")}\n`;
  }
  return `${rootCertificates.join("\n")}\n`;
}
