import { type Code, cfg, words } from "../../base/printer.ts";
import type { Retries, RetryCondition } from "../../routing/policy.ts";
import type { Settings } from "../../settings/schema.ts";
import type { BackendBuilder } from "../builders/backend.ts";
import type { BackendRequest } from "../builders/builder.ts";
import type { TrafficFeature } from "../feature.ts";
import { stopResending } from "./connections/dropped-requests.ts";
import { DEFAULT_RETRIES } from "./connections/render.ts";
import { preloadedSchedules, scheduleRetries } from "./scheduled-retries/render.ts";
import { attemptTimeoutOf } from "./timeouts.ts";
import { isTunedByAdmin } from "./tuned-attempts.ts";

const RETRIES_ON_429 = 301;
const ANSWERS_LAST_RETRY = 304;

function supported(backend: BackendBuilder, conditions: RetryCondition[]): string[] {
  if (backend.runtime.version >= RETRIES_ON_429 || !conditions.includes(429)) return conditions.map(String);
  const details = { cause: "HAProxy 3.0 cannot retry on status 429", remedy: "Use HAProxy 3.2 or later." };
  backend.report("warning", "NoEffect", details);
  return conditions.filter((condition) => condition !== 429).map(String);
}

/** How many retries can start within the window if every attempt before them timed out. */
function retriesAfterTimeouts({ policy, request, settings }: BackendBuilder): number {
  if (policy.timeouts?.isDeadline) return 0;
  const timeout = attemptTimeoutOf(policy) ?? request.defaults.serverTimeout ?? settings.timeouts.server;
  return Math.ceil((policy.retries?.window ?? Number.POSITIVE_INFINITY) / timeout) - 1;
}

/** The route's conditions for a retry, or else those of the settings. */
export function retryConditions({ retries }: BackendRequest["policy"], { retryOn }: Settings): readonly unknown[] {
  return retries?.on ?? retryOn.split(" ");
}

function retryCount(backend: BackendBuilder): number {
  const { policy, request, settings } = backend;
  const affordable = retryConditions(policy, settings).includes("response-timeout") && retriesAfterTimeouts(backend);
  return Math.min(policy.retries?.count ?? request.defaults.retries ?? DEFAULT_RETRIES, affordable || Infinity);
}

function resendsDropped({ policy, defaults }: BackendRequest, settings: Settings): boolean {
  const conditions = retryConditions(policy, settings);
  const isCovered = conditions.includes("empty-response") || conditions.includes("all-retryable-errors");
  return isCovered && (policy.retries?.count ?? defaults.retries) !== 0;
}

function retryOn(conditions: Iterable<string>): Code {
  const sorted = [...new Set(conditions)].sort();
  return cfg`retry-on ${sorted.length > 0 ? words(...sorted) : "none"}`;
}

/** For a route whose timeout is for the whole request. */
function notAfterTimeouts(settings: Settings): Record<string, Code> {
  return { "retry-on": retryOn(settings.retryOn.split(" ").filter((condition) => condition !== "response-timeout")) };
}

export const retries: TrafficFeature = {
  preloaded: ({ settings }) => [notAfterTimeouts(settings)],
  preloadedWith({ settings }) {
    const { gateways, classes, profiles } = settings;
    if (gateways.enabled) return [notAfterTimeouts(settings), ...preloadedSchedules()];
    return Object.values(classes).some((name) => profiles[name].followsHaproxytech) ? [notAfterTimeouts(settings)] : [];
  },
  route(route) {
    const backends = route.servingBackends;
    if (backends.some(({ policy }) => policy.retries?.anyMethod)) route.flag("route_retries_any_method");
    if (backends.some((backend) => !resendsDropped(backend, route.settings))) route.flag("route_never_resends");
  },
  backend(backend) {
    const wanted: Retries | undefined = backend.policy.retries ?? (backend.policy.timeouts?.isDeadline && {});
    if (!wanted) return;
    if (wanted.schedule) return scheduleRetries(backend, wanted);
    const usualCount = backend.request.defaults.retries ?? DEFAULT_RETRIES;
    const usualConditions = new Set(backend.settings.retryOn.split(" "));
    const conditions = new Set(wanted.on ? supported(backend, wanted.on) : usualConditions);
    if (retriesAfterTimeouts(backend) === 0) conditions.delete("response-timeout");
    const count = retryCount(backend);

    // Values that repeat the defaults keep the backend under `defaults` that are already loaded.
    if (count !== usualCount) backend.shared.set("retries", cfg`retries ${count}`);
    if (count === 0) return;
    if (conditions.size === usualConditions.size && [...conditions].every((one) => usualConditions.has(one))) return;
    backend.shared.set("retry-on", retryOn(conditions));
  },
};

/** HAProxy 3.0 closes the client's connection in silence when a pod drops the last retry on a reused one. */
export const lastRetry: TrafficFeature = {
  backend(backend) {
    const { policy, shared, request, runtime } = backend;
    if (runtime.version >= ANSWERS_LAST_RETRY || request.mode === "tcp" || policy.subrequestScheme) return;
    if (policy.retries?.schedule) return;
    const count = retryCount(backend);
    if (count > 0 && !isTunedByAdmin(backend)) shared.set("last-attempt", stopResending(count));
  },
};
