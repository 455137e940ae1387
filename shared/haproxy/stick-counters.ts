/** hawser's sticky counters follow HAProxy's usual three, so that those stay the admin's. */
export const COUNTERS = {
  clientLimits: 3,
  serviceRequests: 4,
  serviceRetries: 5,
  canaryLimits: 6,
  podRequests: 7,
  largeBodies: 8,
  ownLargeBodies: 9,
  errorPages: 10,
} as const;

export const COUNTERS_IN_ALL = Math.max(...Object.values(COUNTERS)) + 1;
