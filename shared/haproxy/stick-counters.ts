/** hawser's sticky counters follow HAProxy's usual three, so that those stay the admin's. */
export const COUNTERS = {
  clientLimits: 3,
  serviceRequests: 4,
  serviceRetries: 5,
  canaryLimits: 6,
  podRequests: 7,
  errorPages: 8,
  passwords: 9,
  /** Each of these is the first of three: for everyone, the namespace and the owner. */
  largeBodies: 10,
  sentLargeBodies: 13,
} as const;

export const COUNTERS_IN_ALL = COUNTERS.sentLargeBodies + 3;
