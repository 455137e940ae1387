import { hash } from "node:crypto";

/** A hash that names a value. It has 96 bits, so that no tenant can craft a collision with another's. */
export function digest(value: unknown): string {
  return hash("sha256", JSON.stringify(value)).slice(0, 24);
}

/** Orders by code unit, so that output is the same in every locale. */
export function byText(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}
