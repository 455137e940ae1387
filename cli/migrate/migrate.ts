import { type Format, printed } from "../report/formats.ts";
import { visible } from "../visible.ts";
import { audit } from "./audit.ts";
import { onlyRelease, planMove } from "./plan.ts";
import { caveatsOf, settingsText, valuesText } from "./print.ts";
import { buildRelease } from "./releases.ts";
import { type MoveOptions, readSource } from "./source.ts";
import { sheetOf } from "./wording.ts";

export interface MigrateOptions extends MoveOptions {
  format: Format;
  printSettings?: boolean;
  printValues?: boolean;
}

interface Outcome {
  text: string;
  isBlocked: boolean;
  /** For standard error, since the text goes into a file. */
  warnings?: string[];
}

/** What is printed stands alone, so it takes nothing from a release that is installed already. */
async function print(inputs: string[], options: MigrateOptions): Promise<Outcome> {
  const read = await readSource(inputs, { ...options, configmap: undefined, needsInstallation: true });
  const source = { ...read, ownMaps: [] };
  const plan = planMove(source);
  const isFound = plan.releases.some(({ installation }) => installation);
  const release = isFound ? buildRelease(source, plan, onlyRelease(plan)) : undefined;
  if (!release?.handover)
    throw new Error(
      "No ingress-nginx was found, nor HAProxy Technologies' controller. Give its Deployment or DaemonSet, or name its ConfigMap with --installation.",
    );
  const { handover } = release;
  const { configMapKey, configMap, original } = handover.installation;
  const { profile } = original;
  if (release.classes.size === 0 && plan.classes.of(profile).length > 0)
    throw new Error(
      `Its classes are unknown. Give its Deployment or DaemonSet, or name them with --class NAME=${profile}.`,
    );
  if (configMapKey && !configMap)
    throw new Error(
      `Its ConfigMap ${configMapKey}, which may hold guards, was not found. Add it to the inputs, or create it empty.`,
    );
  const text = options.printValues ? valuesText(release, handover) : settingsText(release, handover, options.configmap);
  const others = plan.selected.filter(({ installation }) => installation && installation !== handover.installation);
  const hints = others.map(({ name, selector }) => `The release ${name} is printed with --installation ${selector}.`);
  const warnings = [...source.remarks, ...hints, ...caveatsOf(release).filter((line) => line.startsWith("blocking"))];
  return { text, isBlocked: false, warnings };
}

/** What a move to hawser would change. Without inputs it reads the cluster. */
export async function preview(inputs: string[], options: MigrateOptions): Promise<Outcome> {
  if (options.printSettings || options.printValues) return print(inputs, options);
  const report = audit(await readSource(inputs, options));
  const isBlocked = report.summary.objects.blocking > 0 || report.skipped.some(({ isExcluded }) => !isExcluded);
  return { text: printed(report, sheetOf, options.format), isBlocked };
}

export async function migrate(inputs: string[], options: MigrateOptions): Promise<void> {
  const { text, isBlocked, warnings = [] } = await preview(inputs, options);
  for (const warning of warnings) console.error(`hawser: ${visible(warning)}`);
  process.stdout.write(text);
  process.exitCode = isBlocked ? 1 : 0;
}
