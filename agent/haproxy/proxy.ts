import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { errorText } from "../../shared/base/findings.ts";
import { finish, type Work } from "../../shared/base/work.ts";
import { ADMIN_SOCKET } from "../../shared/haproxy/features/process/render.ts";
import type { Item, ItemSet } from "../../shared/haproxy/items.ts";
import { type BackendChange, planBackends } from "../../shared/haproxy/plan/backends.ts";
import { alertsOf, type Blame, blameAlerts } from "../../shared/haproxy/plan/blame.ts";
import { END_CATCH_UP } from "../../shared/haproxy/plan/commands.ts";
import type { BackendStep, Plan, Step } from "../../shared/haproxy/plan/plan.ts";
import {
  type Effects,
  freshlyLoaded,
  nothingRunning,
  type Running,
  recordEffects,
  recordItem,
  retiredId,
} from "../../shared/haproxy/plan/running.ts";
import { STAND_IN_MAP } from "../../shared/haproxy/runtime.ts";
import { Pacer } from "../pacer.ts";
import { Cutoffs } from "./cutoffs.ts";
import { drain } from "./drain.ts";
import type { Master } from "./master.ts";
import { endHandover } from "./peers.ts";
import { unbindable } from "./ports.ts";
import { withQuicPaused } from "./quic-pause.ts";
import { RuntimeApi } from "./runtime-api.ts";
import { Saver } from "./saver.ts";
import type { Session } from "./session.ts";
import { readItems, readSummary, type Summary } from "./snapshot.ts";
import type { StateFolder } from "./state-folder.ts";
import { writeFiles } from "./write-files.ts";

export interface Refusal {
  blamed: Blame[];
  alerts: string[];
}

export const FAILED_UPDATE = "a runtime update did not go through";

/** Gives a desired backend the pods of the moment. */
type UpToDate = (backend: Item<"backend">) => Item<"backend">;

/** A pod's move waits for one slice of other work at each of its few steps. */
const SLICE_MS = 0.5;

function* lazily(changes: readonly BackendChange[], upToDate: UpToDate): Generator<BackendChange> {
  for (const [id, backend] of changes) yield [id, backend && upToDate(backend)];
}

/** The running HAProxy, and the agent's record of what it holds. Only `movePods` may overlap other calls. */
export class RunningProxy {
  running: Running = nothingRunning();
  /** Why the record cannot be relied on, so that only a reload will do. */
  doubt: string | undefined = "the agent has not configured this HAProxy yet";
  /** While it is set, collects the ids of the items that change. */
  touched: Set<string> | undefined;
  readonly saver: Saver;
  readonly api: RuntimeApi;
  readonly pacer = new Pacer(SLICE_MS, () => this.running.items.size > 0);
  readonly #cutoffs: Cutoffs;
  #lastTurn: Promise<unknown> = Promise.resolve();
  /** During a reload, the worker that the record describes. Its successor may answer on the same socket. */
  #outgoing: { pid: string | undefined } | undefined;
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
    await this.inTurn(() => this.verify());
    return summary.setAside;
  }

  /** After `adopt`, loads the earlier agent's items and returns their ids. Those equal to `wanted` share memory. */
  recall(wanted: ItemSet): Iterable<string> {
    if (this.#areItemsLoaded) return [];
    this.#areItemsLoaded = true;
    const items = readItems(this.folder, wanted);
    if (!items) this.doubt ??= "the record of what HAProxy holds is damaged";
    for (const [id, item] of items ?? []) recordItem(this.running, id, item);
    return this.running.items.keys();
  }

  /** Whatever reads or changes servers or the token does so in turns, which are short and in the order of asking. */
  inTurn<T>(work: () => Promise<T>): Promise<T> {
    const turn = this.#lastTurn.then(work);
    // A turn without commands would otherwise never let the event loop turn.
    this.#lastTurn = turn.catch(() => {}).then(() => this.pacer.pauseIfDue());
    return turn;
  }

  /** Notices an HAProxy that was restarted or reloaded by someone else. Call it in a turn. */
  async verify(): Promise<void> {
    const generation = await this.api.generation().catch(() => undefined);
    if (generation !== this.#generation) this.doubt ??= "HAProxy does not hold the state that the agent last gave it";
  }

  /** Returns whether it took any command. */
  async apply({ steps, effects }: Plan<Step | BackendStep>, version: number, upToDate: UpToDate): Promise<boolean> {
    let isMarked = false;
    await this.api.withSession(async (session) => {
      for (const step of steps) {
        if (!("backends" in step)) {
          if (!isMarked) await this.inTurn(() => this.#perform([], session));
          isMarked = true;
          await this.api.perform([step], session);
          continue;
        }
        const changes = lazily(step.backends, upToDate);
        for (let isLast = false; !isLast; ) {
          const plan = await this.inTurn(() => this.#changeBackends(changes, version, session));
          isMarked ||= plan.steps.length > 0;
          isLast = plan.isLast;
        }
      }
    });
    await this.pacer.run(this.#record(effects));
    return isMarked;
  }

  /** One turn of changes to servers alone. Returns whether it took any command, or undefined if none can be sent now. */
  movePods(changes: Iterator<BackendChange>, version: number): Promise<boolean | undefined> {
    const move = async (session: Session): Promise<boolean | undefined> => {
      if (this.doubt) return undefined;
      if (this.#outgoing) {
        const pid = await this.api.worker(session).catch(() => undefined);
        if (!pid || pid !== this.#outgoing.pid) return undefined;
      }
      return (await this.#changeBackends(changes, version, session)).steps.length > 0;
    };
    return this.inTurn(() => this.api.withSession(move));
  }

  async #changeBackends(changes: Iterator<BackendChange>, version: number, session: Session) {
    try {
      const plan = planBackends(this.running, changes, version);
      if (plan.reload) throw new Error(plan.reload);
      if (plan.steps.length > 0) await this.#perform(plan.steps, session);
      finish(this.#record(plan.effects));
      return plan;
    } catch (error) {
      // Before the turn ends, so that the next builds on nothing that is half done.
      this.doubtAfter(error);
      throw error;
    }
  }

  doubtAfter(error: unknown): string {
    this.doubt ??= `${FAILED_UPDATE}: ${errorText(error)}`;
    return this.doubt;
  }

  /** If this agent dies before it saves, the new token tells the next one that the saved record is out of date. */
  async #perform(steps: readonly Step[], session: Session): Promise<void> {
    const generation = randomUUID();
    await this.api.perform(steps, session, generation);
    // Only now, as a save that began meanwhile has the items from before.
    this.#generation = generation;
  }

  *#record(effects: Effects): Work {
    for (const [id, item] of effects.items) {
      const before = this.running.items.get(id);
      this.saver.note(id, item ?? before);
      this.#cutoffs.note(before, item);
      this.touched?.add(id);
      yield;
    }
    for (const name of effects.standIns.keys()) this.touched?.add(`entry ${STAND_IN_MAP} ${name}`);
    yield* recordEffects(this.running, effects);
  }

  async sweep(version: number, timeoutMs: number, wanted?: ReadonlySet<string>): Promise<void> {
    await drain(this, version, timeoutMs, wanted);
    if (!wanted) await this.#cutoffs.sweep();
  }

  /**
   * Loads the items. If HAProxy refuses them, the old worker goes on and the files are put back.
   * Pods move in the old worker meanwhile, so `catchUp` must have them moved again in the new one, whose clients wait for that.
   */
  async reload(items: ItemSet, upToDate: UpToDate, catchUp: () => Promise<void>): Promise<Refusal | undefined> {
    const frontends = this.doubt ? await this.api.frontends().catch(() => []) : [];
    const blamed = await unbindable(this.running.items, items, frontends);
    if (blamed.length > 0) return { blamed, alerts: blamed.map(({ reason }) => reason) };
    this.saver.cancel();
    const [before, loaded] = [this.running.items, await this.pacer.run(freshlyLoaded(items, upToDate))];
    await this.pacer.run(writeFiles(this.folder, loaded.items.values(), { isUntried: true }));
    const pid = await this.api.worker().catch(() => undefined);
    await this.inTurn(async () => (this.#outgoing = { pid }));
    try {
      const { succeeded, log } = await withQuicPaused(this.api, before, () => this.master.reload());
      if (!succeeded) {
        await this.pacer.run(this.#restoringFiles());
        return { blamed: blameAlerts(log, loaded.items), alerts: alertsOf(log) };
      }
      await this.inTurn(() => this.#switchTo(loaded, pid));
      for (const warning of log.match(/^\[WARNING\].*$/gm) ?? []) this.master.log.debug(warning);
    } finally {
      this.#outgoing = undefined;
      await catchUp();
    }
    await this.inTurn(() => this.api.run([END_CATCH_UP]));
    await this.pacer.run(this.#cutoffs.noteReload(before, loaded.items));
    return undefined;
  }

  async #switchTo(loaded: Running, predecessor: string | undefined): Promise<void> {
    this.doubt ??= "a reload was not seen through";
    this.folder.markUntried(false);
    if (this.running.items.size === 0) {
      await endHandover(this.folder.path).catch((err) => this.master.log.debug({ err }, "the handover was not ended"));
    }
    [this.running, this.#generation, this.#outgoing] = [loaded, randomUUID(), undefined];
    this.saver.noteReload();
    await this.api.greet(this.#generation, predecessor);
    this.doubt = undefined;
  }

  /** Replaces files that HAProxy has not accepted, so that it can start alone. */
  restoreFiles(): void {
    finish(this.#restoringFiles());
  }

  *#restoringFiles(): Work {
    if (this.folder.isStartable) return;
    const items = this.running.items.size > 0 ? this.running.items : readItems(this.folder);
    this.saver.cancel();
    if (items) yield* writeFiles(this.folder, items.values());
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
