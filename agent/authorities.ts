import { readFileSync } from "node:fs";
import { rootCertificates } from "node:tls";

/** Where Debian and Alpine, Red Hat, SUSE and the BSDs keep them. */
const BUNDLES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/ssl/cert.pem",
];

function certificatesIn(path: string): string[] {
  try {
    return readFileSync(path, "utf8").match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  } catch {
    return [];
  }
}

/** The system's bundle as PEM, or the one that `SSL_CERT_FILE` names. Where there is none, Node's own. */
export function systemAuthorities(): string {
  const { SSL_CERT_FILE } = process.env;
  for (const path of SSL_CERT_FILE ? [SSL_CERT_FILE] : BUNDLES) {
    const certificates = certificatesIn(path);
    if (certificates.length > 0) return `${certificates.join("\n")}\n`;
  }
  return `${rootCertificates.join("\n")}\n`;
}
