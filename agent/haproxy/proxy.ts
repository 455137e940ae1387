import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { finish } from "../../shared/base/work.ts";
import { ADMIN_SOCKET } from "../../shared/haproxy/features/process/render.ts";
import type { ItemSet } from "../../shared/haproxy/items.ts";
import { alertsOf, type Blame, blameAlerts } from "../../shared/haproxy/plan/blame.ts";
import type { Plan } from "../../shared/haproxy/plan/plan.ts";
import { freshlyLoaded, type Running, recordEffects, retiredId } from "../../shared/haproxy/plan/running.ts";
import { STAND_IN_MAP } from "../../shared/haproxy/runtime.ts";
import { Cutoffs } from "./cutoffs.ts";
import { drain } from "./drain.ts";
import type { Master } from "./master.ts";
import { endHandover } from "./peers.ts";
import { unbindable } from "./ports.ts";
import { withQuicPaused } from "./quic-pause.ts";
import { RuntimeApi } from "./runtime-api.ts";
import { Saver } from "./saver.ts";
import { readItems, readSummary, type Summary } from "./snapshot.ts";
import type { StateFolder } from "./state-folder.ts";
import { writeFiles } from "./write-files.ts";

export interface Refusal {
  blamed: Blame[];
  alerts: string[];
}

/** The running HAProxy, and the agent's record of what it holds. Calls must not overlap. */
export class RunningProxy {
  running: Running = freshlyLoaded(new Map());
  /** Why the record cannot be relied on, so that only a reload will do. */
  doubt: string | undefined = "the agent has not configured this HAProxy yet";
  /** While it is set, collects the ids of the items that change. */
  touched: Set<string> | undefined;
  readonly saver: Saver;
  readonly api: RuntimeApi;
  readonly #cutoffs: Cutoffs;
  #generation = "";
  #areItemsLoaded = true;

  constructor(
    readonly master: Master,
    readonly folder: StateFolder,
    readonly writeBootstrap: () => void,
  ) {
    this.api = new RuntimeApi(join(folder.path, ADMIN_SOCKET));
    this.saver = new Saver(folder);
    this.#cutoffs = new Cutoffs(master);
  }

  /** Takes over from an earlier agent, and returns what that one had set aside. Changes nothing. */
  async adopt(): Promise<Summary["setAside"]> {
    const summary = readSummary(this.folder);
    if (!summary) return [];
    this.running.profiles = new Set(summary.profiles);
    this.running.standIns = new Map(summary.standIns);
    this.running.retired = new Map(summary.retired.map((retired) => [retiredId(retired), retired]));
    [this.#generation, this.#areItemsLoaded, this.doubt] = [summary.generation, false, undefined];
    await this.verify();
    return summary.setAside;
  }

  /** After `adopt`, loads the earlier agent's items and returns their ids. Those equal to `wanted` share memory. */
  recall(wanted: ItemSet): Iterable<string> {
    if (this.#areItemsLoaded) return [];
    this.#areItemsLoaded = true;
    const items = readItems(this.folder, wanted);
    if (items) this.running.items = items;
    else this.doubt ??= "the record of what HAProxy holds is damaged";
    return this.running.items.keys();
  }

  /** Notices an HAProxy that was restarted or reloaded by someone else. */
  async verify(): Promise<void> {
    const generation = await this.api.generation().catch(() => undefined);
    if (generation !== this.#generation) this.doubt ??= "HAProxy does not hold the state that the agent last gave it";
  }

  async apply({ steps, effects }: Plan): Promise<void> {
    if (steps.length > 0) {
      // If this agent dies before it saves, the new token tells the next one that the saved record is out of date.
      this.#generation = randomUUID();
      await this.api.perform(steps, this.#generation);
    }
    for (const [id, item] of effects.items) this.saver.note(id, item ?? this.running.items.get(id));
    this.#cutoffs.note(this.running.items, effects.items);
    for (const id of effects.items.keys()) this.touched?.add(id);
    for (const name of effects.standIns.keys()) this.touched?.add(`entry ${STAND_IN_MAP} ${name}`);
    recordEffects(this.running, effects);
  }

  async sweep(version: number, timeoutMs: number, wanted?: ReadonlySet<string>): Promise<void> {
    const waiting = this.running.retired.size;
    await drain(this, version, timeoutMs, wanted);
    if (!wanted) await this.#cutoffs.sweep();
    this.saver.isBehind ||= this.running.retired.size !== waiting;
  }

  /** Loads the items. If HAProxy refuses them, the old worker goes on and the files are put back. */
  async reload(items: ItemSet): Promise<Refusal | undefined> {
    const frontends = this.doubt ? await this.api.frontends().catch(() => []) : [];
    const blamed = await unbindable(this.running.items, items, frontends);
    if (blamed.length > 0) return { blamed, alerts: blamed.map(({ reason }) => reason) };
    this.saver.cancel();
    finish(writeFiles(this.folder, items.values(), { isUntried: true }));
    const predecessor = await this.api.worker().catch(() => undefined);
    const { succeeded, log } = await withQuicPaused(this.api, this.running.items, () => this.master.reload());
    if (!succeeded) {
      this.restoreFiles();
      return { blamed: blameAlerts(log, items), alerts: alertsOf(log) };
    }
    this.doubt ??= "a reload was not seen through";
    this.folder.markUntried(false);
    for (const warning of log.match(/^\[WARNING\].*$/gm) ?? []) this.master.log.debug(warning);
    if (this.running.items.size === 0) {
      await endHandover(this.folder.path).catch((err) => this.master.log.debug({ err }, "the handover was not ended"));
    }
    this.#cutoffs.note(this.running.items, items);
    this.running = freshlyLoaded(items);
    this.#generation = randomUUID();
    this.saver.noteReload();
    await this.api.greet(this.#generation, predecessor);
    this.doubt = undefined;
    return undefined;
  }

  /** Replaces files that HAProxy has not accepted, so that it can start alone. */
  restoreFiles(): void {
    if (this.folder.isStartable) return;
    const items = this.running.items.size > 0 ? this.running.items : readItems(this.folder);
    this.saver.cancel();
    if (items) finish(writeFiles(this.folder, items.values()));
    else this.writeBootstrap();
    this.folder.markUntried(false);
  }

  beginSave(setAside: Summary["setAside"]): void {
    const { items, profiles, standIns, retired } = this.running;
    const lists = { profiles: [...profiles], standIns: [...standIns], retired: [...retired.values()] };
    // A record in doubt is saved too, but without a token, so that the next agent reloads.
    this.saver.begin(items, { generation: this.doubt ? "" : this.#generation, ...lists, setAside });
  }
}
