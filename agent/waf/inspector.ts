import type { Counter, Histogram, Registry } from "prom-client";
import type { Log } from "../../shared/io/log.ts";
import { metricsIn } from "../../shared/io/metrics.ts";
import type { Inspection } from "./message.ts";
import type { Outcome, Pool } from "./pool.ts";
import type { RuleSets } from "./rule-sets.ts";

const MOST_MATCHES_LOGGED = 20;
const LONGEST_FIELD = 300;

/** Picks fields such as `[id "942100"]` from a log line. The last match counts: earlier ones may quote the request. */
function matchOf(line: string): Record<string, string | undefined> {
  const field = (name: string): string | undefined =>
    [...line.matchAll(new RegExp(`\\[${name} "(.*?)"\\]`, "g"))].at(-1)?.[1]?.slice(0, LONGEST_FIELD);
  return { id: field("id"), message: field("msg"), data: field("data"), severity: field("severity") };
}

/** The status and, for a redirect, its location, as shared/haproxy/features/waf/waf.lua reads them. */
function refusalText({ status, location }: NonNullable<Outcome["refusal"]>): string {
  if (location)
    return `${status >= 300 && status < 400 ? status : 302} ${location.replace(/[^!-~]/g, "").slice(0, 2000)}`;
  return String(status >= 200 && status < 600 ? status : 403);
}

/** Gives the verdict on a request, and writes the audit line. */
export class Inspector {
  readonly #results: Counter<"result">;
  readonly #seconds: Histogram;

  constructor(
    readonly sets: RuleSets,
    readonly pool: Pool,
    readonly log: Log,
    registry: Registry,
  ) {
    const { counter, histogram } = metricsIn(registry);
    this.#results = counter("hawser_waf_requests_total", "Inspected requests, by result.", "result");
    this.#seconds = histogram(
      "hawser_waf_inspection_seconds",
      "Time from a request's arrival at the WAF to its verdict.",
      [0.001, 0.0025, 0.01, 0.05, 0.25, 1],
    );
  }

  async verdictOf(request: Inspection): Promise<string> {
    const set = this.sets.get(request.rulesId) ?? (request.rules ? this.#learn(request) : undefined);
    if (!set) return "unknown-rules";
    if ("fault" in set) return this.#fail("invalid_rules");
    const stopClock = this.#seconds.startTimer();
    set.users += 1;
    const outcome = await this.pool.run({ rules: set.rules, request });
    this.sets.release(set);
    stopClock();
    if (!outcome) return this.#fail("overloaded");
    const { refusal, matches } = outcome;
    const result = refusal ? "blocked" : matches.length > 0 ? "detected" : "passed";
    this.#results.inc({ result });
    if (result !== "passed") this.#audit(request, outcome, result);
    return refusal ? refusalText(refusal) : "pass";
  }

  #learn({ rulesId, rules, resource }: Inspection) {
    const set = this.sets.add(rulesId, Buffer.from(rules, "latin1").toString());
    if ("fault" in set) this.log.error({ resource, fault: set.fault }, "the rules cannot be loaded");
    return set;
  }

  #fail(result: string): string {
    this.#results.inc({ result });
    return "failed";
  }

  #audit(request: Inspection, { refusal, matches }: Outcome, action: string): void {
    const { transactionId, resource, client, method, uri, headers } = request;
    const record = {
      action,
      status: refusal?.status,
      transaction_id: transactionId,
      resource,
      client,
      method,
      host: /^host: (.*)/m.exec(headers)?.[1],
      path: uri.split("?", 1)[0],
      matches: matches.slice(-MOST_MATCHES_LOGGED).map(matchOf),
    };
    this.log.warn(record, "rules matched");
  }
}
