import { readdirSync, realpathSync, statSync } from "node:fs";
import { join } from "node:path";

/** The YAML and JSON files below a folder, in name order. Hidden names are skipped, as mounted volumes need. */
export function manifestFiles(folder: string, visited = new Set<string>()): string[] {
  const real = realpathSync(folder);
  if (visited.has(real)) return [];
  visited.add(real);
  return readdirSync(folder)
    .filter((name) => !name.startsWith("."))
    .sort()
    .flatMap((name) => {
      const path = join(folder, name);
      const stats = statSync(path, { throwIfNoEntry: false });
      if (stats?.isDirectory()) return manifestFiles(path, visited);
      return stats?.isFile() && /\.(ya?ml|json)$/i.test(name) ? [path] : [];
    });
}
