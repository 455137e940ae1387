import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import type { Desired } from "../../shared/app/desired.ts";
import { formatCidr, isWithin } from "../../shared/base/addresses.ts";
import type { Log } from "../../shared/io/log.ts";
import type { RunningProxy } from "../haproxy/proxy.ts";
import { Pacer } from "../pacer.ts";
import { makeReportFolder, NEXT_REPORT_MS, takeReports } from "../reports.ts";
import { Ledger } from "./ledger.ts";
import { HAWSER_NAMES, ingressNginxNames, type Naming } from "./namings.ts";
import { printNginxGauges } from "./nginx-gauges.ts";

/** Without scrapes too, so that HAProxy holds little and loses little if it dies. */
const TAKE_EVERY_MS = 10_000;
/** A change waits no longer than this for any work here. */
const SLICE_MS = 0.25;
const CHUNK = 8192;

/** Takes HAProxy's counts, and serves them. */
export class RequestMetrics {
  readonly ledger = new Ledger();
  readonly #nginxNames: Naming;
  readonly #pacer = new Pacer(SLICE_MS);
  #taking = Promise.resolve(false);

  constructor(
    readonly desired: Desired,
    readonly proxy: RunningProxy,
    /** Until the routes are known, the counts wait in HAProxy. */
    readonly knowsRoutes: () => boolean,
    readonly log: Log,
  ) {
    this.#nginxNames = ingressNginxNames(desired.runtime.get().pod);
    void this.#takeInTurn();
    setInterval(() => this.#takeInTurn(), TAKE_EVERY_MS).unref();
  }

  get #settings() {
    return this.desired.cluster.configuration.get().settings.metrics;
  }

  /** They name every tenant's routes, as HAProxy's own metrics do. */
  async *scrape(client: string): AsyncGenerator<string> {
    const { allowedSources, ingressNginxNames: hasNginxNames } = this.#settings;
    if (allowedSources.length > 0 && !isWithin(allowedSources.map(formatCidr), client)) return;
    // A report that has been waiting is old. Taking it has its thread write the rest.
    if (await this.#takeInTurn()) await sleep(NEXT_REPORT_MS).then(() => this.#takeInTurn());
    const gauges = hasNginxNames ? [printNginxGauges(this.proxy.running.items, this.desired.runtime.get().pod)] : [];
    let chunk = "";
    for (const texts of [...this.ledger.tallies.map((tally) => tally.print()), ...gauges]) {
      for await (const text of texts) {
        chunk += text;
        if (chunk.length < CHUNK) continue;
        yield chunk;
        chunk = await nextTurn("");
      }
    }
    yield chunk;
  }

  /** Whether there was a report. */
  #takeInTurn(): Promise<boolean> {
    this.#taking = this.#taking
      .then(() => this.#take())
      .catch((err) => {
        this.log.warn({ err }, "could not take HAProxy's counts");
        return false;
      });
    return this.#taking;
  }

  async #take(): Promise<boolean> {
    const { stateDir } = this.desired.runtime.get();
    const { requests, ingressNginxNames: hasNginxNames } = this.#settings;
    this.ledger.use(requests ? [HAWSER_NAMES, ...(hasNginxNames ? [this.#nginxNames] : [])] : []);
    makeReportFolder(stateDir);
    let hasTaken = false;
    for await (const lines of this.knowsRoutes() ? takeReports(stateDir, "counts") : []) {
      await this.#pacer.run(this.ledger.add(lines));
      hasTaken = true;
    }
    await this.#pacer.run(this.ledger.sweep());
    return hasTaken;
  }
}
