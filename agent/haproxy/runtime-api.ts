import { StringDecoder } from "node:string_decoder";
import { setTimeout as sleep } from "node:timers/promises";
import { oneLine } from "../../shared/base/findings.ts";
import type { Item } from "../../shared/haproxy/items.ts";
import {
  type Command,
  command,
  putEntry,
  putFile,
  type StoredFile,
  showFile,
} from "../../shared/haproxy/plan/commands.ts";
import type { Step } from "../../shared/haproxy/plan/plan.ts";
import { CERTIFICATE_LIST, GENERATION_MAP, mapPath } from "../../shared/haproxy/runtime.ts";
import { Session } from "./session.ts";
import { streamFromWorker } from "./socket.ts";

const BYTES_PER_SLICE = 32_768;
/** Writing so many, and reading their replies, takes well under a millisecond. */
const COMMANDS_PER_BATCH = 256;
const LONGEST_GREETING_MS = 1000;
const SHOW_INFO = command(["show", "info"], /^Pid: /m);

function pidIn(info = ""): string | undefined {
  return /^Pid: (\d+)/m.exec(info)?.[1];
}

/** A reply's lines, some at a time. Throws if the reply stops short of the empty line that ends it. */
async function* linesIn(chunks: AsyncIterable<Buffer> | Iterable<Buffer>): AsyncGenerator<string[]> {
  const decoder = new StringDecoder();
  let [rest, isComplete] = ["", false];
  for await (const chunk of chunks) {
    for (let start = 0; start < chunk.length; start += BYTES_PER_SLICE) {
      const lines = (rest + decoder.write(chunk.subarray(start, start + BYTES_PER_SLICE))).split("\n");
      rest = lines.pop() ?? "";
      isComplete = rest === "" && lines.at(-1) === "";
      yield lines.filter(Boolean);
    }
  }
  if (!isComplete) throw new Error("HAProxy's listing was cut short");
}

/** The current worker's Runtime API. */
export class RuntimeApi {
  #certificateListing: Promise<unknown> | undefined;

  constructor(readonly socketPath: string) {}

  /** The replies; throws if any is not its command's success. */
  async run(commands: readonly Command[], session?: Session): Promise<string[]> {
    if (commands.length === 0) return [];
    if (!session) return this.withSession((own) => this.run(commands, own));
    const replies: string[] = [];
    for (let start = 0; start < commands.length; start += COMMANDS_PER_BATCH) {
      const batch = commands.slice(start, start + COMMANDS_PER_BATCH);
      if (this.#certificateListing && batch.some(({ line }) => /^\w+ ssl /.test(line))) await this.#certificateListing;
      const own = await session.ask(batch);
      const failed = batch.findIndex(({ expect }, position) => !expect.test(own[position] ?? ""));
      if (failed >= 0)
        throw new Error(`"${batch[failed]?.line.split(" ", 4).join(" ")}" failed: ${oneLine(own[failed] ?? "")}`);
      replies.push(...own);
    }
    return replies;
  }

  /** A long listing, read as it is used. Other commands may run meanwhile. */
  list(words: readonly string[]): AsyncGenerator<string[]> {
    return linesIn(streamFromWorker(this.socketPath, command(words).line));
  }

  /**
   * HAProxy may skip certificates that change while it lists them, so commands on certificates wait while the listing
   * is read, at full speed. Until it is complete, this yields empty batches.
   */
  async *listCertificates(words: readonly string[]): AsyncGenerator<string[]> {
    const chunks: Buffer[] = [];
    const read = async (): Promise<void> => {
      for await (const chunk of streamFromWorker(this.socketPath, command(words).line)) chunks.push(chunk);
    };
    // A failure shows as a listing that was cut short.
    this.#certificateListing = read()
      .catch(() => undefined)
      .then(() => {
        this.#certificateListing = undefined;
      });
    while (this.#certificateListing) yield [];
    yield* linesIn(chunks);
  }

  /** Runs the steps until one fails. First it stores the `token` that identifies the new state, if given one. */
  async perform(steps: readonly Step[], session: Session, token?: string): Promise<void> {
    const mark = token === undefined ? [] : [putEntry(GENERATION_MAP, "generation", token, true)];
    const [first, ...others] = steps;
    const marked =
      first && "commands" in first
        ? [{ commands: [...mark, ...first.commands] }, ...others]
        : [{ commands: mark }, ...steps];
    for (const step of marked) {
      if ("commands" in step) await this.run(step.commands, session);
      else if ("replaceMap" in step) await this.replaceMap(step.replaceMap, step.entries, session);
      else if ("loadFiles" in step) await this.#loadFiles(step.loadFiles, session);
      else await this.#removeSni(step.removeSni, session);
    }
  }

  /** The token that the agent last left in HAProxy. A worker that started from disk has none. */
  async generation(): Promise<string | undefined> {
    const [reply = ""] = await this.run([command(["show", "map", mapPath(GENERATION_MAP)], /^/)]);
    return / generation (\S+)/.exec(reply)?.[1];
  }

  async frontends(): Promise<string[]> {
    const [reply = ""] = await this.run([command(["show", "stat", "-1", "1", "-1"], /^/)]);
    return reply.match(/^[^#,\s]+(?=,FRONTEND,)/gm) ?? [];
  }

  /** The process id of the worker that answers. */
  async worker(session?: Session): Promise<string | undefined> {
    return pidIn((await this.run([SHOW_INFO], session))[0]);
  }

  /** Stores the first token in a new worker. It retries, as the old worker may still answer on the same socket. */
  async greet(token: string, predecessor: string | undefined): Promise<void> {
    const put = { ...putEntry(GENERATION_MAP, "generation", token, false), expect: /^/ };
    for (let [waitedMs, pauseMs] = [0, 1]; waitedMs < LONGEST_GREETING_MS; waitedMs += pauseMs++) {
      const [info, reply] = await this.run([SHOW_INFO, put]).catch(() => []);
      if (reply === "" && pidIn(info) !== predecessor) return;
      await sleep(pauseMs);
    }
    throw new Error("the new worker does not answer on the Runtime API");
  }

  async replaceMap(name: string, entries: readonly (readonly [string, string])[], session?: Session): Promise<void> {
    const path = mapPath(name);
    const [reply = ""] = await this.run([command(["prepare", "map", path], /New version created: \d+/)], session);
    const version = `@${/\d+/.exec(reply)?.[0]}`;
    const additions = entries.map((entry) => command(["add", "map", version, path, ...entry]));
    await this.run(additions, session);
    await this.run([command(["commit", "map", version, path])], session);
  }

  async withSession<T>(talk: (session: Session) => Promise<T>): Promise<T> {
    const session = new Session(this.socketPath);
    try {
      return await talk(session);
    } finally {
      session.close();
    }
  }

  async #loadFiles(files: readonly StoredFile[], session: Session): Promise<void> {
    const replies = await this.run(files.map(showFile), session);
    const missing = files.filter((_, position) => !replies[position]?.startsWith("Filename:"));
    await this.run(missing.flatMap(putFile), session);
  }

  /** A crt-list line is deleted by its number. Of two lines for one host, the first is the old one. */
  async #removeSni(stale: readonly Item<"sni">[], session: Session): Promise<void> {
    const [listing = ""] = await this.run(
      [command(["show", "ssl", "crt-list", "-n", CERTIFICATE_LIST], /^#/)],
      session,
    );
    const lines = listing.split("\n").map((line) => line.trim().split(" "));
    const firstOf = new Map(lines.toReversed().map((parts) => [parts.at(-1), parts[0] ?? ""]));
    const removals = stale.map(({ host }) =>
      command(["del", "ssl", "crt-list", CERTIFICATE_LIST, firstOf.get(host) ?? host], /deleted/),
    );
    await this.run(removals, session);
  }
}
