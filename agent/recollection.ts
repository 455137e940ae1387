import { z } from "zod";
import type { Cluster } from "../shared/app/cluster.ts";
import { type AnyObject, type ConfigMap, keyOf, type Secret, secretText, splitKey } from "../shared/base/objects.ts";
import { restoreKeyPair } from "../shared/routing/secrets/certificates.ts";
import { usersOf } from "../shared/routing/secrets/passwords.ts";
import { STAND_IN_UID } from "./configuration.ts";
import { readFiles } from "./haproxy/snapshot.ts";
import type { StateFolder } from "./haproxy/state-folder.ts";

const FILE = "referenced.json";
const SAVE_AFTER_MS = 100;
const ENTRIES_OF_FILE = { certificate: ["tls.crt", "tls.key"], ca: ["ca.crt"], crl: ["ca.crl"], plain: [] };

const strings = z.record(z.string(), z.string());
const savedSchema = z.object({
  passwords: z.record(z.string(), strings),
  configMaps: z.record(z.string(), z.object({ data: strings.optional(), annotations: strings.optional() })),
});

type Saved = z.infer<typeof savedSchema>;
type Entries = Record<string, string>;

/**
 * What an earlier agent in this pod knew of the Secrets and ConfigMaps in use, for those that are now damaged or
 * unreadable. HAProxy can read the state folder, so it holds no more of a Secret than HAProxy is given anyway.
 */
export class Recollection {
  readonly #secrets = new Map<string, Entries>();
  readonly #configMaps: Map<string, Saved["configMaps"][string]>;

  constructor(readonly folder: StateFolder) {
    const saved = savedSchema.safeParse(folder.readJson(FILE)).data;
    this.#configMaps = new Map(Object.entries(saved?.configMaps ?? {}));
    for (const [key, entries] of Object.entries(saved?.passwords ?? {})) this.#secrets.set(key, entries);
    for (const { type, content, origin } of readFiles(folder)) {
      if (origin?.object.kind !== "Secret") continue;
      const key = keyOf(origin.object);
      const entries = Object.fromEntries(ENTRIES_OF_FILE[type].map((name) => [name, content]));
      this.#secrets.set(key, { ...this.#secrets.get(key), ...entries });
    }
  }

  /** Gives a damaged TLS Secret the certificate that was last served from it. */
  mend(key: string, secret: Secret): void {
    const pem = this.#secrets.get(key)?.["tls.key"];
    if (pem) restoreKeyPair(secret, pem);
  }

  /** Stands in for an object that cannot be read. */
  recall(kind: "Secret" | "ConfigMap", key: string): AnyObject | undefined {
    const [stringData, map] = [this.#secrets.get(key), this.#configMaps.get(key)];
    if (kind === "Secret") return stringData && { kind, metadata: splitKey(key), stringData };
    return map && { kind, metadata: { ...splitKey(key), annotations: map.annotations }, data: map.data };
  }

  /** Call it once the cluster's own objects have been read, which are newer. */
  forget(): void {
    this.#secrets.clear();
    this.#configMaps.clear();
  }

  /** Saves passwords and ConfigMaps as they change. `isInUse` picks the ConfigMaps. */
  record(cluster: Cluster, isInUse: (key: string) => boolean): void {
    let isDue = false;
    const saveSoon = (): void => {
      if (isDue) return;
      isDue = true;
      setTimeout(() => {
        isDue = false;
        const maps = [...cluster.objects.ConfigMap.untracked].filter(
          ([key, { metadata }]) => isInUse(key) && metadata.uid !== STAND_IN_UID,
        );
        const saved: Saved = { passwords: passwordsIn(cluster), configMaps: Object.fromEntries(maps.map(entryOf)) };
        this.folder.writeIfPossible(FILE, JSON.stringify(saved));
      }, SAVE_AFTER_MS).unref();
    };
    cluster.objects.Secret.subscribe(saveSoon);
    cluster.objects.ConfigMap.subscribe((key, map) => (!map || isInUse(key)) && saveSoon());
    cluster.ingresses.views.subscribe(
      (_, view, previous) => (view?.policy.password ?? previous?.policy.password) && saveSoon(),
    );
    for (const routes of cluster.gateways.routes)
      routes.subscribe(
        (_, view, previous) => (view?.reading.policy.password ?? previous?.reading.policy.password) && saveSoon(),
      );
  }
}

function entryOf([key, { data, metadata }]: [string, ConfigMap]): [string, Saved["configMaps"][string]] {
  return [key, { data, annotations: metadata.annotations }];
}

function passwordsIn(cluster: Cluster): Saved["passwords"] {
  const passwords: Saved["passwords"] = {};
  for (const policy of cluster.askedPolicies()) {
    const check = policy.password;
    const secret = check && cluster.objects.Secret.untracked.get(keyOf(check.secret));
    const parsed = check && usersOf(secret, check);
    if (!check || !secret || !parsed || "fault" in parsed) continue;
    const names = check.layout === "map" ? parsed.users.map(({ name }) => name) : ["auth"];
    const entries = Object.fromEntries(names.map((name) => [name, secretText(secret, name) ?? ""]));
    passwords[keyOf(check.secret)] = { ...passwords[keyOf(check.secret)], ...entries };
  }
  return passwords;
}
