import { fitsInt64, type Nanoseconds, parseDuration } from "../../base/cel/duration.ts";
import { celDuration, celUint, fromJson } from "../../base/cel/values.ts";
import { errorText } from "../../base/findings.ts";
import { InvalidValue } from "../../base/parser.ts";

/** One value, as the rule sees it and as the template prints it. Both mean the same. */
export interface TypedValue {
  checked: unknown;
  printed: unknown;
}

interface ValueType {
  accepts: string;
  example: string;
  /** Undefined, or InvalidValue with more to say, for text of another type. */
  read(text: string): TypedValue | undefined;
}

const DEEPEST_JSON = 32;

function same(value: unknown): TypedValue {
  return { checked: value, printed: value };
}

/** HAProxy reads one whole number with one unit. */
function haproxyTime(text: string, total: Nanoseconds): string {
  if (total < 0n) throw new InvalidValue("HAProxy has no negative times");
  if (total % 1000n !== 0n) throw new InvalidValue("HAProxy has no unit below a microsecond");
  if (/^(0|\d+(us|ms|s|m|h))$/.test(text)) return text;
  if (total % 10n ** 9n === 0n) return `${total / 10n ** 9n}s`;
  return total % 10n ** 6n === 0n ? `${total / 10n ** 6n}ms` : `${total / 1000n}us`;
}

function checkJson(value: unknown, depth = 0): void {
  if (typeof value === "number" && !Number.isFinite(value)) throw new InvalidValue("a number is too large");
  if (typeof value !== "object" || value === null) return;
  if (depth >= DEEPEST_JSON) throw new InvalidValue(`it nests deeper than ${DEEPEST_JSON} levels`);
  for (const member of Object.values(value)) checkJson(member, depth + 1);
}

function readJson(text: string): TypedValue | undefined {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw new InvalidValue(errorText(error));
  }
  checkJson(value);
  const converted = fromJson(value);
  return converted instanceof Map ? same(converted) : undefined;
}

export const VALUE_TYPES = {
  duration: {
    accepts: "a duration such as 500ms, 60s or 1h30m",
    example: "1s",
    read(text) {
      const total = parseDuration(text);
      return total === undefined ? undefined : { checked: celDuration(total), printed: haproxyTime(text, total) };
    },
  },
  int: {
    accepts: "a whole number of 64 bits",
    example: "1",
    read: (text) => (/^[+-]?\d{1,40}$/.test(text) && fitsInt64(BigInt(text)) ? same(BigInt(text)) : undefined),
  },
  uint: {
    accepts: "a whole number of 64 bits without a sign",
    example: "1",
    read: (text) =>
      /^\d{1,40}$/.test(text) && BigInt(text) < 2n ** 64n
        ? { checked: celUint(BigInt(text)), printed: BigInt(text) }
        : undefined,
  },
  bool: {
    accepts: "true or false",
    example: "true",
    read: (text) => (/^(1|t|true|0|f|false)$/i.test(text) ? same(/^[1t]/i.test(text)) : undefined),
  },
  string: { accepts: "text", example: "a", read: same },
  float: {
    accepts: "a decimal number",
    example: "1",
    read: (text) =>
      /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(text) && Number.isFinite(Number(text))
        ? same(Number(text))
        : undefined,
  },
  json: { accepts: "a JSON object", example: "{}", read: readJson },
} satisfies Record<string, ValueType>;

export type TypeName = keyof typeof VALUE_TYPES;
