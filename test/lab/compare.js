import { execFile } from "node:child_process";
import { HAWSER } from "./processes.js";

/** `hawser compare` on these objects. It does not block, since the pods run in this process. */
export function compare(args, objects, { env, onStart } = {}) {
  return new Promise((resolve) => {
    const all = [HAWSER, "compare", "--rate", "1000", "--format", "json", ...args, ...(objects ? ["-"] : [])];
    const child = execFile(process.execPath, all, { env: { ...process.env, ...env } }, (_, stdout, stderr) => {
      const report = stdout.startsWith("{") ? JSON.parse(stdout) : undefined;
      resolve({ status: child.exitCode, stdout, stderr, report });
    });
    child.stdin.on("error", () => {}).end(objects && JSON.stringify({ kind: "List", items: objects.flat() }));
    onStart?.(child);
  });
}
