import { type Duration, Environment } from "@marcbachmann/cel-js/evaluator";
import { RE2JS } from "re2js";
import { errorText, quote } from "../findings.ts";
import { Recent } from "../recent.ts";
import { fitsInt64, parseDuration } from "./duration.ts";
import { meter } from "./meter.ts";
import { celDuration, numberOf } from "./values.ts";

/** cel-js lets no built-in be overridden, so calls to these are renamed to the versions below. */
export const REPLACED = new Set(["matches", "duration", "int"]);
export const REPLACEMENT_SUFFIX = "__hawser";

const LONGEST_PATTERN = 4000;
const patterns = new Recent<RE2JS>(500);

/** Throws if the pattern is not RE2. */
export function compilePattern(source: string): RE2JS {
  const known = patterns.get(source);
  if (known) return known;
  if (source.length > LONGEST_PATTERN) throw new Error(`a pattern may have at most ${LONGEST_PATTERN} characters`);
  try {
    return patterns.keep(source, RE2JS.compile(source));
  } catch (error) {
    throw new Error(`${quote(source)} is not an RE2 pattern: ${errorText(error)}`);
  }
}

/** The charge does not depend on the cache, so that every replica reaches the same verdict. */
function matches(text: string, source: string): boolean {
  meter.charge(source.length);
  const pattern = compilePattern(source);
  meter.charge(pattern.programSize() * (1 + text.length / 16));
  return pattern.test(text);
}

export function duration(text: string): Duration {
  const total = parseDuration(text);
  if (total === undefined) throw new Error(`${quote(text)} is not a duration`);
  return celDuration(total);
}

function int(value: unknown): bigint {
  const number = typeof value === "string" && /^[+-]?\d{1,30}$/.test(value) ? BigInt(value) : numberOf(value);
  if (value instanceof Date) return BigInt(Math.floor(value.getTime() / 1000));
  const whole = typeof number === "number" && Number.isFinite(number) ? BigInt(Math.trunc(number)) : number;
  if (typeof whole !== "bigint" || !fitsInt64(whole)) throw new Error(`${quote(String(value))} is not an int`);
  return whole;
}

const DURATION = "google.protobuf.Duration";

export function createEnvironment(variables: readonly string[]): Environment {
  const environment = new Environment({ homogeneousAggregateLiterals: false, enableOptionalTypes: true })
    .registerFunction(`string.matches${REPLACEMENT_SUFFIX}(string): bool`, matches)
    .registerFunction(`matches${REPLACEMENT_SUFFIX}(string, string): bool`, matches)
    .registerFunction(`duration${REPLACEMENT_SUFFIX}(string): ${DURATION}`, duration)
    .registerFunction(`duration${REPLACEMENT_SUFFIX}(${DURATION}): ${DURATION}`, (same: Duration) => same)
    .registerFunction(`int${REPLACEMENT_SUFFIX}(dyn): int`, int)
    .registerFunction(`string(${DURATION}): string`, (span: Duration) => `${Number(span) / 1000}s`);
  for (const name of variables) environment.registerVariable(name, "dyn");
  return environment;
}
