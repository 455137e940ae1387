/** About 50 ms of work. */
const COST_LIMIT = 500_000;

const CHARACTERS_PER_STEP = 16;

export class CostExceeded extends Error {
  constructor() {
    super("the evaluation exceeded its cost limit");
  }
}

const weights = new WeakMap<object, number>();

/** The cost of reading a value from end to end. */
export function weightOf(value: unknown): number {
  if (typeof value === "string" || value instanceof Uint8Array) return value.length / CHARACTERS_PER_STEP;
  if (typeof value !== "object" || value === null) return 0;
  let weight = weights.get(value);
  if (weight === undefined) {
    const members: unknown[] = value instanceof Map ? [...value].flat() : Object.values(value);
    weight = members.reduce<number>((sum, member) => sum + 1 + weightOf(member), 0);
    weights.set(value, weight);
  }
  return weight;
}

/** Counts the work of the running evaluation. Evaluations are synchronous, so one meter serves all. */
export const meter = {
  spent: 0,
  charge(cost: number): void {
    this.spent += cost;
    if (this.spent > COST_LIMIT) throw new CostExceeded();
  },
};
