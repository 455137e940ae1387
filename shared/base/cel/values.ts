import { Duration, UnsignedInt } from "@marcbachmann/cel-js/evaluator";
import type { Nanoseconds } from "./duration.ts";

const SECOND = 10n ** 9n;

/** cel-js's arithmetic keeps the fraction positive, and equality compares both fields. */
export function celDuration(total: Nanoseconds): Duration {
  const fraction = ((total % SECOND) + SECOND) % SECOND;
  return new Duration((total - fraction) / SECOND, Number(fraction));
}

export function celUint(value: bigint): UnsignedInt {
  return new UnsignedInt(value);
}

/** Parsed JSON as a CEL value. Objects become Maps, so that a key such as `constructor` is only a key. */
export function fromJson(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(fromJson);
  if (typeof value !== "object" || value === null) return value;
  const fields = Object.entries(value).filter(([, field]) => field !== undefined);
  return new Map(fields.map(([key, field]) => [key, fromJson(field)]));
}

export function numberOf(value: unknown): number | bigint | undefined {
  if (value instanceof UnsignedInt) return value.value;
  return typeof value === "number" || typeof value === "bigint" ? value : undefined;
}
