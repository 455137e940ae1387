import { type Code, cfg } from "../../base/printer.ts";
import type { Milliseconds } from "../../base/quantities.ts";
import type { BackendDefaults } from "../../routing/model.ts";
import type { Settings } from "../../settings/schema.ts";
import { type BackendBuilder, shareLines } from "../builders/backend.ts";
import type { TrafficFeature } from "../feature.ts";
import { always } from "../proxy-rules.ts";
import { DYNAMIC_BACKENDS, mapFile } from "../runtime.ts";
import { stopResending } from "./connections/dropped-requests.ts";
import { DEFAULT_RETRIES } from "./connections/render.ts";
import { speaksTls } from "./protocols.ts";
import { retryConditions } from "./retries.ts";
import { isTunedByAdmin } from "./tuned-attempts.ts";

/*
 * `timeouts.connect` is short so that a request moves on from a dead pod. HAProxy gives all attempts of a request the
 * same time, and runs no rule between them. So a backend is patient in one of two ways: it makes many short attempts,
 * or, where that cannot serve, the usual few long ones.
 */

const PATIENT_MAP = "patient-backends.map";

const USUAL_ATTEMPTS = DEFAULT_RETRIES + 1;
/** A pod that refuses uses up an attempt at once, so this bounds what a request to a crashed Service costs. */
const MOST_ATTEMPTS = 30;

/** Those that `stopResending` can limit, beside the failed connection itself. */
const LIMITED_CONDITIONS: readonly unknown[] = ["conn-failure", "empty-response", "response-timeout"];

function patientTimeout({ timeouts }: Settings): Milliseconds {
  return Math.max(timeouts.connect, timeouts.patientConnect);
}

function shortAttempts(settings: Settings): number {
  const needed = Math.ceil(patientTimeout(settings) / Math.max(1, settings.timeouts.connect));
  return Math.min(MOST_ATTEMPTS, Math.max(USUAL_ATTEMPTS, needed));
}

/** The lines for many short attempts, in a class that leaves both their time and their number open. */
export function manyAttempts(settings: Settings, defaults: BackendDefaults): Record<string, Code> | undefined {
  if (defaults.connectTimeout || defaults.retries !== undefined) return undefined;
  return { retries: cfg`retries ${shortAttempts(settings) - 1}`, "last-attempt": stopResending(DEFAULT_RETRIES) };
}

/** The time includes a TLS handshake. An endpoint that is named after its address is no pod, and may be far away. */
function mayBeSlow({ policy, service, servers }: BackendBuilder): boolean {
  const isRemote = ({ name, port }: { name: string; port: number }): boolean => name.endsWith(`_${port}`);
  return speaksTls(policy) || service?.spec?.type === "ExternalName" || servers.some(isRemote);
}

/** One number counts the retries of every kind, so a chosen one stays, and so does one for retries on a status. */
function hasFixedAttempts({ policy, shared, settings }: BackendBuilder): boolean {
  const conditions = retryConditions(policy, settings);
  const isLimited = conditions.includes("conn-failure") && conditions.every((one) => LIMITED_CONDITIONS.includes(one));
  return !isLimited || policy.retries?.count !== undefined || shared.has("retries");
}

function waitLonger(backend: BackendBuilder): void {
  const timeout = patientTimeout(backend.settings);
  if (backend.runtime.version >= DYNAMIC_BACKENDS) backend.entry(PATIENT_MAP, backend.request.name, timeout);
  else backend.shared.set("timeout connect", cfg`timeout connect ${timeout}`);
}

/** With no other pod to move on to, the attempts share the time of the usual long ones. Before 3.4 that would reload. */
function stretchForLonePod(backend: BackendBuilder, attempts: number): void {
  const { request, runtime, servers, settings } = backend;
  if (runtime.version < DYNAMIC_BACKENDS || servers.filter(({ ready }) => ready).length > 1) return;
  backend.entry(PATIENT_MAP, request.name, Math.ceil((patientTimeout(settings) * USUAL_ATTEMPTS) / attempts));
}

export const patience: TrafficFeature = {
  maps: { [PATIENT_MAP]: "values" },
  rules({ runtime, settings }) {
    const longer = cfg`var(txn.backend_name),map_str_int(${mapFile(PATIENT_MAP)})`;
    // A timeout from a custom annotation or a snippet holds too, so only the usual one is raised.
    const isUsual = always.and`{ cur_connect_timeout eq ${settings.timeouts.connect} } { ${longer} -m found }`;
    return { patience: runtime.version >= DYNAMIC_BACKENDS && isUsual.request`set-timeout connect ${longer}` };
  },
  backend(backend) {
    const { policy, request, settings } = backend;
    if (request.mode === "tcp" || policy.subrequestScheme) return;
    if (policy.timeouts?.connect || request.defaults.connectTimeout) return;
    const many = manyAttempts(settings, request.defaults);
    if (!many || mayBeSlow(backend) || hasFixedAttempts(backend)) waitLonger(backend);
    else if (isTunedByAdmin(backend)) stretchForLonePod(backend, USUAL_ATTEMPTS);
    else {
      shareLines(backend, many);
      stretchForLonePod(backend, shortAttempts(settings));
    }
  },
};
