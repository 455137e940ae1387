import type { RunningProxy } from "../haproxy/proxy.ts";

/** A difference between what HAProxy holds and the agent's record of it. */
export interface Drift {
  kind: "map" | "server" | "certificate";
  /** The map, backend or file. */
  subject: string;
  /** Must be called before anything else changes. Throws if only a reload will do. */
  repair(): Promise<unknown>;
}

/** Compares a part of HAProxy with the record. It yields what each slice found, and changes go on in between. */
export type Check = AsyncGenerator<Drift[], void, undefined>;

export interface Scope extends Pick<RunningProxy, "api" | "running"> {
  /** The items that the agent changed during this check. HAProxy's listing may predate that, so they are skipped. */
  touched: Set<string>;
}

export function* slicesOf<T>(values: readonly T[], size: number): Generator<T[]> {
  for (let start = 0; start < values.length; start += size) yield values.slice(start, start + size);
}
