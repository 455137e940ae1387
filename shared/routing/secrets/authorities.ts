import { type Secret, secretText } from "../../base/objects.ts";
import { type Parsed, parseCertificates } from "./certificates.ts";

/** As PEM, with nothing else that the Secret held. */
export interface Authority {
  certificates: string;
  revocations?: string;
}

type Field = "ca.crt" | "tls.crt";

function readAuthority(secret: Secret, field: Field): Parsed<Authority> {
  const [bundle, lists] = [secretText(secret, field) ?? secretText(secret, "ca.crt"), secretText(secret, "ca.crl")];
  if (!bundle) return { fault: `lacks ${field}` };
  const certificates = parseCertificates(bundle);
  if ("fault" in certificates) return certificates;
  if (!lists) return { certificates: certificates.join("") };
  const blocks = lists.match(/-----BEGIN X509 CRL-----[A-Za-z0-9+/=\s]+-----END X509 CRL-----/g);
  if (!blocks) return { fault: "has a ca.crl that is not PEM" };
  return { certificates: certificates.join(""), revocations: `${blocks.join("\n").replace(/\s*\n\s*/g, "\n")}\n` };
}

const parsedSecrets = new WeakMap<Secret, Partial<Record<Field, Parsed<Authority>>>>();

export function authorityOf(secret: Secret | undefined, field: Field = "ca.crt"): Parsed<Authority> {
  if (!secret) return { fault: "does not exist" };
  const parsed = parsedSecrets.get(secret)?.[field] ?? readAuthority(secret, field);
  parsedSecrets.set(secret, { ...parsedSecrets.get(secret), [field]: parsed });
  return parsed;
}
