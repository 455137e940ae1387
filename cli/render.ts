import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { StateFolder } from "../agent/haproxy/state-folder.ts";
import { describeRuntime, type ListenOptions } from "../agent/runtime.ts";
import { Desired } from "../shared/app/desired.ts";
import { describeObject, type Finding, isError } from "../shared/base/findings.ts";
import { CONFIG_FILE, printFiles } from "../shared/haproxy/files.ts";
import { CERTIFICATE_LIST } from "../shared/haproxy/runtime.ts";
import { loadOffline } from "./offline.ts";
import type { JudgingOptions } from "./options.ts";
import { textLine } from "./reports.ts";
import { replaceKeys, replacePasswords } from "./stand-ins.ts";
import { visible } from "./visible.ts";

export interface RenderOptions extends JudgingOptions, ListenOptions {
  stateDir: string;
  out?: string;
  showSecrets?: boolean;
  haproxyVersion: string;
}

/** Writing removes stale maps and certificates, so the folder must hold nobody else's. */
function outputFolder(path: string): StateFolder {
  const names = existsSync(path) ? readdirSync(path) : [];
  if (names.includes("master.sock")) throw new Error(`${path} is the state folder of an agent. Choose another.`);
  const isOwn =
    names.includes(CONFIG_FILE) && readFileSync(join(path, CONFIG_FILE), "utf8").includes("Written by hawser");
  const taken = names.find((name) => [CONFIG_FILE, "maps", "certificates"].includes(name));
  if (taken && !isOwn) throw new Error(`${join(path, taken)} was not written by hawser. Choose an empty folder.`);
  return new StateFolder(path);
}

/** The other files follow as comments, so that the whole is still a configuration. */
function asOneText(files: ReadonlyMap<string, string>, showSecrets: boolean): string {
  const isShown = (path: string): boolean =>
    path === CERTIFICATE_LIST || path.startsWith("maps/") || (showSecrets && path.startsWith("certificates/"));
  const others = [...files]
    .filter(([path, content]) => isShown(path) && content !== "")
    .map(([path, content]) => `\n# ==> ${path} <==\n# ${content.trimEnd().replaceAll("\n", "\n# ")}\n`);
  return [files.get(CONFIG_FILE), ...others].join("");
}

/** Prints what the agent would give HAProxy. Findings go to standard error. */
export async function render(inputs: string[], options: RenderOptions): Promise<void> {
  const { cluster, findings } = await loadOffline(inputs, options);
  const { out, showSecrets = false } = options;
  const folder = out === undefined ? undefined : outputFolder(out);
  const [major = 0, minor = 0] = options.haproxyVersion.split(".").map(Number);
  const runtime = await describeRuntime(options, out ?? options.stateDir, folder);
  const desired = new Desired(cluster, { ...runtime, version: major * 100 + minor });
  desired.settle();

  for (const finding of findings) console.error(textLine(finding));
  const lineOf = ({ object, message }: Finding): string => `${describeObject(object)}: ${message}`;
  const told = new Set(findings.map(lineOf));
  const more = [...desired.items.values()].flatMap((item) =>
    item.kind === "finding" && !told.has(lineOf(item.finding)) ? [item.finding] : [],
  );
  for (const one of more) console.error(`${one.severity}: ${visible(lineOf(one))} [${one.code}]`);

  if (!showSecrets) {
    replacePasswords(cluster);
    desired.settle();
  }
  const files = printFiles(desired.items);
  if (!showSecrets) replaceKeys(files, runtime.fallbackCertificate);
  if (folder) {
    for (const [path, content] of files) folder.write(path, content);
    folder.keepOnly(files);
  } else process.stdout.write(asOneText(files, showSecrets));
  process.exitCode = [...findings, ...more].some(isError) ? 1 : 0;
}
