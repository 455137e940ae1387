import { chmodSync, mkdirSync } from "node:fs";
import { readdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";

/* The other half of shared/haproxy/features/lib/reports.lua. */

/** Once a report is taken, a thread that has more to tell writes the next one within this time. */
export const NEXT_REPORT_MS = 150;

/** Where HAProxy, which may run as another user of the group, leaves its reports. */
export function makeReportFolder(stateDir: string): void {
  const folder = join(stateDir, "reports");
  if (mkdirSync(folder, { recursive: true })) chmodSync(folder, 0o770);
}

/** The lines of each report that waits. Whatever is given here is gone from the folder, and so is told once. */
export async function* takeReports(stateDir: string, kind: "counts" | "spans"): AsyncGenerator<string[]> {
  const folder = join(stateDir, "reports");
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    const { name } = entry;
    if (!entry.isFile() || !name.startsWith(kind) || name.endsWith(".new")) continue;
    const text = await readFile(join(folder, name), "utf8");
    await rm(join(folder, name));
    yield text.split("\n").slice(0, -1);
  }
}

/**
 * From HAProxy's termination state and status, such as `CH400`. A client that left before the answer gets 400, 503
 * or no status there, and 499 here, as in nginx.
 */
export function statusOf(ending: string): number {
  if (/^(C[RQCH]|CD400)/.test(ending)) return 499;
  const status = Number(ending.slice(2));
  if (status >= 100) return status;
  // The proxy closes without an answer only for a snippet's `return 444`.
  return /^[Cc]/.test(ending) ? 499 : ending.startsWith("P") ? 444 : 502;
}
