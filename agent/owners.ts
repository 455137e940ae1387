import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { Cluster } from "../shared/app/cluster.ts";
import { type Held, parseRecord, printRecord, withinLimit } from "../shared/app/owners-record.ts";
import type { Log } from "../shared/io/log.ts";
import { type Holding, holdingsOf, inRankOrder } from "../shared/sources/ingress/holdings.ts";
import type { StateFolder } from "./haproxy/state-folder.ts";

const FILE = "owners.txt";
/** The record is written whole, so a large one is written less often: every 5 s at 50,000 names. */
const PAUSE_MS_PER_NAME = 0.1;

export interface OwnersStore {
  load(): string | undefined;
  /** Stores what `print` gives at the time of writing. Must not hold up its caller, nor throw. */
  save(print: () => string | undefined): void;
}

export function ownersFile(folder: StateFolder): OwnersStore {
  let stored = folder.read(FILE);
  return {
    load: () => stored,
    save(print) {
      const text = print();
      if (text === undefined || text === stored) return;
      stored = text;
      folder.writeIfPossible(FILE, text);
    },
  };
}

/** Gives a turn to each namespace that comes to hold a host or path, and keeps the record of them. */
export class OwnersKeeper {
  /** By host. */
  readonly #held = new Map<string, Held[]>();
  readonly #changedHosts = new Set<string>();
  #loaded: string | undefined;
  #printed: string | undefined;
  #isSaveNeeded = true;
  #saving: NodeJS.Timeout | undefined;
  #savedAt = Number.NEGATIVE_INFINITY;

  constructor(
    readonly cluster: Cluster,
    readonly store: OwnersStore,
    readonly log: Log,
  ) {
    cluster.ingresses.seniority.adopt({ salt: randomBytes(12).toString("base64url"), marks: [] });
    cluster.ingresses.hosts.subscribe((name) => this.#changedHosts.add(name));
    this.load();
  }

  /** Follows the stored record. If that is gone or damaged, the turns stay, and it is written again. */
  load(): void {
    const text = this.store.load();
    if (text === this.#loaded) return;
    this.#loaded = text;
    this.#isSaveNeeded ||= text !== this.#printed;
    const { seniority } = this.cluster.ingresses;
    const record = parseRecord(text);
    if (!record) return;
    if (record.salt !== seniority.salt) for (const name of this.#held.keys()) this.#changedHosts.add(name);
    seniority.adopt(record);
    for (const held of this.#held.values()) for (const { mark } of held) seniority.take(mark);
  }

  /** Call it when the graph has settled. */
  note(): void {
    // Without settings nothing is served, which must not cost anyone a host.
    if (this.cluster.configuration.get().isUnconfigured) return;
    const { seniority } = this.cluster.ingresses;
    const holdings = [...this.#changedHosts].flatMap((name) => this.#update(name));
    this.#changedHosts.clear();
    for (const { mark } of inRankOrder(holdings, seniority)) seniority.take(mark);
    if (!this.#isSaveNeeded || this.#saving) return;
    const wait = this.#savedAt + this.#held.size * PAUSE_MS_PER_NAME - performance.now();
    this.#saving = setTimeout(() => this.save(), Math.max(wait, 0)).unref();
  }

  /** Saves now what was waiting for its time. */
  save(): void {
    if (!this.#saving) return;
    clearTimeout(this.#saving);
    [this.#saving, this.#savedAt, this.#isSaveNeeded] = [undefined, performance.now(), false];
    this.store.save(() => this.#print());
  }

  /** Returns the host's holdings that need a turn. */
  #update(name: string): (Holding & Held)[] {
    const { hosts, seniority } = this.cluster.ingresses;
    const host = hosts.untracked.get(name);
    const holdings = (host ? holdingsOf(host) : []).map((holding) => {
      const { namespace } = holding.ingress.ref;
      return { ...holding, namespace, mark: seniority.markOf(holding.place, namespace) };
    });
    const now = new Map(holdings.map(({ mark, namespace }) => [mark, { mark, namespace }]));
    const [before, after] = [this.#held.get(name) ?? [], [...now.values()]];
    if (isDeepStrictEqual(before, after)) return [];
    for (const { mark } of before) if (!now.has(mark)) seniority.release(mark);
    if (after.length > 0) this.#held.set(name, after);
    else this.#held.delete(name);
    this.#isSaveNeeded = true;
    return holdings.filter(({ mark }) => !seniority.has(mark));
  }

  #print(): string | undefined {
    if (this.cluster.configuration.get().isUnconfigured) return undefined;
    const { seniority } = this.cluster.ingresses;
    const held = [...this.#held.values()]
      .flat()
      .map(({ mark, namespace }) => ({ mark, namespace, turn: seniority.turnOfMark(mark) }))
      .sort((a, b) => a.turn - b.turn);
    const kept = withinLimit(held);
    const leftOut = held.length - kept.length;
    if (leftOut > 0) this.log.warn({ leftOut }, "the record of owners is full; the largest namespaces are cut short");
    this.#printed = printRecord({ salt: seniority.salt, marks: kept.map(({ mark }) => mark) });
    return this.#printed;
  }
}
