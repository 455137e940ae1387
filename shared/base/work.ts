import { byText } from "./digest.ts";

/** A long computation that yields wherever it can be interrupted, so that its caller decides how long it runs. */
export type Work<Result = void> = Generator<undefined, Result, undefined>;

/** So many comparisons or look-ups take well under a millisecond. */
export const STRIDE = 512;

export function finish<Result>(work: Work<Result>): Result {
  for (;;) {
    const step = work.next();
    if (step.done) return step.value;
  }
}

export function* filtered<T>(values: Iterable<T>, isKept: (value: T) => boolean): Work<T[]> {
  const kept: T[] = [];
  for (const value of values) {
    if (isKept(value)) kept.push(value);
    yield;
  }
  return kept;
}

/** A merge sort, as the built-in one cannot be interrupted. */
export function* sortedBy<T>(values: T[], keyOf: (value: T) => string): Work<T[]> {
  if (values.length <= STRIDE) {
    yield;
    return values.toSorted((a, b) => byText(keyOf(a), keyOf(b)));
  }
  const left = yield* sortedBy(values.slice(0, values.length >> 1), keyOf);
  const right = yield* sortedBy(values.slice(left.length), keyOf);
  const merged: T[] = [];
  let taken = 0;
  for (const value of left) {
    for (let next = right[taken]; next !== undefined && keyOf(next) < keyOf(value); next = right[++taken]) {
      if (merged.push(next) % STRIDE === 0) yield;
    }
    if (merged.push(value) % STRIDE === 0) yield;
  }
  return merged.concat(right.slice(taken));
}
