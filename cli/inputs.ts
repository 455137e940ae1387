import { createReadStream, readFileSync, statSync } from "node:fs";
import { type Manifest, type Position, readManifests } from "../shared/api/manifests.ts";
import { decodeText } from "../shared/base/decode.ts";
import { errorText, type Finding } from "../shared/base/findings.ts";
import { manifestFiles } from "../shared/io/manifest-files.ts";
import { visible } from "./visible.ts";

const LARGEST_INPUT_MIB = 128;
export const STANDARD_INPUT = "-";
/** For a finding on a file, or on the whole run. */
export const NO_OBJECT = { kind: "", namespace: "", name: "" };

export type LocatedFinding = Finding & Position & { file: string };
export type FiledManifest = Manifest & { file: string };

interface Inputs {
  manifests: FiledManifest[];
  workloads: object[];
  unserved: { record: object; file: string; line: number }[];
  faults: LocatedFinding[];
  hasEmptyInput: boolean;
}

function filesOf(input: string): string[] {
  if (input === STANDARD_INPUT) return [input];
  const stats = statSync(input, { throwIfNoEntry: false });
  if (!stats) throw new Error(`${input}: there is no such file or folder.`);
  const files = stats.isDirectory() ? manifestFiles(input) : [input];
  if (files.length === 0) throw new Error(`${input}: the folder holds no .yaml, .yml or .json file.`);
  return files;
}

async function readBytes(file: string): Promise<Buffer> {
  const checkSize = (size: number): void => {
    if (size > LARGEST_INPUT_MIB * 2 ** 20) throw new Error(`it is larger than ${LARGEST_INPUT_MIB} MiB. Split it.`);
  };
  const stats = file === STANDARD_INPUT ? undefined : statSync(file);
  if (stats?.isFile()) {
    checkSize(stats.size);
    return readFileSync(file);
  }
  // A pipe does not tell its size.
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of file === STANDARD_INPUT ? process.stdin : createReadStream(file)) {
    size += chunk.length;
    checkSize(size);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** The objects in files, folders and standard input, in the order given, and what kubectl would refuse in them. */
export async function readInputs(inputs: readonly string[], namespace?: string): Promise<Inputs> {
  const [manifests, workloads, faults]: [FiledManifest[], object[], LocatedFinding[]] = [[], [], []];
  const unserved: Inputs["unserved"] = [];
  let hasEmptyInput = false;
  for (const file of new Set(inputs.flatMap(filesOf))) {
    const name = file === STANDARD_INPUT ? "standard input" : visible(file);
    const bytes = await readBytes(file).catch((error) => {
      throw new Error(`${name}: ${errorText(error)}`);
    });
    const text = decodeText(bytes);
    hasEmptyInput ||= text.trim() === "";
    const read = readManifests(text, { mendsQuotes: true, namespace });
    for (const manifest of read.manifests) manifests.push({ ...manifest, file });
    for (const workload of read.workloads) workloads.push(workload);
    for (const one of read.unserved) unserved.push({ ...one, file });
    for (const fault of read.faults)
      faults.push({ severity: "error", code: "InvalidManifest", object: NO_OBJECT, file, ...fault });
    for (const warning of read.warnings) faults.push({ severity: "warning", object: NO_OBJECT, file, ...warning });
    if (bytes.length === 0) console.error(`hawser: ${name} is empty. Did the command that wrote it fail?`);
  }
  return { manifests, workloads, unserved, faults, hasEmptyInput };
}
