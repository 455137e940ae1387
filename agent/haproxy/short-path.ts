import { lstatSync, mkdirSync, realpathSync, renameSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { digest } from "../../shared/base/digest.ts";
import { StartError } from "./master.ts";

/** A socket's path has 107 bytes, and HAProxy adds a suffix while it binds. */
const LONGEST_STATE_DIR = 80;
/** HAProxy splits addresses at commas and expands variables in them; Lua's search path has marks of its own. */
const SPECIAL = /[,$;?\\"]/;

/** A path to the state folder that suits a socket: its own, or else a link that is the same after a restart. */
export function socketPathTo(stateDir: string): string {
  const path = resolve(stateDir);
  if (Buffer.byteLength(path) <= LONGEST_STATE_DIR && !SPECIAL.test(path)) return path;
  // Not TMPDIR, which is often what made the path long.
  const links = `/tmp/hawser-links-${process.getuid?.()}`;
  mkdirSync(path, { recursive: true, mode: 0o750 });
  mkdirSync(links, { recursive: true, mode: 0o755 });
  const { uid, mode } = lstatSync(links);
  if (uid !== process.getuid?.() || mode & 0o022) {
    throw new StartError(`Others can write to ${links}: remove it, or use a short, plain path for --state-dir.`);
  }
  const link = join(links, digest(realpathSync(path)).slice(0, 16));
  symlinkSync(path, `${link}.${process.pid}`);
  renameSync(`${link}.${process.pid}`, link);
  return link;
}
