import type { ObjectRef } from "./objects.ts";

/** The object to blame if HAProxy refuses a piece of configuration. */
export interface Origin {
  object: ObjectRef;
  /** Names the piece by its content, so that a corrected piece is tried again. */
  part: string;
  annotation?: string;
}

/** Text that is already safe to stand in HAProxy's configuration. Only this file makes it. */
export interface Code {
  readonly code: string;
  readonly origin?: Origin;
}

type Piece = string | number | Code | readonly Code[] | undefined | false;

function hexEscape(character: string): string {
  return `\\x${character.charCodeAt(0).toString(16).padStart(2, "0")}`;
}

/** One word to HAProxy's parser, whatever the text holds. */
export function word(text: string): string {
  if (/^[\w.,:;=@%+*/|~!?&^<>()[\]-]+$/.test(text)) return text;
  // biome-ignore lint/suspicious/noControlCharactersInRegex: they are what must be escaped
  return `"${text.replace(/["\\$]/g, "\\$&").replace(/[\x00-\x1f\x7f]/g, hexEscape)}"`;
}

function print(piece: Piece): string {
  if (piece === undefined || piece === false) return "";
  if (typeof piece === "string") return word(piece);
  if (typeof piece === "number") return String(piece);
  return "code" in piece ? piece.code : piece.map(({ code }) => code).join("\n");
}

/**
 * Configuration text, with backslashes as written. A string inside `${}` becomes exactly one word,
 * Code goes in as it is, a list of Code goes in line by line, and false or undefined leaves nothing.
 */
export function cfg(literals: TemplateStringsArray, ...pieces: Piece[]): Code {
  return { code: literals.raw.map((literal, index) => literal + print(pieces[index])).join("") };
}

/** For text that an admin wrote as configuration, or that a parser has limited to known words. */
export function verbatim(code: string, origin?: Origin): Code {
  return origin ? { code, origin } : { code };
}

export function words(...pieces: Piece[]): Code {
  return { code: pieces.map(print).filter(Boolean).join(" ") };
}

export function commentText(text: string): string {
  return text.replace(/[\p{Cc}\p{Zl}\p{Zp}]+/gu, " ");
}

export function comment(text: string): Code {
  return { code: `# ${commentText(text)}` };
}

/** Literal text for a place that HAProxy reads as a log format. */
export function formatLiteral(text: string): string {
  return text.replaceAll("%", "%%");
}

/** The same for a log line, where HAProxy would merge spaces. */
export function logLiteral(text: string): string {
  return formatLiteral(text).replace(/ {2,}/g, (spaces) => `%[str('${spaces}')]`);
}

/** Single trimmed lines, without the empty ones. */
export function linesOf(blocks: readonly Code[], origin?: Origin): Code[] {
  return blocks.flatMap((block) =>
    block.code
      .split(/\r\n|[\r\n]/)
      .map((line) => line.trim())
      .filter(Boolean)
      .map((line) => verbatim(line, block.origin ?? origin)),
  );
}

/** The lines that mean something to HAProxy. */
export function directivesOf(lines: readonly Code[]): string[] {
  return lines.map(({ code }) => code).filter((code) => !code.startsWith("#"));
}

/** A map value that `url_dec(1)` turns back into the text. */
export function queryEscape(text: string): string {
  if (/^[\w.~-]*$/.test(text)) return text;
  return encodeURIComponent(text.toWellFormed()).replace(/%20|[!'()*]/g, (found) =>
    found === "%20" ? "+" : `%${found.charCodeAt(0).toString(16).toUpperCase()}`,
  );
}

/** Whether a key and a value can share one line of a map file and of a Runtime API command. */
export function fitsMap(key: string, value: string): boolean {
  const isClean = /^[^\s#@\p{Cc}][^\s\p{Cc}]*$/u.test(key) && /^[^\s\p{Cc}]([^\p{Cc}]*[^\s\p{Cc}])?$/u.test(value);
  // Escaped and encoded, a character takes three bytes at most.
  if (key.length + value.length < 5000) return isClean;
  return isClean && Buffer.byteLength(runtimeWord(key) + runtimeWord(value)) < 15_000;
}

/** One argument of a Runtime API command, where quotes mean nothing and `<<` starts a payload. */
export function runtimeWord(text: string): string {
  if (/[\r\n]/.test(text)) throw new Error("a Runtime API argument cannot hold a line break");
  return text.replace(/[\\ \t;<]/g, "\\$&");
}

const LONG_PART = 1024;

/**
 * A value for the Lua scripts, without spaces; `decode` in shared/haproxy/features/lib/hawser.lua reads it.
 * `store` gets each long list or string within it, and gives the id that stands in its place.
 */
export function luaData(value: unknown, store: (text: string) => string): string {
  if (typeof value === "string") return `s${queryEscape(value)}`;
  if (typeof value === "number") return `n${value}`;
  if (typeof value !== "object" || value === null) return value ? "t" : "f";
  const part = (member: unknown): string => {
    const text = luaData(member, store);
    // Scripts tell objects apart by their identity, so equal ones must stay two.
    return text.length < LONG_PART || text.startsWith("{") ? text : `r${store(text)}`;
  };
  if (Array.isArray(value)) return `${value.reduce((text, one) => `${text},${part(one)}`, "[")},]`;
  let text = "{";
  for (const [name, field] of Object.entries(value)) {
    if (field !== undefined) text += `,s${queryEscape(name)},${part(field)}`;
  }
  return `${text},]`;
}
