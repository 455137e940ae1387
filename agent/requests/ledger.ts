import type { Work } from "../../shared/base/work.ts";
import type { NoticeListener } from "../notices.ts";
import { statusOf } from "../reports.ts";
import type { Naming, Route } from "./namings.ts";
import { type Counts, Tally } from "./tally.ts";

/** A route that an edit has replaced still has answers on their way, for about as long as an old worker lives. */
const LATE_ANSWERS_MS = 15 * 60_000;

/** A line of counting.lua: amounts by their places, then the ending, the method, the side and the route's record. */
const LINE = /^([\d ]+) \t(\S*) (\S*) (\S*) (?:BACKEND:([^|]+)\|\d+\|([^|]+_[0-9a-f]{16})(?:\||$))?/;

function readCounts(text: string): Counts {
  const [numbers, counts]: [string[], Counts] = [text.split(" "), []];
  for (let at = 0; at < numbers.length; at += 2) counts[Number(numbers[at])] = Number(numbers[at + 1]);
  return counts;
}

/** A name without the digest of its host and path. */
const backendOf = (name: string): string => name.slice(0, name.lastIndexOf("_"));

const ownersOf = ({ owner, canary }: Route): string[] => [owner.name, (canary?.owner ?? owner).name];

/** Adds HAProxy's reports up, under labels that come from the routes alone. A series lasts as long as a route of it. */
export class Ledger {
  tallies: Tally[] = [];
  readonly #routes = new Map<string, Route>();
  /** The oldest first. */
  readonly #former = new Map<string, { route: Route; goneAt: number }>();
  /** The former routes whose series may have to go. */
  #unswept = new Set<Route>();

  readonly listener: NoticeListener = (_id, item, previous) => {
    if (previous?.kind === "counted") {
      this.#routes.delete(previous.name);
      this.#former.delete(previous.name);
      this.#former.set(previous.name, { route: previous, goneAt: performance.now() });
      this.#unswept.add(previous);
    }
    if (item?.kind === "counted") this.#routes.set(item.name, item);
  };

  /** Those that stay keep their counts. */
  use(namings: readonly Naming[]): void {
    this.tallies = namings.map((naming) => this.tallies.find((one) => one.naming === naming) ?? new Tally(naming));
  }

  *add(lines: readonly string[]): Work {
    let siblings: Map<string, Route> | undefined;
    for (const line of lines) {
      const [, amounts, ending = "", method = "", side, backend, key] = LINE.exec(line) ?? [];
      const name = `${side || backend}|${key}`;
      let route = this.#routes.get(name) ?? this.#former.get(name)?.route;
      if (route && !this.#routes.has(name)) this.#unswept.add(route);
      if (key && !route) {
        siblings ??= yield* this.#byBackend();
        route = siblings.get(backendOf(name));
      }
      if (!amounts || (key && !route)) continue;
      const counts = readCounts(amounts);
      for (const tally of this.tallies) tally.add(tally.labelsOf(route), statusOf(ending), method, counts);
      yield;
    }
  }

  /** For the answers of a route that went before this agent came: its object's other routes to the same backend. */
  *#byBackend(): Work<Map<string, Route>> {
    const routes = new Map<string, Route>();
    for (const [name, route] of this.#routes) {
      routes.set(backendOf(name), route);
      yield;
    }
    return routes;
  }

  /** Removes the series that no route has any more. */
  *sweep(): Work {
    const gone = this.#unswept;
    this.#unswept = new Set();
    const owners = new Set([...gone].flatMap(ownersOf));
    const living = new Set<string>();
    for (const route of gone.size > 0 ? this.#routes.values() : []) {
      const isKin = ownersOf(route).some((name) => owners.has(name));
      for (const tally of isKin ? this.tallies : []) living.add(tally.labelsOf(route));
      yield;
    }
    for (const route of gone) {
      const dead = this.tallies.filter((tally) => !living.has(tally.labelsOf(route)));
      for (const tally of dead) tally.routes.delete(tally.labelsOf(route));
      if (dead.length === this.tallies.length) this.#former.delete(route.name);
      yield;
    }
    for (const [name, { goneAt }] of this.#former) {
      if (performance.now() - goneAt < LATE_ANSWERS_MS) break;
      this.#former.delete(name);
    }
  }
}
