import { type Code, cfg } from "../../base/printer.ts";
import type { Profile } from "../../settings/profiles.ts";
import type { BackendBuilder } from "../builders/backend.ts";
import type { TrafficFeature } from "../feature.ts";

/** HAProxy answers 503 for any failed connection. nginx keeps that for a Service without endpoints. */
const GATEWAY_ERRORS = cfg`
  http-after-response set-status 502 if { status 503 } { txn.sess_term_state -m str SC } { srv_id -m found }
  http-after-response set-status 504 if { status 503 } { txn.sess_term_state -m str sC }`;

const printed = new WeakMap<Profile, Record<string, Code>>();

/** What an IngressClass's profile gives each of its backends, by slot. */
export function profileLines(profile: Profile): Record<string, Code> {
  const lines = printed.get(profile) ?? printProfile(profile);
  printed.set(profile, lines);
  return lines;
}

function printProfile(profile: Profile): Record<string, Code> {
  const { connectTimeout, serverTimeout, tunnelTimeout = serverTimeout, queueTimeout, retries, conventions } = profile;
  return {
    ...(connectTimeout && { "timeout connect": cfg`timeout connect ${connectTimeout}` }),
    ...(serverTimeout && { "timeout server": cfg`timeout server ${serverTimeout}` }),
    ...(tunnelTimeout && { "timeout tunnel": cfg`timeout tunnel ${tunnelTimeout}` }),
    ...(queueTimeout && { "timeout queue": cfg`timeout queue ${queueTimeout}` }),
    ...(retries !== undefined && { retries: cfg`retries ${retries}` }),
    ...(conventions === "ingress-nginx" && { "gateway-errors": GATEWAY_ERRORS }),
  };
}

/** One shape for all classes, so that only the first TCP backend takes a reload. */
const TCP_LINES = { "timeout connect": cfg`timeout connect 5s` };

export function setProfileLines(backend: BackendBuilder, lines: Record<string, Code>): void {
  for (const [slot, code] of Object.entries(lines)) backend.profile.set(slot, code);
}

export const classDefaults: TrafficFeature = {
  backend(backend) {
    const { mode, profile } = backend.request;
    setProfileLines(backend, mode === "tcp" ? TCP_LINES : profileLines(profile));
  },
};
