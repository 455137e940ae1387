import { hostAndPort } from "../base/addresses.ts";
import { digest } from "../base/digest.ts";
import { append } from "../base/multimap.ts";
import { type Code, cfg, comment, type Origin, words } from "../base/printer.ts";
import { finish, STRIDE, sortedBy, type Work } from "../base/work.ts";
import type { Item, ItemSet, Server } from "./items.ts";
import { CERTIFICATE_LIST, DEFAULT_CERTIFICATE, mapPath } from "./runtime.ts";

export const CONFIG_FILE = "haproxy.cfg";

const SECTION =
  /^(global$|(defaults|frontend|backend|listen|userlist|peers|resolvers|ring|cache|http-errors|fcgi-app) )/;

const OWN_FRONTEND = /^frontend (http|https|stats) from /;

/** HAProxy compares an SNI letter by letter, and some clients keep a name's final dot. The last filter names the line. */
export function sniFilters({ host, except = [] }: Item<"sni">): string[] {
  return [...except.map((name) => `!${name}`), `${host}.`, host];
}

export function sniLine(sni: Item<"sni">): string {
  const { certificate, options } = sni;
  return [certificate, options.length > 0 && `[${options.join(" ")}]`, ...sniFilters(sni)].filter(Boolean).join(" ");
}

function serverLine({ name, address, port, ready, options }: Server, guid: Code | undefined): Code {
  return words("server", name, hostAndPort(address, port), ...options, !ready && "disabled", guid);
}

function* indented(lines: readonly Code[], origin?: Origin): Generator<Code> {
  for (const line of lines) {
    const isSection = SECTION.test(line.code);
    if (isSection) yield { code: "" };
    yield { code: isSection ? line.code : `  ${line.code}`, origin: line.origin ?? origin };
  }
}

function* configLines(items: readonly Item[]): Generator<Code> {
  const config = items.find((item) => item.kind === "config");
  // HAProxy carries counters over a reload only for what has an identifier.
  const sharesCounters = config?.lines.some(({ code }) => code.startsWith("shm-stats-file "));
  const guid = (...names: string[]): Code[] => (sharesCounters ? [cfg`guid ${digest(names)}`] : []);
  yield* indented([
    comment("Written by hawser, which overwrites any edit."),
    ...(config?.lines ?? []).flatMap((line) => (OWN_FRONTEND.test(line.code) ? [line, ...guid(line.code)] : [line])),
  ]);
  for (const { name, mode, lines, origin } of items.filter((item) => item.kind === "profile")) {
    const shared = mode === "http" ? (config?.backendLines ?? []) : [];
    yield* indented([cfg`defaults ${name} from hawser`, cfg`mode ${mode}`, ...shared]);
    yield* indented(lines, origin);
  }
  for (const item of items) {
    if (item.kind !== "backend") continue;
    const { name, profile, body, servers, origin } = item;
    const serverLines = servers.map((server) => serverLine(server, guid(name, server.name)[0]));
    yield* indented([cfg`backend ${name} from ${profile}`, ...guid(name), ...body, ...serverLines], origin);
  }
}

/** The lines of the configuration, the certificate list or a map, one at a time, with who answers for each. */
export function* linesOfFile(path: string, items: readonly Item[]): Generator<Code> {
  if (path === CONFIG_FILE) return yield* configLines(items);
  if (path === CERTIFICATE_LIST) yield { code: `${DEFAULT_CERTIFICATE} !*` };
  for (const item of items) {
    const { origin } = item;
    if (item.kind === "entry") yield { code: `${item.key} ${item.value}`, origin };
    else if (item.kind === "sni") yield { code: sniLine(item), origin };
    else if (item.kind === "map") {
      for (const [key, value, own] of item.ordered ?? []) yield { code: `${key} ${value}`, origin: own ?? origin };
    }
  }
}

/** The file of the state folder that the item is, or is a part of. */
export function pathOf(item: Item): string | undefined {
  switch (item.kind) {
    case "config":
    case "profile":
    case "backend":
      return CONFIG_FILE;
    case "map":
      return mapPath(item.name);
    case "entry":
      return mapPath(item.map);
    case "sni":
      return CERTIFICATE_LIST;
    case "file":
      return item.path;
    default:
      return undefined;
  }
}

/** What orders the items of one file. A map comes before its entries. */
function placeOf(item: Item): string {
  if (item.kind === "entry") return item.key;
  if (item.kind === "sni") return item.host;
  return item.kind === "backend" || item.kind === "profile" ? item.name : "";
}

/** A file comes after those that it names. */
function turnOf([path, [first]]: [string, Item[]]): string {
  if (path === CONFIG_FILE) return "3";
  return path === CERTIFICATE_LIST ? "1" : `${first?.kind === "file" ? 0 : 2}${path}`;
}

/** The items of each file, or of `only` some, in the order of printing. */
export function* itemsByFile(items: Iterable<Item>, only?: ReadonlySet<string>): Work<Map<string, Item[]>> {
  const isWanted = (path: string): boolean => !only || only.has(path);
  const groups = new Map([CONFIG_FILE, CERTIFICATE_LIST].filter(isWanted).map((path): [string, Item[]] => [path, []]));
  let seen = 0;
  for (const item of items) {
    const path = pathOf(item);
    if (path && isWanted(path)) append(groups, path, item);
    if (++seen % STRIDE === 0) yield;
  }
  const files = new Map<string, Item[]>();
  for (const [path, group] of yield* sortedBy([...groups], turnOf)) {
    const sorted = yield* sortedBy(group, placeOf);
    // Entries of a map that nobody declares make no file.
    if (sorted[0]?.kind !== "entry") files.set(path, sorted);
  }
  return files;
}

/** Who answers for each line of a file, from the first. One origin stands for a file that is given whole. */
export function originsOfFile(items: ItemSet, path: string): (Origin | undefined)[] {
  const own = finish(itemsByFile(items.values(), new Set([path]))).get(path) ?? [];
  return own[0]?.kind === "file" ? [own[0].origin] : Array.from(linesOfFile(path, own), ({ origin }) => origin);
}

/** The content of the state folder's files, by their path in it. Equal items give equal bytes. */
export function printFiles(items: ItemSet): Map<string, string> {
  const print = (path: string, own: Item[]): string =>
    own[0]?.kind === "file" ? own[0].content : Array.from(linesOfFile(path, own), ({ code }) => `${code}\n`).join("");
  return new Map([...finish(itemsByFile(items.values()))].map(([path, own]) => [path, print(path, own)]));
}
