import { oneLine } from "../../base/findings.ts";
import type { Code, Origin } from "../../base/printer.ts";
import { SECTION_KEYWORD } from "../../base/template/word-roles.ts";
import { CONFIG_FILE, originsOfFile } from "../files.ts";
import { findItem, type Item, type ItemSet } from "../items.ts";

export interface Blame {
  origin: Origin;
  reason: string;
}

type OriginsOf = (path: string) => (Origin | undefined)[];

export function alertsOf(log: string): string[] {
  return log
    .split(/\n(?=\[)/)
    .filter((entry) => entry.startsWith("[ALERT]") && !/Fatal errors found|Error\(s\) found in/.test(entry))
    .map((entry) => oneLine(entry.replace(/^\[ALERT\]\s+\(\d+\) : (config : )?/, "")));
}

function linesIn(item: Item | undefined): Code[] {
  return item ? [...("lines" in item ? item.lines : []), ...("body" in item ? item.body : [])] : [];
}

/** As in "unable to find table 'x'". */
function namesQuotedBy(alert: string): Set<string | undefined> {
  return new Set([...alert.matchAll(/'([^\s']+)'/g)].map(([, name]) => name));
}

/** The origins of the lines that hold a name which the alert quotes. */
function originsQuotedBy(alert: string, lines: readonly Code[]): Origin[] {
  const names = namesQuotedBy(alert);
  const isQuoted = (code: string): boolean => code.split(/[\s(),@'"]+/).some((word) => names.has(word));
  return lines.flatMap(({ code, origin }) => (origin && !code.startsWith("#") && isQuoted(code) ? [origin] : []));
}

/** The most specific place that an alert names: a file of its own, a line of a list, a line, a backend. */
function originsNamedBy(alert: string, originsIn: OriginsOf, items: ItemSet): (Origin | undefined)[] {
  const named = [...new Set(alert.match(/(?:certificates|maps)\/[\w.-]+/g))].flatMap((path) => {
    const origins = originsIn(path);
    if (origins.length === 1) return origins;
    const line = new RegExp(`${path}:(\\d+)|line (\\d+) (?:of|in) file '[^']*${path}`).exec(alert);
    return line ? [origins[Number(line[1] ?? line[2]) - 1]] : [];
  });
  const lines = [...alert.matchAll(/haproxy\.cfg(?::|' at line )(\d+)/g)].map(
    ([, line]) => originsIn(CONFIG_FILE)[Number(line) - 1],
  );
  const backends = [...alert.matchAll(/(?:proxy|backend|server) (?:section )?'?([\w.:-]+)/gi)].flatMap(
    ([, name]) => findItem(items, "backend", name) ?? [],
  );
  // Leaving out a whole backend closes its routes, so blame one of its annotations if the alert points to one.
  const narrowed = (origin: Origin | undefined): Origin | undefined => {
    const backend = backends.find((one) => one.origin?.part === origin?.part);
    const own = backend ? [...backend.body, ...linesIn(findItem(items, "profile", backend.profile))] : [];
    return originsQuotedBy(alert, own).find(({ annotation }) => annotation) ?? origin;
  };
  return [...named, ...[...lines, ...backends.map(({ origin }) => origin)].map((origin) => origin && narrowed(origin))];
}

/** The objects behind the lines that HAProxy refused. */
export function blameAlerts(log: string, items: ItemSet): Blame[] {
  const known = new Map<string, (Origin | undefined)[]>();
  const originsIn: OriginsOf = (path) => known.get(path) ?? known.set(path, originsOfFile(items, path)).get(path) ?? [];
  return alertsOf(log).flatMap((alert) => {
    const origin = originsNamedBy(alert, originsIn, items).find(Boolean);
    return origin
      ? [{ origin, reason: alert.replace(/(parsing )?\[[^\]]*haproxy\.cfg:\d+\] ?:? ?/g, "").slice(0, 400) }]
      : [];
  });
}

function originsOf(item: Item): (Origin | undefined)[] {
  const entries = item.kind === "map" ? (item.ordered ?? []) : [];
  return [item.origin, ...entries.map(([, , origin]) => origin), ...linesIn(item).map(({ origin }) => origin)];
}

/** The parts that HAProxy has never accepted: the suspects when an alert names no place. */
export function untriedParts(running: ItemSet, desired: ItemSet, alert: string): Record<"hinted" | "all", Origin[]> {
  const accepted = new Set([...running.values()].flatMap(originsOf).map((origin) => origin?.part));
  const untried = (origins: (Origin | undefined)[]): Origin[] => [
    ...new Map(origins.flatMap((one) => (one && !accepted.has(one.part) ? [[one.part, one] as const] : []))).values(),
  ];
  const items = [...desired.values()];
  return { hinted: untried(originsQuotedBy(alert, items.flatMap(linesIn))), all: untried(items.flatMap(originsOf)) };
}

function sectionNames(items: ItemSet): string[] {
  return linesIn(findItem(items, "config")).flatMap(({ code }) => {
    const [keyword = "", name] = code.split(/\s+/, 2);
    return name && (SECTION_KEYWORD.test(keyword) || keyword === "table") ? [name] : [];
  });
}

/** The parts that were refused for want of a section or table which the next reload brings. */
export function mendedParts(setAside: [part: string, reason: string][], running: ItemSet, desired: ItemSet): string[] {
  const present = new Set(sectionNames(running));
  const added = new Set<string | undefined>(sectionNames(desired).filter((name) => !present.has(name)));
  const isMended = (reason: string): boolean =>
    [...namesQuotedBy(reason)].some((name) => added.has(name?.split("/").at(-1)));
  return setAside.flatMap(([part, reason]) => (isMended(reason) ? [part] : []));
}
