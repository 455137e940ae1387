import type { Cluster } from "../shared/app/cluster.ts";
import { byText } from "../shared/base/digest.ts";
import { describeObject, type Finding, isError } from "../shared/base/findings.ts";
import { type AnyObject, refOf } from "../shared/base/objects.ts";
import { assembleCluster, baseSettings } from "./assemble.ts";
import { type FiledManifest, type LocatedFinding, readInputs } from "./inputs.ts";
import type { JudgingOptions } from "./options.ts";
import { releaseIn } from "./settings-file.ts";
import { judgeOf } from "./verdicts.ts";

export interface Offline {
  cluster: Cluster;
  /** The objects among the inputs, each in its last form. */
  manifests: FiledManifest[];
  /** Those that the chart would make of `--settings`, unless an input replaces them. */
  ofValues: FiledManifest[];
  findings: LocatedFinding[];
  hasEmptyInput: boolean;
}

export function findingsOn(
  manifests: readonly FiledManifest[],
  judge: (object: AnyObject) => Finding[],
): LocatedFinding[] {
  return manifests.flatMap(({ object, locate, file }) =>
    judge(object).map((finding) => {
      const { annotation, field = ["metadata", "name"], line } = finding;
      return { ...finding, ...locate(annotation ? ["metadata", "annotations", annotation] : field, line), file };
    }),
  );
}

export function byPlace(a: LocatedFinding, b: LocatedFinding): number {
  return byText(a.file, b.file) || a.line - b.line || a.column - b.column;
}

const nameOf = ({ object }: { object: AnyObject }): string => describeObject(refOf(object));

/** Files as the cluster that they would make, applied in the order given, with the verdict on each object. */
export async function loadOffline(
  inputs: readonly string[],
  options: JudgingOptions & { namespace?: string },
): Promise<Offline> {
  const { manifests, faults, hasEmptyInput } = await readInputs(inputs, options.namespace);
  const objects = manifests.map(({ object }) => object);
  const cluster = assembleCluster(objects, options);
  const latest = new Map(manifests.map((manifest) => [nameOf(manifest), manifest]));
  const ofValues = (releaseIn(options)?.manifests ?? [])
    .filter((manifest) => !latest.has(nameOf(manifest)))
    .map((manifest) => ({ ...manifest, file: options.settingsPath ?? "--settings" }));
  const placeOf = ({ file, line, column }: LocatedFinding): string => `${line}:${column}:${file}`;
  const unquoted = new Set(faults.filter((fault) => fault.annotation && isError(fault)).map(placeOf));
  const verdicts = findingsOn([...ofValues, ...manifests], judgeOf(cluster, objects, baseSettings(options)))
    // The advice to quote a value is enough, unless it would still be refused.
    .filter((finding) => isError(finding) || !unquoted.has(placeOf(finding)));
  return {
    cluster,
    manifests: [...latest.values()],
    ofValues,
    hasEmptyInput,
    findings: [...faults, ...verdicts].sort(byPlace),
  };
}
