import { FOR_THE_ADMIN } from "../shared/base/finding-codes.ts";
import { type Finding, isError } from "../shared/base/findings.ts";
import { missingPorts } from "./backend-ports.ts";
import { type LocatedFinding, STANDARD_INPUT } from "./inputs.ts";
import { noticesOn } from "./notices.ts";
import { byPlace, findingsOn, loadOffline, type Offline } from "./offline.ts";
import type { JudgingOptions } from "./options.ts";
import { REPORTS } from "./reports.ts";
import { absentObjects, mistypedClass, nothingJudged, unevaluatedPolicies } from "./unjudged.ts";

export interface CheckOptions extends JudgingOptions {
  format: keyof typeof REPORTS;
  strict?: boolean;
}

/** Those on the whole run stand at the start of its first input. */
function gapsIn(
  { cluster, manifests, findings, hasEmptyInput }: Offline,
  inputs: string[],
  options: CheckOptions,
): LocatedFinding[] {
  const onObjects = findingsOn(manifests, (one) => [
    ...mistypedClass(cluster, one),
    ...unevaluatedPolicies(cluster, one),
  ]);
  const objects = manifests.map(({ object }) => object);
  const isExplained = onObjects.length > 0 || findings.some(({ code }) => code === "InvalidManifest");
  const onRun = [
    ...absentObjects(cluster, options),
    ...(isExplained ? [] : nothingJudged(cluster, objects, hasEmptyInput)),
  ];
  const start = { file: manifests[0]?.file ?? inputs[0] ?? STANDARD_INPUT, line: 1, column: 1 };
  return [...onObjects, ...onRun.map((one) => ({ ...one, ...start }))];
}

export async function check(inputs: string[], options: CheckOptions): Promise<void> {
  const offline = await loadOffline(inputs, options);
  const { cluster, manifests, ofValues } = offline;
  const findings = [
    ...offline.findings,
    ...findingsOn([...ofValues, ...manifests], (object) => missingPorts(cluster, object)),
    ...(options.strict ? gapsIn(offline, inputs, options) : []),
  ].sort(byPlace);
  for (const notice of noticesOn(cluster, options)) console.error(notice);
  console.log(REPORTS[options.format](findings));
  const isAdvice = ({ severity, code }: Finding): boolean => severity === "warning" && !FOR_THE_ADMIN.includes(code);
  const fails = findings.some((one) => isError(one) || (options.strict && isAdvice(one)));
  process.exitCode = fails ? 1 : 0;
}
