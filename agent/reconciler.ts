import type { Desired } from "../shared/app/desired.ts";
import type { Inbox } from "../shared/app/inbox.ts";
import type { Origin } from "../shared/base/printer.ts";
import { filtered, type Work } from "../shared/base/work.ts";
import { type Item, idOf, isProxyItem } from "../shared/haproxy/items.ts";
import { mendedParts, untriedParts } from "../shared/haproxy/plan/blame.ts";
import { pauseAfterReload } from "../shared/haproxy/plan/pace.ts";
import { changesDuringPendingReload } from "../shared/haproxy/plan/pending-reload.ts";
import { planChanges } from "../shared/haproxy/plan/plan.ts";
import type { Log } from "../shared/io/log.ts";
import type { ConfigurationKeeper } from "./configuration.ts";
import { FAILED_UPDATE, type Refusal, type RunningProxy } from "./haproxy/proxy.ts";
import type { Lane } from "./lane.ts";
import type { Metrics } from "./metrics.ts";
import { type NoticeListener, Notices } from "./notices.ts";
import type { OwnersKeeper } from "./owners.ts";
import { leaveOutRefused, type Suspect } from "./search.ts";
import type { Source } from "./sources/source.ts";

export interface ReconcilerParts {
  source: Pick<Source, "isFetching" | "told">;
  desired: Desired;
  inbox: Inbox;
  lane: Lane;
  proxy: RunningProxy;
  keeper: ConfigurationKeeper;
  owners: OwnersKeeper;
  listeners: readonly NoticeListener[];
  metrics: Metrics;
  log: Log;
}

interface ReloadReason {
  /** One of a few words, for the metric. */
  label: string;
  text: string;
}

const SEARCH: ReloadReason = { label: "search", text: "looking for the part that HAProxy refused" };

/**
 * One pass brings HAProxy to the desired state: by runtime commands where it can, by a paced reload otherwise.
 * It works in slices, between which the lane moves pods.
 */
export class Reconciler {
  /** When the reload that is waiting for its turn may happen, on the clock of `performance.now`. */
  reloadDueAt: number | undefined;
  readonly #wanted = new Map<string, Item>();
  /** Findings are sent out only after a reload, since the search for a refused part raises some for a moment. */
  readonly #notices = new Notices();
  /** The ids that have changed since the last pass, and those that earlier passes left for a reload. */
  readonly #pending = new Set<string>();
  readonly #waiting = new Set<string>();
  /** While the graph, or what the listeners have heard, is a mixture of two states. */
  #isComputing = false;
  readonly #readers: (() => void)[] = [];
  /** Whether the graph has taken an object for missing that is only being fetched. */
  #isIncomplete = false;
  #keeperFindings: string[] = [];
  #lastReload = { at: Number.NEGATIVE_INFINITY, oldWorkers: 0, failures: 0 };

  constructor(readonly parts: ReconcilerParts) {}

  get isInSync(): boolean {
    const isComputed = !this.#isComputing && !this.#isIncomplete;
    return isComputed && this.#pending.size + this.#waiting.size === 0 && this.parts.proxy.doubt === undefined;
  }

  /** Resolves at a moment when the graph may be read. */
  async settled(): Promise<void> {
    if (this.#isComputing) await new Promise<void>((resume) => this.#readers.push(resume));
  }

  /** Follows the settings, so that shortening the interval ends a long wait. */
  get #nextReloadAt(): number {
    const { reload } = this.parts.desired.cluster.configuration.get().settings;
    const { at, oldWorkers, failures } = this.#lastReload;
    return at + pauseAfterReload(reload, oldWorkers, failures);
  }

  async pass(): Promise<void> {
    const { proxy, keeper, metrics } = this.parts;
    const stopTimer = metrics.reconcileSeconds.startTimer();
    await this.#compute(this.#takeUp());
    this.reloadDueAt = undefined;
    // The arrival of what is being fetched starts the next pass.
    if (this.#isIncomplete) return;
    if (this.isInSync) return keeper.confirm();
    const reason = this.#resyncReason() ?? (await this.#updateAtRuntime());
    if (reason && performance.now() >= this.#nextReloadAt) await this.#reload(reason);
    if (!this.isInSync && !proxy.doubt && !this.#isIncomplete) await this.#applyDuringPendingReload();
    if (this.#notices.hasNews) await this.#compute(this.#notices.tell(this.parts.listeners));
    this.reloadDueAt = this.isInSync ? undefined : this.#nextReloadAt;
    if (this.isInSync) keeper.confirm();
    stopTimer();
  }

  /** Objects that come meanwhile are held back. */
  async #compute(work: Work): Promise<void> {
    const { inbox, proxy } = this.parts;
    this.#isComputing = true;
    inbox.hold();
    try {
      await proxy.pacer.run(work);
    } finally {
      this.#isComputing = false;
      for (const resume of this.#readers.splice(0)) resume();
      await proxy.pacer.run(inbox.release());
    }
  }

  *#takeUp(): Work {
    const { proxy, owners, inbox, source, listeners } = this.parts;
    owners.load();
    yield* this.#collecting();
    yield* owners.note();
    if (this.#isIncomplete) return;
    // What an earlier agent left in HAProxy may no longer be wanted.
    for (const id of proxy.recall(this.#wanted)) this.#pending.add(id);
    yield* this.#notices.tell(listeners);
    if (!inbox.holdsAnswer) source.told?.();
  }

  #collect(): Promise<void> {
    return this.#compute(this.#collecting());
  }

  *#collecting(): Work {
    const { desired, keeper, inbox, lane, source } = this.parts;
    keeper.update();
    const forgetMoves = lane.moves.begin();
    for (const id of yield* desired.settling()) {
      const item = desired.items.get(id);
      const known = item ?? this.#wanted.get(id);
      if (!known || !isProxyItem(known)) this.#notices.set(id, item);
      else {
        if (item) this.#wanted.set(id, item);
        else this.#wanted.delete(id);
        this.#pending.add(id);
      }
      yield;
    }
    forgetMoves();
    for (const id of lane.touched) this.#pending.add(id);
    lane.touched.clear();
    this.#isIncomplete = source.isFetching === true || inbox.holdsAnswer;
    keeper.noteSnippets(desired.adminSnippets.isFailing);
    const findings = new Map(
      keeper.findings.map((finding): Item => ({ kind: "finding", finding })).map((item) => [idOf(item), item]),
    );
    for (const id of [...this.#keeperFindings, ...findings.keys()]) this.#notices.set(id, findings.get(id));
    this.#keeperFindings = [...findings.keys()];
  }

  #resyncReason(): ReloadReason | undefined {
    const { doubt, running } = this.parts.proxy;
    const label = running.items.size === 0 ? "start" : doubt?.startsWith(FAILED_UPDATE) ? "runtime_error" : "resync";
    return doubt === undefined ? undefined : { label, text: doubt };
  }

  /** Applies what need not wait for the reload. */
  async #applyDuringPendingReload(): Promise<void> {
    const { proxy, desired } = this.parts;
    const ids = { arrived: this.#pending, waiting: this.#waiting };
    const { version } = desired.runtime.get();
    const independent = await proxy.pacer.run(changesDuringPendingReload(proxy.running, this.#wanted, ids, version));
    await proxy.pacer.run(this.#postpone());
    await this.#updateAtRuntime(independent);
  }

  *#postpone(): Work {
    for (const id of this.#pending) yield void this.#waiting.add(id);
    this.#pending.clear();
  }

  *#outstanding(): Generator<string> {
    yield* this.#waiting;
    for (const id of this.#pending) if (!this.#waiting.has(id)) yield id;
  }

  #caughtUp(): void {
    this.#pending.clear();
    this.#waiting.clear();
  }

  /** Applies all changes, or `only` some. Returns the reason if only a reload will do. */
  async #updateAtRuntime(only?: ReadonlySet<string>): Promise<ReloadReason | undefined> {
    const { proxy, desired, lane, metrics, log } = this.parts;
    const { version } = desired.runtime.get();
    const isAsked = (id: string): boolean => (only ? only.has(id) : this.#pending.has(id) || this.#waiting.has(id));
    const isReturning = (name: string): boolean =>
      isAsked(`backend ${name}`) && !proxy.running.items.has(`backend ${name}`);
    try {
      const returning = await proxy.pacer.run(filtered(proxy.running.retired.keys(), isReturning));
      await proxy.sweep(version, Number.POSITIVE_INFINITY, new Set(returning));
      const plan = await proxy.pacer.run(
        planChanges(proxy.running, this.#wanted, only ?? this.#outstanding(), version),
      );
      if (plan.reload) return { label: plan.reloadFor ?? "config", text: plan.reload };
      const hasChanged = await proxy.apply(plan, version, lane.upToDate);
      if (!only) this.#caughtUp();
      if (!hasChanged) return undefined;
      metrics.runtimeUpdates.inc();
      log.debug({ steps: plan.steps.length }, "updated HAProxy at runtime");
      return undefined;
    } catch (error) {
      return { label: "runtime_error", text: proxy.doubtAfter(error) };
    }
  }

  async #reload(reason: ReloadReason): Promise<void> {
    const { proxy, desired, metrics, log } = this.parts;
    const mended = mendedParts(desired.setAside.entries(), proxy.running.items, this.#wanted);
    for (const part of mended) desired.setAside.set(part, undefined);
    if (mended.length > 0) await this.#collect();
    try {
      const refusal = await this.#load(reason);
      if (refusal && !(await leaveOutRefused(this.#suspectsOf(refusal), () => this.#isAccepted())))
        await this.#collect();
    } catch (error) {
      metrics.reloads.inc({ reason: reason.label, result: "failed" });
      log.error({ err: error }, "could not reload HAProxy; trying again");
      await this.#collect();
      await proxy.inTurn(() => proxy.verify());
    }
    const failures = this.isInSync ? 0 : this.#lastReload.failures + 1;
    const oldWorkers = await proxy.master.oldWorkers().catch(() => 0);
    this.#lastReload = { at: performance.now(), oldWorkers, failures };
  }

  /** Tries until HAProxy accepts, setting aside more each time. Returns the refusal that names nothing to blame. */
  async #load(reason: ReloadReason): Promise<Refusal | undefined> {
    const { proxy, lane, metrics, log } = this.parts;
    for (;;) {
      log.info({ reason: reason.text }, "reloading HAProxy");
      const refusal = await proxy.reload(this.#wanted, lane.upToDate, () => lane.catchUp());
      metrics.reloads.inc({ reason: reason.label, result: refusal ? "refused" : "loaded" });
      if (!refusal) return void this.#caughtUp();
      log.warn({ alerts: refusal.alerts }, "HAProxy refused the configuration");
      if (!this.#setAside(refusal)) return refusal;
      if (await this.#isDoneAtRuntime()) return undefined;
    }
  }

  async #isDoneAtRuntime(): Promise<boolean> {
    await this.#collect();
    return !this.parts.proxy.doubt && !(await this.#updateAtRuntime());
  }

  async #isAccepted(): Promise<boolean> {
    return (await this.#isDoneAtRuntime()) || !(await this.#load(SEARCH));
  }

  /** Leaves out the parts of the configuration that HAProxy's alerts name. False if they name no new one. */
  #setAside({ blamed }: Refusal): boolean {
    const { desired, keeper } = this.parts;
    const fresh = blamed.filter(({ origin }) => desired.setAside.get(origin.part) === undefined);
    const ofSettings = fresh.find(({ origin }) => origin.part.startsWith("settings"));
    if (ofSettings && keeper.reject(ofSettings.reason)) return true;
    for (const { origin, reason } of fresh) desired.setAside.set(origin.part, reason);
    return fresh.length > 0;
  }

  /** What HAProxy has never accepted, in groups, the likeliest first. */
  #suspectsOf({ alerts }: Refusal): Suspect[][] {
    const { desired, keeper, proxy } = this.parts;
    // A port that an object asked for is blamed earlier, so this is one of the pod's own and no object is at fault.
    if (alerts.some((alert) => alert.includes("cannot bind"))) return [];
    const reason = alerts[0] ?? "it gave no reason";
    const suspects = (origins: Origin[]): Suspect[] =>
      origins
        .filter(({ part }) => desired.setAside.get(part) === undefined)
        .map(({ part }) => ({
          leaveOut: () => desired.setAside.set(part, reason),
          putBack: () => desired.setAside.set(part, undefined),
        }));
    const { hinted, all } = untriedParts(proxy.running.items, this.#wanted, reason);
    const settings: Suspect = { leaveOut: () => keeper.reject(reason), putBack: () => keeper.retry() };
    if (!keeper.isUntried) return [suspects(hinted), suspects(all)];
    // Without last good settings, leaving out the settings drops every route and always succeeds, so they come last.
    const others = all.filter(({ part }) => !part.startsWith("settings"));
    if (!keeper.hasLastGood) return [suspects(hinted), suspects(others), [settings]];
    return [suspects(hinted), [settings], suspects(all), [settings, ...suspects(all)]];
  }
}
