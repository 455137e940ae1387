/** A stretch of output. Data is whatever did not come from the admin, and is escaped where it lands. */
export interface Piece {
  text: string;
  isData: boolean;
  /** What the template was working on when it took up this data. */
  subject?: string;
}

/** A string that remembers which of its parts the admin wrote. A plain string is data throughout. */
export class Spliced {
  constructor(readonly pieces: readonly Piece[]) {}

  toString(): string {
    return this.pieces.map(({ text }) => text).join("");
  }
}

/** A value with further fields, which hide its own. */
export class Scope {
  constructor(
    readonly self: unknown,
    readonly fields: Readonly<Record<string, unknown>>,
  ) {}
}

export class TemplateError extends Error {
  /** What the template was working on. */
  subject?: string;

  constructor(
    message: string,
    /** Counted from 1. */
    public line?: number,
  ) {
    super(message);
  }
}

/** The data is at fault, and not the template: it called `fail`, or a value was unfit for its place. */
export class Rejection extends TemplateError {}

export function trusted(text: string): Spliced {
  return new Spliced([{ text, isData: false }]);
}

export function isTrusted(value: unknown): boolean {
  return value instanceof Spliced ? !value.pieces.some(({ isData }) => isData) : typeof value === "number";
}

/** The value as functions and comparisons see it. */
export function plain(value: unknown): unknown {
  if (value instanceof Scope) return plain(value.self);
  return value instanceof Spliced ? value.toString() : value;
}

/** A map's entries in key order, or undefined for any other value. */
export function entriesOf(value: unknown): [string, unknown][] | undefined {
  const map = plain(value);
  if (typeof map !== "object" || map === null || Array.isArray(map)) return undefined;
  const entries: [string, unknown][] = map instanceof Map ? [...map] : Object.entries(map);
  return entries.filter(([, field]) => field !== undefined).sort(([a], [b]) => (a < b ? -1 : 1));
}

export function fieldOf(value: unknown, name: string): unknown {
  if (value instanceof Scope) return fieldOf(value.fields, name) ?? fieldOf(value.self, name);
  if (value instanceof Map) return value.get(name);
  const isRecord = typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Spliced);
  return isRecord && Object.hasOwn(value, name) ? Reflect.get(value, name) : undefined;
}

export function listOf(value: unknown): unknown[] {
  const list = plain(value) ?? [];
  if (!Array.isArray(list)) throw new TemplateError("expected a list");
  return list;
}

export function isTrue(value: unknown): boolean {
  const inner = plain(value);
  return Boolean(Array.isArray(inner) ? inner.length : (entriesOf(inner)?.length ?? inner));
}

const DEEPEST_VALUE = 100;

/** The value as JSON would hold it. */
export function toJsonValue(value: unknown, depth = 0): unknown {
  if (depth > DEEPEST_VALUE) throw new TemplateError(`a value nests deeper than ${DEEPEST_VALUE} levels`);
  const inner = plain(value);
  if (Array.isArray(inner)) return inner.map((member) => toJsonValue(member, depth + 1));
  const entries = entriesOf(inner);
  if (entries) return Object.fromEntries(entries.map(([key, field]) => [key, toJsonValue(field, depth + 1)]));
  return typeof inner === "bigint" ? Number(inner) : (inner ?? null);
}

/** Without an exponent: HAProxy reads `1e+06` as 1. */
export function decimal(value: number): string {
  if (!Number.isFinite(value)) throw new TemplateError(`${value} cannot be printed`);
  const [, sign, first, rest = "", power] = /^(-?)(\d)(?:\.(\d+))?e([+-]\d+)$/.exec(String(value)) ?? [];
  if (!power) return String(value);
  const exponent = Number(power);
  return exponent > 0
    ? `${sign}${first}${rest.padEnd(exponent, "0")}`
    : `${sign}0.${"0".repeat(-exponent - 1)}${first}${rest}`;
}

export function textOf(value: unknown): string {
  const inner = plain(value);
  if (inner === null || inner === undefined) throw new TemplateError("a missing or null value cannot be printed");
  if (typeof inner === "number") return decimal(inner);
  return typeof inner === "object" ? JSON.stringify(toJsonValue(inner)) : String(inner);
}

export function piecesOf(value: unknown): readonly Piece[] {
  return value instanceof Spliced ? value.pieces : [{ text: textOf(value), isData: true }];
}

export function concat(values: readonly unknown[], separator?: unknown): Spliced {
  const between = separator === undefined ? [] : piecesOf(separator);
  return new Spliced(values.flatMap((value, position) => [...(position > 0 ? between : []), ...piecesOf(value)]));
}

export function numberOf(value: unknown): number {
  const inner = plain(value);
  const isNumeric = typeof inner === "string" ? /^[+-]?\d+(\.\d+)?$/.test(inner) : typeof inner !== "boolean";
  const number = isNumeric && typeof inner !== "object" ? Number(inner) : Number.NaN;
  if (Number.isNaN(number)) throw new TemplateError("expected a number");
  return number;
}
