import { generateKeyPair, randomBytes, sign } from "node:crypto";
import { isIP } from "node:net";
import { promisify } from "node:util";
import forge from "node-forge";

export interface Identity {
  certificate: string;
  key: string;
}

export interface CertificateRequest {
  commonName: string;
  /** DNS names and IP addresses. */
  names?: readonly string[];
  validForMs: number;
  isAuthority?: boolean;
  /** Left out, the certificate signs itself. */
  issuer?: Identity;
}

const CLOCK_SKEW_MS = 5 * 60_000;

export async function issueCertificate(request: CertificateRequest): Promise<Identity> {
  const { commonName, names = [], validForMs, isAuthority = false, issuer } = request;
  // Node makes the key off the main thread; forge would block it for up to a second.
  const { publicKey, privateKey: key } = await promisify(generateKeyPair)("rsa", {
    modulusLength: 2048,
    publicKeyEncoding: { type: "spki", format: "pem" },
    privateKeyEncoding: { type: "pkcs8", format: "pem" },
  });
  const { asn1, pki, md } = forge;
  const certificate = pki.createCertificate();
  const subject = [{ name: "commonName", value: commonName }];
  certificate.publicKey = pki.publicKeyFromPem(publicKey);
  // The first byte keeps the serial number positive.
  certificate.serialNumber = `01${randomBytes(15).toString("hex")}`;
  certificate.validity.notBefore = new Date(Date.now() - CLOCK_SKEW_MS);
  certificate.validity.notAfter = new Date(Date.now() + validForMs);
  certificate.setSubject(subject);
  certificate.setIssuer(issuer ? pki.certificateFromPem(issuer.certificate).subject.attributes : subject);
  const altNames = names.map((name) => (isIP(name) ? { type: 7, ip: name } : { type: 2, value: name }));
  certificate.setExtensions([
    { name: "basicConstraints", critical: true, cA: isAuthority },
    {
      name: "keyUsage",
      critical: true,
      digitalSignature: true,
      keyEncipherment: !isAuthority,
      keyCertSign: isAuthority,
    },
    ...(altNames.length > 0 ? [{ name: "subjectAltName", altNames }] : []),
  ]);
  // Node signs too, a hundred times faster.
  const signed = () => Buffer.from(asn1.toDer(certificate.tbsCertificate).getBytes(), "latin1");
  const signer: Partial<forge.pki.rsa.PrivateKey> = {
    sign: () => sign("sha256", signed(), issuer?.key ?? key).toString("latin1"),
  };
  certificate.sign(signer as forge.pki.rsa.PrivateKey, md.sha256.create());
  return { certificate: pki.certificateToPem(certificate).replaceAll("\r\n", "\n"), key };
}
