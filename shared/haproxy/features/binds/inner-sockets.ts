import { type Code, cfg } from "../../../base/printer.ts";
import type { Runtime } from "../../runtime.ts";

/*
 * The `http` and `https` frontends also listen on a socket each, for requests that HAProxy sends to itself.
 * These start with a PROXY header, and take none of the clients' places.
 */

export function innerSocket({ stateDir }: Pick<Runtime, "stateDir">, scheme: "http" | "https"): string {
  return `unix@${stateDir}/${scheme}.sock`;
}

export const IS_FROM_NETWORK: Code = cfg`{ fc_src -m found }`;
