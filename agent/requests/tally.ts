import { MEASURES, SUM_AT } from "../../shared/haproxy/features/counting/measures.ts";
import type { Family, Labels, Naming, Route } from "./namings.ts";

/** Laid out as `SUM_AT` says. What was never observed is left out. */
export type Counts = (number | undefined)[];

export function printLabels(labels: Labels): string {
  const escaped = (value: string | number) => String(value).replace(/[\\"]/g, "\\$&").replaceAll("\n", "\\n");
  return Object.entries(labels)
    .map(([name, value]) => `${name}="${escaped(value)}"`)
    .join();
}

export function printHead(name: string, type: string, help: string): string {
  return `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n`;
}

function addTo(total: Counts, counts: Counts): Counts {
  counts.forEach((amount = 0, at) => {
    total[at] = (total[at] ?? 0) + amount;
  });
  return total;
}

function printSeries({ name, type, measure }: Family, labels: string, counts: Counts): string {
  const [{ bounds, perUnit }, at] = [MEASURES[measure], SUM_AT[measure]];
  let [buckets, count] = ["", 0];
  for (let bucket = 0; bucket <= bounds.length; bucket += 1) {
    count += counts[at + 1 + bucket] ?? 0;
    const bound = bounds[bucket];
    if (type === "histogram")
      buckets += `${name}_bucket{${labels},le="${bound ? bound / perUnit : "+Inf"}"} ${count}\n`;
  }
  if (count === 0) return "";
  if (type === "counter") return `${name}{${labels}} ${count}\n`;
  return `${buckets}${name}_sum{${labels}} ${(counts[at] ?? 0) / perUnit}\n${name}_count{${labels}} ${count}\n`;
}

/**
 * The counts under one naming. prom-client cannot add a bucket's count at once, and prints all series in one go,
 * which for thousands of routes would hold up every change.
 */
export class Tally {
  /** By the printed labels of the route, then those of the answer. */
  readonly routes = new Map<string, Map<string, Counts>>();

  constructor(readonly naming: Naming) {}

  labelsOf(route: Route | undefined): string {
    return printLabels(this.naming.routeLabels(route));
  }

  add(routeLabels: string, status: number, method: string, counts: Counts): void {
    const answers = this.routes.get(routeLabels) ?? new Map<string, Counts>();
    const labels = printLabels(this.naming.answerLabels(status, method));
    this.routes.set(routeLabels, answers.set(labels, addTo(answers.get(labels) ?? [], counts)));
  }

  /** Prometheus's text format, a route at a time. */
  *print(): Generator<string> {
    for (const family of this.naming.families) {
      yield printHead(family.name, family.type, family.help);
      for (const [route, answers] of this.routes) {
        if (family.isPerRoute) yield printSeries(family, route, [...answers.values()].reduce(addTo, []));
        else for (const [answer, counts] of answers) yield printSeries(family, `${route},${answer}`, counts);
      }
    }
  }
}
