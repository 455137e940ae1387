import type { Arguments } from "./spop.ts";

/** In the order in which shared/haproxy/features/waf/waf.lua packs them. */
const FIELDS = [
  "rulesId",
  "resource",
  "transactionId",
  "timeout",
  "client",
  "clientPort",
  "server",
  "serverPort",
  "method",
  "uri",
  "version",
  "headers",
  "body",
  "partial",
  "rules",
] as const;

/** A request to inspect, one character for each byte. `rules` is empty unless the WAF has asked for them. */
export type Inspection = Record<(typeof FIELDS)[number], string>;

const LONGEST_PAUSE_MS = 30_000;

function unpack(message: Buffer): Inspection {
  let at = 0;
  const next = (): string => {
    if (at >= message.length) return "";
    const start = at + 4;
    at = start + message.readUInt32BE(at);
    return message.toString("latin1", start, at);
  };
  return Object.fromEntries(FIELDS.map((field) => [field, next()])) as Inspection;
}

/** Joins the parts of messages that are larger than a frame. */
export class Assembler {
  readonly #open = new Map<string, { parts: Buffer[]; expiry: NodeJS.Timeout }>();

  /** The request, once its last part is there. Throws if earlier parts were lost, as at a restart. */
  add(part: Arguments): Inspection | undefined {
    const [id, data] = [String(part.get("message")), part.get("data")];
    const [position, count] = String(part.get("part")).split("/").map(Number);
    const open = this.#open.get(id);
    const parts = open?.parts ?? [];
    clearTimeout(open?.expiry);
    this.#open.delete(id);
    if (!Buffer.isBuffer(data) || parts.push(data) !== position) throw new Error("a part of a message is missing");
    if (position === count) return unpack(Buffer.concat(parts));
    this.#open.set(id, { parts, expiry: setTimeout(() => this.#open.delete(id), LONGEST_PAUSE_MS).unref() });
    return undefined;
  }
}
