import { type Code, cfg } from "../../base/printer.ts";
import type { BackendDefaults } from "../../routing/model.ts";
import { shareLines } from "../builders/backend.ts";
import type { TrafficFeature } from "../feature.ts";

/** HAProxy answers 503 for any failed connection. nginx keeps that for a Service without endpoints. */
const GATEWAY_ERRORS = cfg`
  http-after-response set-status 502 if { status 503 } { txn.sess_term_state -m str SC } { srv_id -m found }
  http-after-response set-status 504 if { status 503 } { txn.sess_term_state -m str sC }`;

const printed = new WeakMap<BackendDefaults, Record<string, Code>>();

/** The lines for a backend's defaults, by slot. */
export function defaultLines(defaults: BackendDefaults): Record<string, Code> {
  const lines = printed.get(defaults) ?? printDefaults(defaults);
  printed.set(defaults, lines);
  return lines;
}

function printDefaults(defaults: BackendDefaults): Record<string, Code> {
  const { connectTimeout, serverTimeout, queueTimeout, retries, hasGatewayErrors } = defaults;
  const tunnelTimeout = defaults.tunnelTimeout ?? serverTimeout;
  return {
    ...(connectTimeout && { "timeout connect": cfg`timeout connect ${connectTimeout}` }),
    ...(serverTimeout && { "timeout server": cfg`timeout server ${serverTimeout}` }),
    ...(tunnelTimeout && { "timeout tunnel": cfg`timeout tunnel ${tunnelTimeout}` }),
    ...(queueTimeout && { "timeout queue": cfg`timeout queue ${queueTimeout}` }),
    ...(retries !== undefined && { retries: cfg`retries ${retries}` }),
    ...(hasGatewayErrors && { "gateway-errors": GATEWAY_ERRORS }),
  };
}

/** One shape for all classes, so that one section serves every TCP backend. */
export const TCP_LINES = { "timeout connect": cfg`timeout connect 5s` };

export const backendDefaults: TrafficFeature = {
  backend(backend) {
    const { mode, defaults } = backend.request;
    shareLines(backend, mode === "tcp" ? TCP_LINES : defaultLines(defaults));
  },
};
