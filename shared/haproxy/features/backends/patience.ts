import type { Milliseconds } from "../../../model/quantities.ts";
import type { Settings } from "../../../settings/schema.ts";
import type { BackendBuilder } from "../../builders/backend.ts";
import { type Code, cfg } from "../../printer.ts";
import { DYNAMIC_BACKENDS, mapFile, type Runtime } from "../../runtime.ts";

/*
 * `timeouts.connect` is short so that a request moves on from a dead pod. HAProxy gives all attempts of a request the
 * same time, so a backend waits longer from the first on wherever a healthy server may be slow, or there is no other.
 */

export const PATIENT_MAP = "patient-backends.map";

function patientTimeout({ timeouts }: Settings): Milliseconds {
  return Math.max(timeouts.connect, timeouts.patientConnect);
}

/** The time includes a TLS handshake. An endpoint that is named after its address is no pod, and may be far away. */
function mayBeSlow({ policy: { protocol }, service, servers }: BackendBuilder): boolean {
  const isRemote = ({ name, port }: { name: string; port: number }): boolean => name.endsWith(`_${port}`);
  return protocol === "https" || protocol === "h2" || service?.spec?.type === "ExternalName" || servers.some(isRemote);
}

function triesOnce({ policy: { retries }, request, settings }: BackendBuilder): boolean {
  const conditions: readonly unknown[] = retries?.on ?? settings.retryOn.split(" ");
  const movesOn = conditions.includes("conn-failure") || conditions.includes("all-retryable-errors");
  return !movesOn || (retries?.count ?? request.profile.retries) === 0;
}

/** A timeout from a custom annotation or a snippet holds too, so only the usual one is raised. */
export function patienceRule(settings: Settings, { version }: Runtime): Code | false {
  const isPatient = cfg`{ var(txn.backend_name),map(${mapFile(PATIENT_MAP)}) -m found }`;
  return (
    version >= DYNAMIC_BACKENDS &&
    cfg`http-request set-timeout connect ${patientTimeout(settings)} if { cur_connect_timeout eq ${settings.timeouts.connect} } ${isPatient}`
  );
}

export function addPatience(backend: BackendBuilder): void {
  const { policy, request, runtime, servers, settings } = backend;
  if (request.mode === "tcp" || policy.subrequestScheme) return;
  if (policy.timeouts?.connect || request.profile.connectTimeout) return;
  const isAlwaysPatient = mayBeSlow(backend) || triesOnce(backend);
  if (runtime.version >= DYNAMIC_BACKENDS) {
    const hasNoOther = servers.filter(({ ready }) => ready).length < 2;
    if (isAlwaysPatient || hasNoOther) backend.entry(PATIENT_MAP, request.name, 1);
  } else if (isAlwaysPatient) {
    // A change to this line takes a reload, so it cannot follow the number of pods.
    backend.profile.set("timeout connect", cfg`timeout connect ${patientTimeout(settings)}`);
  }
}
