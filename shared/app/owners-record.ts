// The stored form of who holds which host: a salt, and a few letters for each holding.
import { append } from "../base/multimap.ts";
import type { ConfigMap } from "../base/objects.ts";
import { MARK_LENGTH, type OwnersRecord } from "../sources/ingress/seniority.ts";
import type { Cluster } from "./cluster.ts";

/** Its ConfigMap is named after the controller's. */
export const OWNERS_SUFFIX = "-owners";
export const OWNERS_KEY = "owners";
/** As many as fit into a ConfigMap's 1 MiB. */
export const MOST_MARKS = 140_000;

const FORMAT = "1";
const MARK = new RegExp(`.{${MARK_LENGTH}}`, "g");

export interface Held {
  mark: string;
  namespace: string;
}

export function printRecord({ salt, marks }: OwnersRecord): string {
  return `${FORMAT} ${salt} ${marks.join("")}`;
}

export function parseRecord(text = ""): OwnersRecord | undefined {
  const [format, salt, marks] = text.split(" ");
  return format === FORMAT && salt && marks !== undefined ? { salt, marks: marks.match(MARK) ?? [] } : undefined;
}

export function recordTextIn(configMap: ConfigMap | undefined): string | undefined {
  return configMap?.data?.[OWNERS_KEY];
}

/** For a program that only reads the record. One that is gone or damaged changes nothing, as in a running agent. */
export function adoptOwners(cluster: Cluster, configMap: ConfigMap | undefined): void {
  const record = parseRecord(recordTextIn(configMap));
  if (record) cluster.ingresses.seniority.adopt(record);
}

/** Leaves out the last of the namespaces that hold most, so that none can crowd out another. */
export function withinLimit<H extends Held>(held: readonly H[], limit = MOST_MARKS): readonly H[] {
  if (held.length <= limit) return held;
  const byNamespace = new Map<string, H[]>();
  for (const one of held) append(byNamespace, one.namespace, one);
  const groups = [...byNamespace.values()].sort((a, b) => a.length - b.length);
  const kept = new Set<H>();
  groups.forEach((group, position) => {
    const share = Math.floor((limit - kept.size) / (groups.length - position));
    for (const one of group.slice(0, share)) kept.add(one);
  });
  return held.filter((one) => kept.has(one));
}
