import {
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { StringDecoder } from "node:string_decoder";
import { attempt } from "../../shared/base/attempt.ts";
import { cfg, linesOf } from "../../shared/base/printer.ts";
import { finish, type Work } from "../../shared/base/work.ts";
import { adminSocket } from "../../shared/haproxy/features/process/render.ts";
import { CONFIG_FILE } from "../../shared/haproxy/files.ts";
import { binds, type Runtime } from "../../shared/haproxy/runtime.ts";

/** The folders in which every file is hawser's own. */
const OWNED_FOLDERS = ["maps", "certificates"];

/** Is there while the files hold a configuration that HAProxy has not accepted. */
const UNTRIED_FILE = "untried";

/** Large files are read and written in pieces of about this many bytes. */
const PIECE = 32_768;

/** The files that HAProxy starts from, and what the agent must remember across its own restarts. */
export class StateFolder {
  readonly #overdue = new Map<string, string>();

  constructor(readonly path: string) {
    mkdirSync(path, { recursive: true, mode: 0o750 });
  }

  has(name: string): boolean {
    return existsSync(join(this.path, name));
  }

  read(name: string): string | undefined {
    return this.has(name) ? readFileSync(join(this.path, name), "utf8") : undefined;
  }

  /** Whether HAProxy can be expected to start from the files. */
  get isStartable(): boolean {
    return this.has(CONFIG_FILE) && !this.has(UNTRIED_FILE);
  }

  markUntried(isUntried: boolean): void {
    if (isUntried) this.write(UNTRIED_FILE, "");
    else this.remove(UNTRIED_FILE);
  }

  /** Undefined for a file that is absent or damaged. */
  readJson(name: string): unknown {
    return attempt(() => JSON.parse(this.read(name) ?? ""));
  }

  /** The lines that are complete. */
  *readLines(name: string): Generator<string> {
    const file = openSync(join(this.path, name), "r");
    try {
      const [buffer, decoder] = [Buffer.allocUnsafe(PIECE), new StringDecoder()];
      let rest = "";
      for (let size = readSync(file, buffer); size > 0; size = readSync(file, buffer)) {
        const lines = decoder.write(buffer.subarray(0, size)).split("\n");
        lines[0] = rest + lines[0];
        rest = lines.pop() ?? "";
        yield* lines;
      }
    } finally {
      closeSync(file);
    }
  }

  /** A reader sees the old content or the new, never a part. */
  write(name: string, content: string): void {
    finish(this.replace(name, [content]));
  }

  /** Like `write`, in steps. Work that is given up leaves the file as it was. */
  *replace(name: string, texts: Iterable<string>): Work {
    try {
      yield* this.draft(name, texts);
      this.publish(name);
    } finally {
      this.discard(name);
    }
  }

  /** For a small file that is not worth a failure. What cannot be written now waits for `writeOverdue`. */
  writeIfPossible(name: string, content: string): void {
    try {
      this.write(name, content);
      this.#overdue.delete(name);
    } catch {
      this.#overdue.set(name, content);
    }
  }

  writeOverdue(): void {
    for (const [name, content] of this.#overdue) this.writeIfPossible(name, content);
  }

  /** Writes beside the file, which stays as it is until `publish`. */
  draft(name: string, texts: Iterable<string>): Work {
    return this.#stream(`${name}.new`, texts, "w");
  }

  publish(name: string): void {
    renameSync(join(this.path, `${name}.new`), join(this.path, name));
  }

  discard(name: string): void {
    if (this.has(`${name}.new`)) this.remove(`${name}.new`);
  }

  append(name: string, texts: Iterable<string>): Work {
    return this.#stream(name, texts, "a");
  }

  remove(name: string): void {
    rmSync(join(this.path, name), { force: true });
  }

  /** Removes the maps and certificates that are not among these. */
  keepOnly(names: Pick<ReadonlySet<string>, "has">): void {
    for (const folder of OWNED_FOLDERS) {
      const present = readdirSync(join(this.path, folder)).map((file) => `${folder}/${file}`);
      for (const name of present) if (!names.has(name)) this.remove(name);
    }
  }

  /** Files hold keys, so others cannot read them. */
  *#stream(name: string, texts: Iterable<string>, flags: "w" | "a"): Work {
    const path = join(this.path, name);
    mkdirSync(dirname(path), { recursive: true, mode: 0o750 });
    const file = openSync(path, flags, 0o640);
    try {
      let piece = "";
      for (const text of texts) {
        piece += text;
        if (piece.length < PIECE) continue;
        writeFileSync(file, piece);
        piece = "";
        yield;
      }
      writeFileSync(file, piece);
    } finally {
      closeSync(file);
    }
  }

  /** Enough for HAProxy to start and be reloaded. It opens no traffic port, and reports itself as not ready. */
  writeBootstrap(runtime: Pick<Runtime, "stateDir" | "bindAddresses" | "statusPort">): void {
    const configuration = cfg`
      global
      ${adminSocket(runtime)}
      frontend stats
      mode http
      timeout client 10s
      ${binds(runtime, runtime.statusPort)}
      http-request return status 200 if { path /healthz }
      http-request return status 503`;
    const lines = linesOf([configuration]).map(({ code }) => `${code}\n`);
    this.write(CONFIG_FILE, lines.join(""));
    this.markUntried(false);
  }
}
