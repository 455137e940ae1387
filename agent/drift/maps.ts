import { findItem, type Item } from "../../shared/haproxy/items.ts";
import { type Command, command, putEntry } from "../../shared/haproxy/plan/commands.ts";
import { mapPath, STAND_IN_MAP } from "../../shared/haproxy/runtime.ts";
import { type Check, type Drift, type Scope, slicesOf } from "./check.ts";

const KEYS_PER_SLICE = 5000;

function parse(line: string) {
  const [, reference = "", key = "", value = ""] = /^(0x\w+) (\S+) ?(.*)$/s.exec(line) ?? [];
  if (!reference) throw new Error("HAProxy did not list a map");
  return { reference, key, value };
}

/** Half a surrogate pair reaches HAProxy as the replacement character. */
function isSame(listed: string, given: string): boolean {
  return listed === given || listed === Buffer.from(given).toString();
}

function driftOf({ api }: Scope, subject: string, commands: Command[]): Drift[] {
  return commands.length > 0 ? [{ kind: "map", subject, repair: () => api.run(commands) }] : [];
}

async function* checkOrdered({ api, running, touched }: Scope, name: string): Check {
  const entries = findItem(running.items, "map", name)?.ordered ?? [];
  let [position, isEqual] = [0, true];
  for await (const lines of api.list(["show", "map", mapPath(name)])) {
    for (const { key, value } of lines.map(parse)) {
      const [wantedKey = "", wantedValue = ""] = entries[position++] ?? [];
      isEqual &&= isSame(`${key} ${value}`.trim(), `${wantedKey} ${wantedValue}`.trim());
    }
    yield [];
  }
  if ((isEqual && position === entries.length) || touched.has(`map ${name}`)) return;
  const pairs = entries.map(([key, value]) => [key, value] as const);
  yield [{ kind: "map", subject: name, repair: () => api.replaceMap(name, pairs) }];
}

async function* checkEntries(scope: Scope, name: string, keys: readonly string[]): Check {
  const { api, running, touched } = scope;
  const recorded = (key: string): string | undefined =>
    name === STAND_IN_MAP ? running.standIns.get(key) : findItem(running.items, "entry", `${name} ${key}`)?.value;
  const isStale = (key: string): boolean => touched.has(`entry ${name} ${key}`) || touched.has(`map ${name}`);
  const unseen = new Set<string>();
  for (const slice of slicesOf(keys, KEYS_PER_SLICE)) {
    for (const key of slice) unseen.add(key);
    if (unseen.size < keys.length) yield [];
  }
  const repairOf = ({ reference, key, value }: ReturnType<typeof parse>): Command[] => {
    const wanted = recorded(key);
    const isFirst = unseen.delete(key);
    if (wanted !== undefined && isFirst) {
      return isSame(value, wanted) || isStale(key) ? [] : [putEntry(name, key, wanted, true)];
    }
    return isStale(key) ? [] : [command(["del", "map", mapPath(name), `#${reference}`], /^$|not found/)];
  };
  for await (const lines of api.list(["show", "map", mapPath(name)])) {
    yield driftOf(scope, name, lines.map(parse).flatMap(repairOf));
  }
  const missing = [...unseen].flatMap((key) => {
    const wanted = recorded(key);
    return wanted === undefined || isStale(key) ? [] : [putEntry(name, key, wanted, false)];
  });
  if (missing.length > 0) yield driftOf(scope, name, missing);
}

/** `keys` are those of the map's entries when the round began. */
export function checkMap(scope: Scope, { name, ordered }: Item<"map">, keys: readonly string[]): Check {
  return ordered?.length ? checkOrdered(scope, name) : checkEntries(scope, name, keys);
}
