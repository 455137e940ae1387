import { Spliced, TemplateError } from "./values.ts";

export const CHARACTERS_PER_STEP = 16;
const HEAVIEST = 1_000_000;

/** The weights of the lists and maps that templates built. Nesting a list twice doubles its size in one step. */
const built = new WeakMap<object, number>();

/** The steps that it takes to go through a value. */
export function weightOf(value: unknown): number {
  if (typeof value === "string") return value.length / CHARACTERS_PER_STEP;
  if (value instanceof Spliced) return value.pieces.reduce((sum, { text }) => sum + 1 + weightOf(text), 0);
  if (typeof value !== "object" || value === null) return 1;
  return built.get(value) ?? (Array.isArray(value) ? value.length : 1);
}

export function checkWeight(weight: number): void {
  if (weight > HEAVIEST) throw new TemplateError(`a value would take more than ${HEAVIEST} steps to print`);
}

/** Remembers what a new list or map weighs. `parts` are its members, or lists of them. */
export function weighed<T extends object>(collection: T, parts: readonly unknown[]): T {
  const weight = parts.reduce((sum: number, part) => sum + weightOf(part), 1);
  checkWeight(weight);
  built.set(collection, weight);
  return collection;
}
