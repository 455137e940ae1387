import type { Desired } from "../shared/app/desired.ts";
import { errorText } from "../shared/base/findings.ts";
import type { Origin } from "../shared/base/printer.ts";
import { type Item, idOf, isProxyItem } from "../shared/haproxy/items.ts";
import { mendedParts, untriedParts } from "../shared/haproxy/plan/blame.ts";
import { pauseAfterReload } from "../shared/haproxy/plan/pace.ts";
import { changesDuringPendingReload } from "../shared/haproxy/plan/pending-reload.ts";
import { planChanges } from "../shared/haproxy/plan/plan.ts";
import type { Log } from "../shared/io/log.ts";
import type { ConfigurationKeeper } from "./configuration.ts";
import type { Refusal, RunningProxy } from "./haproxy/proxy.ts";
import type { Metrics } from "./metrics.ts";
import { type NoticeListener, Notices } from "./notices.ts";
import type { OwnersKeeper } from "./owners.ts";
import { leaveOutRefused, type Suspect } from "./search.ts";
import type { Source } from "./sources/source.ts";

export interface ReconcilerParts {
  source: Pick<Source, "isFetching" | "told">;
  desired: Desired;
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

/** One pass brings HAProxy to the desired state: by runtime commands where it can, by a paced reload otherwise. */
export class Reconciler {
  /** When the reload that is waiting for its turn may happen, on the clock of `performance.now`. */
  reloadDueAt: number | undefined;
  readonly #wanted = new Map<string, Item>();
  /** Findings are sent out only after a reload, since the search for a refused part raises some for a moment. */
  readonly #notices = new Notices();
  /** The ids that have changed since the last pass, and those that earlier passes left for a reload. */
  readonly #pending = new Set<string>();
  readonly #waiting = new Set<string>();
  #keeperFindings: string[] = [];
  #lastReload = { at: Number.NEGATIVE_INFINITY, oldWorkers: 0, failures: 0 };

  constructor(readonly parts: ReconcilerParts) {}

  get isInSync(): boolean {
    const { proxy, source } = this.parts;
    return this.#pending.size + this.#waiting.size === 0 && proxy.doubt === undefined && !source.isFetching;
  }

  /** Follows the settings, so that shortening the interval ends a long wait. */
  get #nextReloadAt(): number {
    const { reload } = this.parts.desired.cluster.configuration.get().settings;
    const { at, oldWorkers, failures } = this.#lastReload;
    return at + pauseAfterReload(reload, oldWorkers, failures);
  }

  async pass(): Promise<void> {
    const { proxy, keeper, owners, metrics } = this.parts;
    const stopTimer = metrics.reconcileSeconds.startTimer();
    owners.load();
    this.#collect();
    owners.note();
    this.reloadDueAt = undefined;
    // A Secret or ConfigMap is still being fetched. Its arrival starts the next pass.
    if (this.parts.source.isFetching) return;
    // What an earlier agent left in HAProxy may no longer be wanted.
    for (const id of proxy.recall(this.#wanted)) this.#pending.add(id);
    this.#notices.tell(this.parts.listeners);
    this.parts.source.told?.();
    if (this.isInSync) return keeper.confirm();
    const reason = this.#resyncReason() ?? (await this.#updateAtRuntime());
    if (reason && performance.now() >= this.#nextReloadAt) await this.#reload(reason);
    if (!this.isInSync && !proxy.doubt && !this.parts.source.isFetching) await this.#applyDuringPendingReload();
    this.#notices.tell(this.parts.listeners);
    this.reloadDueAt = this.isInSync ? undefined : this.#nextReloadAt;
    if (this.isInSync) keeper.confirm();
    stopTimer();
  }

  #collect(): void {
    const { desired, keeper } = this.parts;
    keeper.update();
    for (const id of desired.settle()) {
      const item = desired.items.get(id);
      const known = item ?? this.#wanted.get(id);
      if (!known || !isProxyItem(known)) this.#notices.set(id, item);
      else {
        if (item) this.#wanted.set(id, item);
        else this.#wanted.delete(id);
        this.#pending.add(id);
      }
    }
    keeper.noteSnippets(desired.adminSnippets.isFailing);
    const findings = new Map(
      keeper.findings.map((finding): Item => ({ kind: "finding", finding })).map((item) => [idOf(item), item]),
    );
    for (const id of [...this.#keeperFindings, ...findings.keys()]) this.#notices.set(id, findings.get(id));
    this.#keeperFindings = [...findings.keys()];
  }

  #resyncReason(): ReloadReason | undefined {
    const { doubt, running } = this.parts.proxy;
    return doubt === undefined ? undefined : { label: running.items.size === 0 ? "start" : "resync", text: doubt };
  }

  /** Applies what need not wait for the reload. */
  async #applyDuringPendingReload(): Promise<void> {
    const { proxy, desired } = this.parts;
    const ids = { arrived: this.#pending, waiting: this.#waiting };
    const independent = changesDuringPendingReload(proxy.running, this.#wanted, ids, desired.runtime.get().version);
    for (const id of this.#pending) this.#waiting.add(id);
    this.#pending.clear();
    await this.#updateAtRuntime(independent);
  }

  #caughtUp(): void {
    this.#pending.clear();
    this.#waiting.clear();
  }

  /** Applies all changes, or `only` some. Returns the reason if only a reload will do. */
  async #updateAtRuntime(only?: ReadonlySet<string>): Promise<ReloadReason | undefined> {
    const { proxy, desired, metrics, log } = this.parts;
    const { version } = desired.runtime.get();
    const ids = only ?? (this.#waiting.size > 0 ? new Set([...this.#waiting, ...this.#pending]) : this.#pending);
    try {
      const returning = [...proxy.running.retired.keys()].filter((name) => ids.has(`backend ${name}`));
      const isFree = (name: string): boolean => !proxy.running.items.has(`backend ${name}`);
      await proxy.sweep(version, Number.POSITIVE_INFINITY, new Set(returning.filter(isFree)));
      const plan = planChanges(proxy.running, this.#wanted, ids, version);
      if (plan.reload) return { label: plan.reloadFor ?? "config", text: plan.reload };
      await proxy.apply(plan);
      if (!only) this.#caughtUp();
      if (plan.steps.length === 0) return undefined;
      metrics.runtimeUpdates.inc();
      log.debug({ items: plan.effects.items.size }, "updated HAProxy at runtime");
      return undefined;
    } catch (error) {
      proxy.doubt = `a runtime update did not go through: ${errorText(error)}`;
      return { label: "runtime_error", text: proxy.doubt };
    }
  }

  async #reload(reason: ReloadReason): Promise<void> {
    const { proxy, desired, metrics, log } = this.parts;
    for (const part of mendedParts(desired.setAside.entries(), proxy.running.items, this.#wanted)) {
      desired.setAside.set(part, undefined);
    }
    this.#collect();
    try {
      const refusal = await this.#load(reason);
      if (refusal && !(await leaveOutRefused(this.#suspectsOf(refusal), () => this.#isAccepted()))) this.#collect();
    } catch (error) {
      metrics.reloads.inc({ reason: reason.label, result: "failed" });
      log.error({ err: error }, "could not reload HAProxy; trying again");
      this.#collect();
      await proxy.verify();
    }
    const failures = this.isInSync ? 0 : this.#lastReload.failures + 1;
    const oldWorkers = await proxy.master.oldWorkers().catch(() => 0);
    this.#lastReload = { at: performance.now(), oldWorkers, failures };
  }

  /** Tries until HAProxy accepts, setting aside more each time. Returns the refusal that names nothing to blame. */
  async #load(reason: ReloadReason): Promise<Refusal | undefined> {
    const { proxy, metrics, log } = this.parts;
    for (;;) {
      log.info({ reason: reason.text }, "reloading HAProxy");
      const refusal = await proxy.reload(this.#wanted);
      metrics.reloads.inc({ reason: reason.label, result: refusal ? "refused" : "loaded" });
      if (!refusal) return void this.#caughtUp();
      log.warn({ alerts: refusal.alerts }, "HAProxy refused the configuration");
      if (!this.#setAside(refusal)) return refusal;
      if (await this.#isDoneAtRuntime()) return undefined;
    }
  }

  async #isDoneAtRuntime(): Promise<boolean> {
    this.#collect();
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
