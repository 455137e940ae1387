import { existsSync } from "node:fs";
import { isAbsolute, join, relative, sep } from "node:path";

const KUSTOMIZATIONS = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/** Code scanning wants paths from the repository's root, which is where pipelines run. */
export function pathInRepository(file: string): string | undefined {
  const path = relative(process.cwd(), file).split(sep);
  return path[0] === ".." || isAbsolute(path.join(sep)) ? undefined : path.join("/");
}

/** Helm names a file from its chart and Kustomize from its folder. Neither says where that is, so it may not be found. */
export function sourceInRepository(source: string): string | undefined {
  const [chart = "", ...inChart] = source.split("/");
  const charts = [chart, join("charts", chart), "."].filter((folder) => existsSync(join(folder, "Chart.yaml")));
  const candidates = [
    ...charts.slice(0, 1).map((folder) => join(folder, ...inChart)),
    ...(KUSTOMIZATIONS.some((name) => existsSync(name)) ? [source] : []),
  ];
  const found = candidates.find((path) => existsSync(path));
  return found && pathInRepository(found);
}
