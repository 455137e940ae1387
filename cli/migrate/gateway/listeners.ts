// The listeners that give a route's names the TLS that the Ingress gave them.
import { coversHost } from "../../../shared/base/addresses.ts";
import { digest } from "../../../shared/base/digest.ts";
import type { ListenerSpec } from "../../../shared/base/gateway-objects.ts";
import { keyOf, type NamespacedName } from "../../../shared/base/objects.ts";
import { ANY_HOST, USUAL_PORTS } from "../../../shared/routing/model.ts";
import { keyPairOf } from "../../../shared/routing/secrets/certificates.ts";
import { CERTIFICATE_OPTION } from "../../../shared/sources/gateway/listeners.ts";
import type { IngressView } from "../../../shared/sources/ingress/view.ts";
import { differs, type Remark, type Subject } from "./subject.ts";

export interface NameTls {
  /** The name counts as having TLS, with a Secret or without. */
  isListed: boolean;
  secrets: NamespacedName[];
  /** Those that are served only if they hold the name, and that are not among the inputs. */
  unseen: NamespacedName[];
}

export const HTTP_LISTENER: ListenerSpec = { name: "http", port: USUAL_PORTS.http, protocol: "HTTP" };

export function tlsOn({ cluster, view }: Subject, name: string): NameTls {
  const isNamed = ({ hosts }: IngressView["tls"][number]): boolean => hosts.some((one) => coversHost(one, name));
  const secretsOf = (entries: IngressView["tls"]): NamespacedName[] =>
    entries.flatMap(({ secretName, secretNamespace: namespace = view.ref.namespace }) =>
      secretName && name !== ANY_HOST ? { namespace, name: secretName } : [],
    );
  const stored = (secret: NamespacedName) => cluster.objects.Secret.get(keyOf(secret));
  const holdsName = (secret: NamespacedName): boolean => {
    const pair = keyPairOf(stored(secret));
    return !("fault" in pair) && pair.names.some((one) => coversHost(one, name));
  };
  const [named, others] = [secretsOf(view.tls.filter(isNamed)), secretsOf(view.tls.filter((one) => !isNamed(one)))];
  const forAll = secretsOf(view.tls.filter(({ hosts }) => hosts.length === 0)).filter((one) => !stored(one));
  const secrets = named.length > 0 ? named : [...others.filter(holdsName), ...forAll];
  return {
    isListed: secrets.length > 0 || view.tls.some((entry) => isNamed(entry) || entry.hosts.length === 0),
    secrets: [...new Map(secrets.map((secret) => [keyOf(secret), secret])).values()],
    unseen: secrets.length > 0 ? [] : others.filter((one) => !stored(one)),
  };
}

export function listenerNameOf(name: string): string {
  if (name === ANY_HOST) return "https";
  if (name.length > 200) return `https-${digest(name).slice(0, 12)}`;
  return name.startsWith("*.") ? `wildcard-${name.slice(2)}` : `https-${name}`;
}

/** `namespace` is the Gateway's. */
export function httpsListenerOf(subject: Subject, name: string, namespace: string): ListenerSpec {
  const { isListed, secrets } = tlsOn(subject, name);
  const certificateRefs = secrets.map((secret) => (secret.namespace === namespace ? { name: secret.name } : secret));
  const options = { [CERTIFICATE_OPTION]: isListed ? "default" : "none" };
  return {
    name: listenerNameOf(name),
    ...(name !== ANY_HOST && { hostname: name }),
    port: USUAL_PORTS.https,
    protocol: "HTTPS",
    tls: { mode: "Terminate", ...(secrets.length > 0 ? { certificateRefs } : { options }) },
  };
}

/** The names of one route still share their certificates, as those of one Ingress do. */
export function unseenCertificates(subject: Subject, hosts: readonly string[]): Remark[] {
  const all = hosts.map((name) => ({ name, ...tlsOn(subject, name) }));
  const shared = new Set(all.flatMap(({ secrets }) => secrets.map(keyOf)));
  return all.flatMap(({ name, unseen }) =>
    unseen
      .map(keyOf)
      .filter((secret) => !shared.has(secret))
      .map((secret) => {
        const cause = `no tls entry names ${name}, which loses Secret ${secret} if that holds a certificate for it`;
        return differs("UnnamedCertificate", cause, "If it does, add the name to that entry first.");
      }),
  );
}
