import { isDeepStrictEqual } from "node:util";
import { directivesOf } from "../../base/printer.ts";
import type { Work } from "../../base/work.ts";
import { sniLine } from "../files.ts";
import { findItem, type Item, type ItemSet, isKind, MAP_ROLES, type MapRole } from "../items.ts";
import { DYNAMIC_BACKENDS } from "../runtime.ts";
import { type BackendChange, reloadForBackend } from "./backends.ts";
import {
  AWAIT_THREADS,
  addSni,
  type Command,
  isStored,
  putEntry,
  putFile,
  removeEntry,
  removeFile,
  type StoredFile,
} from "./commands.ts";
import { type Effects, noEffects, type Running } from "./running.ts";

/** Each step is checked before the next begins. Only `commands` can be sent without first asking HAProxy. */
export type Step =
  | { commands: Command[] }
  | { replaceMap: string; entries: readonly (readonly [string, string])[] }
  | { loadFiles: StoredFile[] }
  | { removeSni: Item<"sni">[] };

/** Their commands depend on the pods of the moment, so `planBackends` makes them when their turn has come. */
export interface BackendStep {
  backends: BackendChange[];
}

export interface Plan<S = Step> {
  /** Why the change takes a reload. The steps are then meaningless. */
  reload?: string;
  /** The kind of the first item that takes one. */
  reloadFor?: Item["kind"];
  steps: S[];
  /** Without those of a `BackendStep`. */
  effects: Effects;
}

interface EntryChange {
  command: Command;
  rank: number;
  /** Of the key, in a map that has a rank. */
  length: number;
}

/**
 * In the order in which lookups prefer them: by their map, and then the longest key. If entries come in this order and
 * go in the reverse, each request meets its old route or its new one, and never a third that lacks their guards.
 */
function byPrecedence(changes: readonly EntryChange[] = []): EntryChange[] {
  return changes.toSorted((a, b) => a.rank - b.rank || b.length - a.length);
}

/** A request that has just missed a path in one map must not find a wider one, of the same update, in the next. */
function putCommands(changes: readonly EntryChange[] | undefined): Command[] {
  return byPrecedence(changes).flatMap(({ command, rank }, at, all) =>
    (all[at - 1]?.rank || rank) === rank ? command : [AWAIT_THREADS, command],
  );
}

/** A request that has just found an entry must still find what that names. */
function removalCommands(changes: readonly EntryChange[] | undefined): Command[] {
  const commands = byPrecedence(changes).map(({ command }) => command);
  return commands.length > 0 ? [AWAIT_THREADS, ...commands.reverse()] : [];
}

/** Sorts commands into steps, so that everything a route names is in place before the route, and outlasts it. */
class Planner {
  readonly effects = noEffects();
  readonly reasons: string[] = [];
  readonly #files: Command[] = [];
  readonly #backends: BackendChange[] = [];
  readonly #goneBackends: BackendChange[] = [];
  readonly #newSni: Command[] = [];
  readonly #staleSni: Item<"sni">[] = [];
  readonly #cleanUp: Command[] = [];
  readonly #puts = new Map<MapRole, EntryChange[]>(MAP_ROLES.map((role) => [role, []]));
  readonly #removals = new Map<MapRole, EntryChange[]>(MAP_ROLES.map((role) => [role, []]));
  readonly #replacements = new Map<MapRole, Step[]>(MAP_ROLES.map((role) => [role, []]));

  constructor(
    readonly running: Running,
    readonly version: number,
  ) {}

  change(id: string, after: Item | undefined): void {
    const before = this.running.items.get(id);
    if (before === after) return;
    const of = <K extends Item["kind"]>(kind: K) =>
      [isKind(before, kind) ? before : undefined, isKind(after, kind) ? after : undefined] as const;
    const kind = (after ?? before)?.kind;
    if (kind === "backend") return void this.#backend(id, ...of("backend"));
    if (isDeepStrictEqual(before, after)) return void this.effects.unchanged.set(id, after);
    this.effects.items.set(id, after);
    if (kind === "config") this.#config(...of("config"));
    else if (kind === "map") this.#map(...of("map"));
    else if (kind === "entry") this.#entry(...of("entry"));
    else if (kind === "file") this.#file(...of("file"));
    else if (kind === "sni") this.#sni(...of("sni"));
    // A profile matters only once a backend needs it, which that backend's plan notices.
    else if (kind !== "profile") this.reasons.push(`${id} changed`);
  }

  steps(): (Step | BackendStep)[] {
    const batch = (commands: Command[] = []): Step[] => (commands.length > 0 ? [{ commands }] : []);
    const turns = (backends: BackendChange[]): BackendStep[] => (backends.length > 0 ? [{ backends }] : []);
    return [
      ...batch(this.#files),
      ...turns(this.#backends),
      ...batch(this.#newSni),
      ...(this.#staleSni.length > 0 ? [{ removeSni: this.#staleSni }] : []),
      ...MAP_ROLES.flatMap((role) => [
        ...batch(putCommands(this.#puts.get(role))),
        ...(this.#replacements.get(role) ?? []),
      ]),
      ...batch(MAP_ROLES.toReversed().flatMap((role) => removalCommands(this.#removals.get(role)))),
      ...turns(this.#goneBackends),
      ...batch(this.#cleanUp),
    ];
  }

  #config(before?: Item<"config">, after?: Item<"config">): void {
    const [old, next] = [before, after].map((item) =>
      directivesOf([...(item?.lines ?? []), ...(item?.backendLines ?? [])]),
    );
    if (isDeepStrictEqual(old, next)) return;
    // Only the keyword is named: the rest of a line can hold a password hash.
    const line = next?.find((code, position) => code !== old?.[position]) ?? old?.at(-1) ?? "";
    this.reasons.push(`the shared configuration changed at "${line.split(" ", 2).join(" ")}"`);
  }

  #map(before?: Item<"map">, after?: Item<"map">): void {
    if (after && !before) this.reasons.push(`map ${after.name} is new`);
    else if (after && after.role !== before?.role) this.reasons.push(`map ${after.name} is of a new kind`);
    else if (after && !isDeepStrictEqual(before?.ordered ?? [], after.ordered ?? [])) {
      this.#replacements
        .get(after.role)
        ?.push({ replaceMap: after.name, entries: (after.ordered ?? []).map(([key, value]) => [key, value]) });
    }
  }

  #entry(before?: Item<"entry">, after?: Item<"entry">): void {
    const entry = after ?? before;
    if (!entry || after?.value === before?.value) return;
    const { map, key, value } = entry;
    const { role = "values", rank = 0 } = findItem(this.running.items, "map", map) ?? {};
    const command = after ? putEntry(map, key, value, before !== undefined) : removeEntry(map, key);
    (after ? this.#puts : this.#removals).get(role)?.push({ command, rank, length: rank && key.length });
  }

  #file(before?: Item<"file">, after?: Item<"file">): void {
    const largestPayload = this.version >= DYNAMIC_BACKENDS ? 120_000 : 15_000;
    if (!after) this.#cleanUp.push(...(isStored(before) ? [removeFile(before)] : []));
    else if (after.content === before?.content) return;
    else if (!isStored(after)) this.reasons.push(`${after.path} changed`);
    else if (after.content.length > largestPayload) this.reasons.push(`${after.path} is too large for the Runtime API`);
    else this.#files.push(...putFile(after));
  }

  /** Of two crt-list lines for one host the older applies, so the new one is added before the old is removed. */
  #sni(before?: Item<"sni">, after?: Item<"sni">): void {
    if (before && after && sniLine(before) === sniLine(after)) return;
    if (after) this.#newSni.push(addSni(after));
    if (before) this.#staleSni.push(before);
  }

  #backend(id: string, before?: Item<"backend">, after?: Item<"backend">): void {
    const reload = reloadForBackend(this.running, before, after, this.version);
    if (reload) this.reasons.push(reload);
    (after ? this.#backends : this.#goneBackends).push([id, after]);
  }
}

/** How to take HAProxy from its running state to the desired one, looking only at the items that may differ. */
export function* planChanges(
  running: Running,
  desired: ItemSet,
  changed: Iterable<string>,
  version: number,
): Work<Plan<Step | BackendStep>> {
  const planner = new Planner(running, version);
  let reloadFor: Item["kind"] | undefined;
  for (const id of changed) {
    planner.change(id, desired.get(id));
    if (planner.reasons.length > 0) reloadFor ??= (desired.get(id) ?? running.items.get(id))?.kind;
    yield;
  }
  const [[first], more] = [planner.reasons, planner.reasons.length - 1];
  const reload = first && (more > 0 ? `${first}, and ${more} more` : first);
  return { ...(reload && { reload, reloadFor }), steps: planner.steps(), effects: planner.effects };
}
