import type { Manifest, Position } from "../shared/api/manifests.ts";
import type { Cluster } from "../shared/app/cluster.ts";
import { byText } from "../shared/base/digest.ts";
import { type Finding, isError } from "../shared/base/findings.ts";
import { assembleCluster, baseSettings } from "./assemble.ts";
import { type LocatedFinding, readInputs } from "./inputs.ts";
import type { JudgingOptions } from "./options.ts";
import { judgeOf } from "./verdicts.ts";

function locate(finding: Finding, manifest: Manifest): Position {
  const { annotation, field = ["metadata", "name"] } = finding;
  return manifest.locate(annotation ? ["metadata", "annotations", annotation] : field, finding.line);
}

/** Files as the cluster that they would make, applied in the order given, with the verdict on each object. */
export async function loadOffline(
  inputs: readonly string[],
  options: JudgingOptions & { namespace?: string },
): Promise<{ cluster: Cluster; findings: LocatedFinding[] }> {
  const { manifests, faults: findings } = await readInputs(inputs, options.namespace);
  const objects = manifests.map(({ object }) => object);
  const cluster = assembleCluster(objects, options);
  const judge = judgeOf(cluster, objects, baseSettings(options));
  const placeOf = ({ file, line, column }: LocatedFinding): string => `${line}:${column}:${file}`;
  const unquoted = new Set(findings.filter((fault) => fault.annotation && isError(fault)).map(placeOf));
  for (const manifest of manifests) {
    for (const finding of judge(manifest.object)) {
      const located = { ...finding, ...locate(finding, manifest), file: manifest.file };
      // The advice to quote a value is enough, unless it would still be refused.
      if (isError(located) || !unquoted.has(placeOf(located))) findings.push(located);
    }
  }
  findings.sort((a, b) => byText(a.file, b.file) || a.line - b.line || a.column - b.column);
  return { cluster, findings };
}
