/** hawser's sticky counters follow HAProxy's usual three, so that those stay the admin's. */
export const COUNTERS = {
  clientLimits: 3,
  serviceRequests: 4,
  serviceRetries: 5,
  canaryLimits: 6,
  podRequests: 7,
  passwords: 8,
  /** Each of these is the first of three: for everyone, the namespace and the owner. */
  largeBodies: 9,
  sentLargeBodies: 12,
} as const;

export const COUNTERS_IN_ALL = COUNTERS.sentLargeBodies + 3;
