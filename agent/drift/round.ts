import { append } from "../../shared/base/multimap.ts";
import type { Code } from "../../shared/base/printer.ts";
import { type Item, MAP_ROLES } from "../../shared/haproxy/items.ts";
import { command, isStored } from "../../shared/haproxy/plan/commands.ts";
import { mapPath, STAND_IN_MAP } from "../../shared/haproxy/runtime.ts";
import { checkFiles, checkList, removeLeftovers } from "./certificates.ts";
import { type Check, type Scope, slicesOf } from "./check.ts";
import { checkMap } from "./maps.ts";
import { checkServers } from "./servers.ts";

const ITEMS_PER_SLICE = 10_000;

/** The running items, sorted into what each check needs. */
class Inventory {
  readonly files: string[] = [];
  readonly hosts: string[] = [];
  readonly backends: Item<"backend">[] = [];
  readonly maps: Item<"map">[] = [];
  readonly keys = new Map<string, string[]>();
  /** The paths of the maps that an admin's rules write to. */
  readonly written = new Set<string>();

  add(item: Item): void {
    if (item.kind === "entry") append(this.keys, item.map, item.key);
    else if (item.kind === "sni") this.hosts.push(item.host);
    else if (item.kind === "map") this.maps.push(item);
    else if (item.kind === "file" && isStored(item)) this.files.push(item.path);
    else if (item.kind === "profile") this.#noteWrites(item.lines);
    else if (item.kind === "config") this.#noteWrites([...item.lines, ...item.backendLines]);
    else if (item.kind === "backend") {
      this.backends.push(item);
      this.#noteWrites(item.body);
    }
  }

  #noteWrites(lines: readonly Code[]): void {
    for (const { code } of lines) {
      const path = /\b(?:set-map|del-map|add-acl|del-acl)\(([^)]+)\)/.exec(code)?.[1];
      if (path) this.written.add(path);
    }
  }
}

/** Compares all that HAProxy holds with the record. What routes refer to comes first, as in an update. */
export async function* checkAll(scope: Scope): Check {
  const { api, running } = scope;
  const inventory = new Inventory();
  inventory.keys.set(STAND_IN_MAP, [...running.standIns.keys()]);
  for (const slice of slicesOf([...running.items.values()], ITEMS_PER_SLICE)) {
    for (const item of slice) inventory.add(item);
    yield [];
  }
  yield* checkFiles(scope, inventory.files);
  yield* checkList(scope, inventory.hosts);
  yield* removeLeftovers(scope);
  yield* checkServers(scope, inventory.backends);

  const [listing = ""] = await api.run([command(["show", "map"], /^#/)]);
  const sizes = new Map(
    [...listing.matchAll(/^-?\d+ \((\S+)\) .* entry_cnt=(\d+)$/gm)].map(([, ...pair]) => [pair[0], pair[1]]),
  );
  for (const role of MAP_ROLES.filter((one) => one !== "scratch")) {
    for (const map of inventory.maps.filter((one) => one.role === role)) {
      const [path, keys] = [mapPath(map.name), inventory.keys.get(map.name) ?? []];
      const isEmpty = sizes.get(path) === "0" && keys.length === 0 && !map.ordered?.length;
      // HAProxy loads only the maps that its configuration names.
      if (sizes.has(path) && !isEmpty && !inventory.written.has(path)) yield* checkMap(scope, map, keys);
    }
  }
}
