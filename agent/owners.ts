import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { Cluster } from "../shared/app/cluster.ts";
import { type Held, parseRecord, printRecord, withinLimit } from "../shared/app/owners-record.ts";
import { wildcardAbove } from "../shared/base/addresses.ts";
import type { Work } from "../shared/base/work.ts";
import type { Log } from "../shared/io/log.ts";
import { Dormancy } from "../shared/sources/ingress/dormancy.ts";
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

interface Kept extends Held {
  /** Its namespace is not served there now. Such a turn can be kept, but is never given. */
  isDormant?: true;
}

/** Gives a turn to each namespace that comes to hold a host or path, and keeps the record of them. */
export class OwnersKeeper {
  /** By host. */
  readonly #held = new Map<string, Kept[]>();
  readonly #dormancy: Dormancy;
  /** By wildcard, the names with dormant turns, which end when it serves them. */
  readonly #dormantBelow = new Map<string, Set<string>>();
  /** Released, but in force until the next record. They must not come back as dormant. */
  readonly #ending = new Set<string>();
  readonly #changedHosts = new Set<string>();
  #loaded: string | undefined;
  #printed: string | undefined;
  #isSaveNeeded = true;
  /** Some holdings still lack their turns, so a record would be out of order. */
  #isNoting = false;
  #saving: NodeJS.Timeout | undefined;
  #savedAt = Number.NEGATIVE_INFINITY;

  constructor(
    readonly cluster: Cluster,
    readonly store: OwnersStore,
    readonly log: Log,
  ) {
    cluster.ingresses.seniority.adopt({ salt: randomBytes(12).toString("base64url"), marks: [] });
    this.#dormancy = new Dormancy(cluster.ingresses);
    this.#dormancy.subscribe((name) => this.#changedHosts.add(name));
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
    for (const held of this.#held.values())
      for (const { mark, isDormant } of held) if (!isDormant) seniority.take(mark);
    for (const mark of this.#ending) if (!seniority.has(mark)) this.#ending.delete(mark);
  }

  /** Call it when the graph has settled. */
  *note(): Work {
    // Without settings nothing is served, which must not cost anyone a host.
    if (this.cluster.configuration.get().isUnconfigured) return;
    const { seniority } = this.cluster.ingresses;
    for (const name of this.#changedHosts) {
      for (const below of this.#dormantBelow.get(name) ?? []) this.#changedHosts.add(below);
    }
    const holdings: (Holding & Held)[] = [];
    this.#isNoting = true;
    for (const name of this.#changedHosts) yield void holdings.push(...this.#update(name));
    this.#changedHosts.clear();
    for (const holding of holdings) yield void this.#protect(holding);
    for (const { mark } of inRankOrder(holdings, seniority)) yield void seniority.take(mark);
    this.#isNoting = false;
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
    const served = new Map(holdings.map(({ mark, namespace }) => [mark, { mark, namespace }]));
    const dormant = this.#dormancy
      .turnsOn(name, holdings)
      .flatMap((held): Kept[] => (this.#ending.has(held.mark) ? [] : [{ ...held, isDormant: true }]));
    this.#keep(name, [...served.values(), ...dormant]);
    return holdings.filter(({ mark }) => !seniority.has(mark));
  }

  /** Ends the dormant turns by which others could come back and take a new holding. */
  #protect(holding: Holding & Held): void {
    const wildcard = this.#dormancy.threatTo(holding);
    const held = wildcard && this.#held.get(wildcard);
    if (!held) return;
    const spared = held.filter(({ namespace, isDormant }) => !isDormant || namespace === holding.namespace);
    this.#keep(wildcard, spared);
  }

  #keep(name: string, after: Kept[]): void {
    const before = this.#held.get(name) ?? [];
    if (isDeepStrictEqual(before, after)) return;
    const { seniority } = this.cluster.ingresses;
    const marks = new Set(after.map(({ mark }) => mark));
    for (const mark of marks) this.#ending.delete(mark);
    for (const { mark } of before.filter((one) => !marks.has(one.mark))) {
      seniority.release(mark);
      if (seniority.has(mark)) this.#ending.add(mark);
    }
    if (after.length > 0) this.#held.set(name, after);
    else this.#held.delete(name);
    this.#isSaveNeeded = true;

    const wildcard = wildcardAbove(name);
    if (!wildcard) return;
    const below = this.#dormantBelow.get(wildcard);
    if (after.some(({ isDormant }) => isDormant))
      this.#dormantBelow.set(wildcard, (below ?? new Set<string>()).add(name));
    else if (below?.delete(name) && below.size === 0) this.#dormantBelow.delete(wildcard);
  }

  #print(): string | undefined {
    this.#isSaveNeeded ||= this.#isNoting;
    if (this.#isNoting || this.cluster.configuration.get().isUnconfigured) return undefined;
    const { seniority } = this.cluster.ingresses;
    const held = [...this.#held.values()]
      .flat()
      .filter(({ mark, isDormant }) => !isDormant || seniority.has(mark))
      .map(({ mark, namespace }) => ({ mark, namespace, turn: seniority.turnOfMark(mark) }))
      .sort((a, b) => a.turn - b.turn);
    const kept = withinLimit(held);
    const leftOut = held.length - kept.length;
    if (leftOut > 0) this.log.warn({ leftOut }, "the record of owners is full; the largest namespaces are cut short");
    this.#printed = printRecord({ salt: seniority.salt, marks: kept.map(({ mark }) => mark) });
    return this.#printed;
  }
}
