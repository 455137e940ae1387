import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";

const FEATURES = fileURLToPath(new URL("../shared/haproxy/features", import.meta.url));

/** The features' Lua, by its path below the state folder's `lua/`. A file in a `lib` folder is a module. */
export function luaFiles() {
  const paths = readdirSync(FEATURES, { recursive: true }).filter((path) => path.endsWith(".lua"));
  const byName = new Map(
    paths.map((path) => [/(^|\/)lib\//.test(path) ? `lib/${basename(path)}` : basename(path), path]),
  );
  if (byName.size < paths.length) throw new Error("two Lua files have the same name");
  return Object.fromEntries(
    [...byName].sort().map(([name, path]) => [name, readFileSync(join(FEATURES, path), "utf8")]),
  );
}
