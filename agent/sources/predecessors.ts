import type { Cluster } from "../../shared/app/cluster.ts";
import { keyOf, type Secret, splitKey } from "../../shared/base/objects.ts";
import { keyPairOf, secretHolding } from "../../shared/routing/secrets/certificates.ts";

/** When an Ingress names another Secret for a host, the old certificate stands in while the new cannot be read. */
export class Predecessors {
  /** By the key of the new Secret. */
  readonly #pems = new Map<string, string>();

  constructor({ ingresses, objects }: Cluster) {
    ingresses.views.subscribe((_, view, previous) => {
      if (!view || !previous) return;
      const keyFor = (name: string): string => keyOf({ namespace: view.ref.namespace, name });
      // A stand-in serves every Ingress that names the new Secret, so another namespace's private key is never one.
      const [entries, before] = [view, previous].map(({ tls }) => tls.filter((entry) => !entry.secretNamespace));
      for (const { hosts, secretName } of entries ?? []) {
        if (!secretName || objects.Secret.untracked.has(keyFor(secretName))) continue;
        const earlier = before?.find((entry) => entry.hosts.some((host) => hosts.includes(host)))?.secretName;
        const pair = keyPairOf(earlier ? objects.Secret.untracked.get(keyFor(earlier)) : undefined);
        if ("pem" in pair) this.#pems.set(keyFor(secretName), pair.pem);
      }
    });
  }

  standInFor(key: string): Secret | undefined {
    const pem = this.#pems.get(key);
    return pem === undefined ? undefined : secretHolding(splitKey(key), pem);
  }

  forget(key: string): void {
    this.#pems.delete(key);
  }
}
