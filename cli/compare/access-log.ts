import { once } from "node:events";
import { createReadStream } from "node:fs";
import { createInterface } from "node:readline";
import { pipeline, type Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { attempt } from "../../shared/base/attempt.ts";
import { errorText } from "../../shared/base/findings.ts";
import { parseRequest } from "../../shared/haproxy/explain/request.ts";
import { STANDARD_INPUT } from "../inputs.ts";
import { counted } from "../visible.ts";
import { type Logged, parseLogLine } from "./log-lines.ts";
import { type Draft, FROM_LOG, METHODS } from "./question.ts";
import { withoutTokens } from "./secrecy.ts";

const LONGEST_LINE = 16_384;
const GZIP = 0x1f;

const UNUSED = {
  unreadable: "in no known format",
  method: `with another method than ${METHODS.join(", ")}`,
  host: "whose host could not be told",
  repeated: "like an earlier one",
};

export async function* linesOf(files: readonly string[]): AsyncGenerator<string> {
  for (const file of files) {
    const raw: Readable = file === STANDARD_INPUT ? process.stdin : createReadStream(file);
    try {
      await once(raw, "readable");
      const head: Buffer | null = raw.read();
      if (!head) continue;
      raw.unshift(head);
      // The lines pass an error on.
      yield* createInterface({ input: head[0] === GZIP ? pipeline(raw, createGunzip(), () => {}) : raw });
    } catch (error) {
      throw new Error(`The access log ${file} cannot be read: ${errorText(error)}`);
    } finally {
      raw.destroy();
    }
  }
}

/** Requests that differ only in ids and in the values of arguments show the same of a proxy. */
function shapeOf({ method, schemes, host, uri }: Draft): string {
  const shape = uri.replace(/=[^&]*/g, "").replace(/(?<=\/)(\d+|[\da-f-]{16,})(?=[/?]|$)/gi, "0");
  return `${method} ${schemes} ${host}${shape}`;
}

function draftsOf(line: string, hostsFor: (logged: Logged) => string[]): Draft[] | keyof typeof UNUSED {
  const logged = line.length <= LONGEST_LINE && parseLogLine(line);
  if (!logged) return "unreadable";
  const method = METHODS.find((one) => one === logged.method);
  if (!method) return "method";
  const hosts = (logged.host ? [logged.host] : hostsFor(logged)).filter(
    (host) => attempt(() => parseRequest(host))?.authority === host,
  );
  const common = { purpose: FROM_LOG, method, uri: withoutTokens(logged.uri), isLogged: true };
  return hosts.length > 0
    ? hosts.map((host) => ({ ...common, host, schemes: logged.scheme && [logged.scheme] }))
    : "host";
}

/** It stops reading once it has `limit` requests. */
export async function draftsFromLog(
  lines: AsyncIterable<string> | Iterable<string>,
  hostsFor: (logged: Logged) => string[],
  limit: number,
): Promise<{ drafts: Draft[]; remark: string }> {
  const [drafts, unused] = [new Map<string, Draft>(), new Map<keyof typeof UNUSED, number>()];
  let count = 0;
  for await (const line of lines) {
    if (line.trim() === "") continue;
    count += 1;
    const found = draftsOf(line, hostsFor);
    const fresh = typeof found === "string" ? [] : found.filter((draft) => !drafts.has(shapeOf(draft)));
    for (const draft of fresh.slice(0, limit - drafts.size)) drafts.set(shapeOf(draft), draft);
    const reason = typeof found === "string" ? found : "repeated";
    if (fresh.length === 0) unused.set(reason, (unused.get(reason) ?? 0) + 1);
    if (drafts.size >= limit) break;
  }
  const remark = [
    `The access log gave ${counted(drafts.size, "request")} from ${counted(count, "line")}.`,
    unused.size > 0 && `Not used: ${[...unused].map(([reason, lines]) => `${lines} ${UNUSED[reason]}`).join("; ")}.`,
    drafts.size >= limit && "Reading stopped there, at --log-limit.",
  ];
  return { drafts: [...drafts.values()], remark: remark.filter(Boolean).join(" ") };
}
