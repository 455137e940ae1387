import { InvalidValue, type Parser } from "../../../base/parser.ts";
import type { Milliseconds } from "../../../base/quantities.ts";
import type { AuthCache } from "../../../routing/policy.ts";
import { namesIn, type Text } from "../../../routing/text.ts";

const DAY = 86_400_000;
const UNITS: Record<string, Milliseconds> = {
  ms: 1,
  s: 1000,
  m: 60_000,
  h: 3_600_000,
  d: DAY,
  w: 7 * DAY,
  M: 30 * DAY,
  y: 365 * DAY,
};

export const USUAL_LIFETIMES: AuthCache["lifetimes"] = { 200: 300_000, 202: 300_000, 401: 300_000 };

/** The statuses that nginx caches when a group names none. */
const IMPLIED_STATUSES = ["200", "301", "302"];

function lifetimeOf(words: string[]): Milliseconds {
  const text = words.join("");
  if (!words.every((word) => /^(\d{1,6}(ms|[smhdwMy]))+$/.test(word)) || text === "") {
    throw new InvalidValue("each group must end in a time with a unit, after its statuses");
  }
  const parts = [...text.matchAll(/(\d+)(ms|\D)/g)];
  return parts.reduce((total, [, amount, unit = ""]) => total + Number(amount) * (UNITS[unit] ?? 0), 0);
}

export const cacheLifetimes: Parser<AuthCache["lifetimes"]> = {
  accepts: "groups of statuses and a time, such as `200 202 10m, 401 30s`",
  parse(text) {
    const lifetimes: AuthCache["lifetimes"] = {};
    for (const group of text.split(",").filter((part) => part.trim() !== "")) {
      const words = group.trim().split(/\s+/);
      const timeAt = words.findIndex((word) => !/^([1-5]\d\d|any)$/.test(word));
      const lifetime = lifetimeOf(timeAt < 0 ? [] : words.slice(timeAt));
      for (const status of timeAt > 0 ? words.slice(0, timeAt) : IMPLIED_STATUSES) lifetimes[status] ??= lifetime;
    }
    return lifetimes;
  },
};

/** Whether the key holds all that hawser would add to it. */
export function namesAllCredentials(key: Text): boolean {
  return namesIn(key, "header").includes("authorization") && namesIn(key, "cookie").length > 0;
}
