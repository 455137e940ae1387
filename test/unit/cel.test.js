import { expect, test } from "vitest";
import { compileCondition } from "../../shared/base/cel/condition.ts";
import { parseDuration } from "../../shared/base/cel/duration.ts";
import { celUint, fromJson } from "../../shared/base/cel/values.ts";

const evaluate = (source, value) => compileCondition(source, ["value"])({ value });

test.each([
  ["value.matches('(?i)^abc$')", "ABC"],
  [String.raw`value.matches('\\A[[:alpha:]]\\pL(?P<rest>.)\\z')`, "aéx"],
  ["matches(value, 'b') && [value].all(one, one.matches('^a'))", "abc"],
  ["!value.matches('(a+)+$')", `${"a".repeat(200_000)}!`],
  ["value in [5] && value == 5 && int(value) == 5", celUint(5n)],
  ["value.port in [80, 443] && 'constructor' in value && !has(value.toString)", fromJson({ port: 80, constructor: 1 })],
  ["duration('1s') - duration('1.5s') == duration('-0.5s') && duration('0') < duration('1ns')", 0],
  ["string(duration('1m30s')) == '90s'", 0],
  ["value.missing || true", fromJson({})],
  ["value.map(n, n + 1.0).filter(n, n > 0.0).size() == 5000", Array.from({ length: 5000 }, (_, n) => n)],
])("%s holds", (source, value) => {
  expect(evaluate(source, value)).toEqual({ passed: true });
});

test.each([
  ["value.all(a, value.all(b, a + b >= 0.0)) || true"],
  ["value.exists(a, value.exists(b, b.missing)) || true"],
  ["value.all(a, value == value)"],
  ["value.all(a, a in value)"],
])("%s runs into the cost limit, which nothing swallows", (source) => {
  const value = Array.from({ length: 5000 }, (_, n) => n);
  expect(evaluate(source, value)).toMatchObject({ passed: false, error: expect.stringContaining("cost limit") });
});

test.each([
  ["value >", "Unexpected"],
  ["valu > 1", "valu"],
  ["1 + 1", "must be a bool"],
  ["value.matches('(?=a)')", "not an RE2 pattern"],
  ["value > duration('1d')", "not a duration"],
  ["'a'.matches(1)", "matches(int)"],
])("%s does not compile", (source, message) => {
  expect(() => compileCondition(source, ["value"])).toThrow(message);
});

test.each([
  ["value > 1 && value < 3 && value > 9", "value < 3"],
  ["(value == 1 || value == 2) && true", "value == 1 || value == 2"],
  ["true && !(value == 5)", "!(value == 5)"],
  ["true && (value + 1) * 2 == size('(&&')", "(value + 1) * 2 == size('(&&')"],
  ["value > 1 && int('') == 0", "int('') == 0"],
])("the failed part of %s is named", (source, failedPart) => {
  expect(evaluate(source, 5n)).toMatchObject({ passed: false, failedPart });
});

test("durations are Go's", () => {
  expect(["1m30s", "1.5s", "-5s", ".5us", "0"].map(parseDuration)).toEqual([
    90n * 10n ** 9n,
    15n * 10n ** 8n,
    -5n * 10n ** 9n,
    500n,
    0n,
  ]);
  for (const text of ["", "500", "1d", "s", ".s", "1s ", "3000000h"]) expect(parseDuration(text), text).toBeUndefined();
});
