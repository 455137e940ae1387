const SECONDS = { perUnit: 1000, bounds: [5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000] } as const;
const BYTES = { perUnit: 1, bounds: [10, 20, 30, 40, 50, 60, 70, 80, 90, 100] } as const;

/**
 * What counting.lua observes of each answer, in milliseconds or bytes. The buckets are Prometheus's default ones and
 * ingress-nginx's. All but the first are only for ingress-nginx's names.
 */
export const MEASURES = {
  duration: SECONDS,
  requestSize: { perUnit: 1, bounds: [] },
  responseSize: BYTES,
  podDuration: SECONDS,
  connectDuration: { perUnit: 1000, bounds: [] },
} as const;

export type Measure = keyof typeof MEASURES;

/** Counts are one list of numbers. A measure has its sum there, and then a count for each bucket and for the rest. */
export const SUM_AT = {} as Record<Measure, number>;
let next = 0;
for (const [measure, { bounds }] of Object.entries(MEASURES)) {
  SUM_AT[measure as Measure] = next;
  next += bounds.length + 2;
}
