import { randomUUID } from "node:crypto";
import { isIP } from "node:net";
import { keyOf, type NamespacedName, type Secret, secretText } from "../shared/base/objects.ts";
import { type Identity, issueCertificate } from "../shared/io/certificates.ts";
import { except } from "../shared/io/kube/client.ts";
import type { Connection } from "../shared/io/kube/connection.ts";
import { headOf, pathOf } from "../shared/io/kube/resources.ts";
import { named, watch } from "../shared/io/kube/watch.ts";
import { WriteQueue } from "../shared/io/kube/write-queue.ts";
import { type Credential, type CredentialSink, certificatesIn, expiryOf, leafOf } from "./credential.ts";

/** A certificate is renewed when this share of its lifetime is left. */
const RENEWAL_SHARE = 1 / 2;
/** A CA is made up to one certificate lifetime before it signs, and must outlast that certificate; one is spare. */
const LIFETIMES_PER_AUTHORITY = 3;
const LONGEST_CHECK_MS = 60_000;

export interface SecretOptions {
  secret: NamespacedName;
  /** The names under which the API server calls. */
  names: string[];
  lifetimeMs: number;
}

/** The Secret's content. `next` is the CA for the next certificate, trusted in advance so that renewal is seamless. */
interface SecretContent extends Credential {
  next: Identity;
}

function contentOf(secret: Secret | undefined): SecretContent | undefined {
  const read = (key: string): string => (secret && secretText(secret, key)) ?? "";
  const content = {
    certificate: read("tls.crt"),
    key: read("tls.key"),
    authorities: certificatesIn(read("ca.crt")),
    next: { certificate: read("next-ca.crt"), key: read("next-ca.key") },
  };
  return leafOf(content) && leafOf(content.next) && content.authorities.length > 0 ? content : undefined;
}

function dataOf({ certificate, key, authorities, next }: SecretContent): Record<string, string> {
  const texts = {
    "tls.crt": certificate,
    "tls.key": key,
    "ca.crt": authorities.join(""),
    "next-ca.crt": next.certificate,
    "next-ca.key": next.key,
  };
  return Object.fromEntries(Object.entries(texts).map(([name, text]) => [name, btoa(text)]));
}

function covers(content: SecretContent, names: string[]): boolean {
  const leaf = leafOf(content);
  return names.every((name) => (isIP(name) ? leaf?.checkIP(name) : leaf?.checkHost(name)));
}

function namesOf(content: SecretContent | undefined): string[] {
  const listed = (content && leafOf(content)?.subjectAltName) ?? "";
  return [...listed.matchAll(/(?:DNS|IP Address):([^,]+)/g)].map(([, name = ""]) => name.toLowerCase());
}

async function renew(last: SecretContent | undefined, { names, lifetimeMs }: SecretOptions): Promise<SecretContent> {
  const newAuthority = () =>
    issueCertificate({
      commonName: `hawser webhook CA ${randomUUID()}`,
      isAuthority: true,
      validForMs: lifetimeMs * LIFETIMES_PER_AUTHORITY,
    });
  const canSign = last && expiryOf(last.next) > Date.now() + lifetimeMs;
  const [issuer, next] = await Promise.all([canSign ? last.next : newAuthority(), newAuthority()]);
  // Names that another replica asked for are kept, or the two would keep replacing each other's certificate.
  const allNames = [...new Set([...names, ...namesOf(last)])];
  const leaf = await issueCertificate({
    commonName: "hawser webhook",
    names: allNames,
    validForMs: lifetimeMs,
    issuer,
  });
  return {
    ...leaf,
    next,
    authorities: [issuer.certificate, next.certificate, ...(last?.authorities.slice(0, 1) ?? [])],
  };
}

/** Keeps a certificate in a Secret that all replicas share. Of those that race to write it, one wins. */
export async function keepInSecret(
  connection: Connection,
  options: SecretOptions,
  sink: CredentialSink,
): Promise<void> {
  const { secret: place, names, lifetimeMs } = options;
  const { client, log } = connection;
  let stored: Secret | undefined;
  let served: SecretContent | undefined;
  const isCurrent = (content: SecretContent): boolean =>
    covers(content, names) && expiryOf(content) - Date.now() > lifetimeMs * RENEWAL_SHARE;

  async function write(): Promise<void> {
    const found = stored;
    // A Secret that was deleted or damaged gets back what is being served.
    const last = contentOf(found) ?? served;
    if (last && isCurrent(last) && contentOf(found)) return;
    const data = dataOf(last && isCurrent(last) ? last : await renew(last, options));
    const body = { ...headOf("Secret", place), type: "kubernetes.io/tls", ...found, data };
    const path = pathOf("Secret", place);
    // RBAC can limit an apply to one name, but not a POST. A unique field manager makes the loser of a race conflict.
    const writing = found
      ? client.send("PUT", path, { body })
      : client.apply(path, body, `hawser-${randomUUID()}`, false);
    const written = await writing.catch(except(409));
    if (written) log.info({ secret: keyOf(place) }, "stored the webhook's certificate");
  }

  const queue = new WriteQueue(connection, { writer: "certificate", write });
  await watch<Secret>(connection, named("Secret", keyOf(place)), (_key, secret) => {
    stored = secret;
    const content = contentOf(secret);
    if (content && covers(content, names) && expiryOf(content) > Date.now()) {
      served = content;
      sink(content);
    }
    queue.add();
  });
  queue.add();
  setInterval(() => queue.add(), Math.min(lifetimeMs / 20, LONGEST_CHECK_MS));
}
