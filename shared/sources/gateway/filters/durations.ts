import type { Milliseconds } from "../../../base/quantities.ts";

export const NOT_A_DURATION = "is not a duration such as 500ms or 1m30s";

const UNITS: Record<string, Milliseconds> = { h: 3_600_000, m: 60_000, s: 1000, ms: 1 };

/** Gateway API's form of a duration. NaN for any other text. */
export function durationOf(text: string | undefined): Milliseconds | undefined {
  if (text === undefined) return undefined;
  if (!/^(\d{1,5}(h|m|s|ms)){1,4}$/.test(text)) return Number.NaN;
  const parts = [...text.matchAll(/(\d+)([a-z]+)/g)];
  return parts.reduce((sum, [, count, unit = ""]) => sum + Number(count) * (UNITS[unit] ?? 0), 0);
}
