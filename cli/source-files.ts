import { existsSync, readFileSync } from "node:fs";
import { isAbsolute, join, relative, sep } from "node:path";
import { decodeText } from "../shared/base/decode.ts";

const KUSTOMIZATIONS = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/** Code scanning wants paths from the repository's root, which is where pipelines run. */
export function pathInRepository(file: string): string | undefined {
  const path = relative(process.cwd(), file).split(sep);
  return path[0] === ".." || isAbsolute(path.join(sep)) ? undefined : path.join("/");
}

function says(file: string, pattern: (text: string) => boolean): boolean {
  return existsSync(file) && pattern(decodeText(readFileSync(file)));
}

/** Helm names a file from its chart and Kustomize from its folder. Neither says where that is, so it may not be found. */
export function sourceInRepository(source: string): string | undefined {
  const [chart = "", ...inChart] = source.split("/");
  const isThatChart = (text: string): boolean => /^name:\s*["']?([\w.-]+)/m.exec(text)?.[1] === chart;
  const charts = [chart, join("charts", chart), "."].filter((folder) => says(join(folder, "Chart.yaml"), isThatChart));
  // One that does not ask for origins cannot be the kustomization that was built.
  const isBuiltHere = KUSTOMIZATIONS.some((name) => says(name, (text) => text.includes("originAnnotations")));
  const candidates = [
    ...charts.slice(0, 1).map((folder) => join(folder, ...inChart)),
    ...(isBuiltHere ? [source] : []),
  ];
  const found = candidates.find((path) => existsSync(path));
  return found && pathInRepository(found);
}
