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
/** An authority waits for one lifetime at most and signs for the next; the third is slack. */
const LIFETIMES_PER_AUTHORITY = 3;
const LONGEST_CHECK_MS = 60_000;

export interface SecretOptions {
  secret: NamespacedName;
  /** The names under which the API server calls. */
  names: string[];
  lifetimeMs: number;
}

/** `next` will sign the next certificate. It is among the authorities already, so a renewal needs no new trust. */
interface Holding extends Credential {
  next: Identity;
}

function holdingIn(secret: Secret | undefined): Holding | undefined {
  const read = (key: string): string => (secret && secretText(secret, key)) ?? "";
  const holding = {
    certificate: read("tls.crt"),
    key: read("tls.key"),
    authorities: certificatesIn(read("ca.crt")),
    next: { certificate: read("next-ca.crt"), key: read("next-ca.key") },
  };
  return leafOf(holding) && leafOf(holding.next) && holding.authorities.length > 0 ? holding : undefined;
}

function dataOf({ certificate, key, authorities, next }: Holding): Record<string, string> {
  const texts = {
    "tls.crt": certificate,
    "tls.key": key,
    "ca.crt": authorities.join(""),
    "next-ca.crt": next.certificate,
    "next-ca.key": next.key,
  };
  return Object.fromEntries(Object.entries(texts).map(([name, text]) => [name, btoa(text)]));
}

function covers(holding: Holding, names: string[]): boolean {
  const leaf = leafOf(holding);
  return names.every((name) => (isIP(name) ? leaf?.checkIP(name) : leaf?.checkHost(name)));
}

function namesOf(holding: Holding | undefined): string[] {
  const listed = (holding && leafOf(holding)?.subjectAltName) ?? "";
  return [...listed.matchAll(/(?:DNS|IP Address):([^,]+)/g)].map(([, name = ""]) => name.toLowerCase());
}

async function renew(last: Holding | undefined, { names, lifetimeMs }: SecretOptions): Promise<Holding> {
  const newAuthority = () =>
    issueCertificate({
      commonName: `hawser webhook CA ${randomUUID()}`,
      isAuthority: true,
      validForMs: lifetimeMs * LIFETIMES_PER_AUTHORITY,
    });
  const canSign = last && expiryOf(last.next) > Date.now() + lifetimeMs;
  const [issuer, next] = await Promise.all([canSign ? last.next : newAuthority(), newAuthority()]);
  // Names that another replica asked for are kept, or two would reissue in turn for ever.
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
  let held: Holding | undefined;
  const isCurrent = (holding: Holding): boolean =>
    covers(holding, names) && expiryOf(holding) - Date.now() > lifetimeMs * RENEWAL_SHARE;

  async function write(): Promise<void> {
    const found = stored;
    // A Secret that was deleted or damaged gets back what is being served.
    const last = holdingIn(found) ?? held;
    if (last && isCurrent(last) && holdingIn(found)) return;
    const data = dataOf(last && isCurrent(last) ? last : await renew(last, options));
    const body = { ...headOf("Secret", place), type: "kubernetes.io/tls", ...found, data };
    const path = pathOf("Secret", place);
    // RBAC can limit an apply to one name, but not a POST. Under a manager of its own, the second to apply conflicts.
    const writing = found
      ? client.send("PUT", path, { body })
      : client.apply(path, body, `hawser-${randomUUID()}`, false);
    const written = await writing.catch(except(409));
    if (written) log.info({ secret: keyOf(place) }, "stored the webhook's certificate");
  }

  const queue = new WriteQueue(connection, { writer: "certificate", write });
  await watch<Secret>(connection, named("Secret", keyOf(place)), (_key, secret) => {
    stored = secret;
    const holding = holdingIn(secret);
    if (holding && covers(holding, names) && expiryOf(holding) > Date.now()) {
      held = holding;
      sink(holding);
    }
    queue.add();
  });
  queue.add();
  setInterval(() => queue.add(), Math.min(lifetimeMs / 20, LONGEST_CHECK_MS));
}
