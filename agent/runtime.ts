import { createHmac } from "node:crypto";
import { hostname, networkInterfaces } from "node:os";
import { resolve } from "node:path";
import type { Runtime } from "../shared/haproxy/runtime.ts";
import { issueCertificate } from "../shared/io/certificates.ts";
import { hasIpv6 } from "../shared/io/network.ts";
import { systemAuthorities } from "./authorities.ts";
import type { StateFolder } from "./haproxy/state-folder.ts";
import { searchDomains } from "./search-domains.ts";

/** Path below `lua/` to content, for every .lua file of shared/haproxy/features. scripts/build.js fills it in. */
declare const HAWSER_LUA_FILES: Readonly<Record<string, string>>;

const FALLBACK_FILE = "self-signed.pem";
const TEN_YEARS_MS = 10 * 365 * 86_400_000;

export interface ListenOptions {
  bindAddress?: string;
  httpPort: number;
  httpsPort: number;
  statusPort: number;
  healthPort?: number;
}

function bindAddresses(address: string | undefined): string[] {
  if (address && address !== "::") return [address];
  return hasIpv6() ? ["0.0.0.0", "::"] : ["0.0.0.0"];
}

function interfaceAddresses(): string[] {
  return Object.values(networkInterfaces()).flatMap((list = []) => list.map(({ address }) => address));
}

/** Kept in the state folder, so that a restart does not change what clients see. */
async function fallbackCertificate(folder: StateFolder | undefined): Promise<string> {
  const stored = folder?.read(FALLBACK_FILE);
  if (stored) return stored;
  const request = { commonName: "hawser default certificate", names: ["hawser.invalid"], validForMs: TEN_YEARS_MS };
  const { certificate, key } = await issueCertificate(request);
  folder?.write(FALLBACK_FILE, certificate + key);
  return certificate + key;
}

/** The facts about this pod. The version is filled in once HAProxy answers. */
export async function describeRuntime(
  options: ListenOptions,
  stateDir: string,
  folder?: StateFolder,
): Promise<Omit<Runtime, "version">> {
  const { bindAddress, httpPort, httpsPort, statusPort, healthPort } = options;
  const { POD_NAME = hostname(), POD_NAMESPACE = "", POD_IP = "" } = process.env;
  const collector = process.env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT || process.env.OTEL_EXPORTER_OTLP_ENDPOINT;
  return {
    stateDir: resolve(stateDir),
    bindAddresses: bindAddresses(bindAddress),
    httpPort,
    httpsPort,
    statusPort,
    healthPort,
    pod: { name: POD_NAME, namespace: POD_NAMESPACE, ip: POD_IP, addresses: interfaceAddresses() },
    systemAuthorities: systemAuthorities(),
    searchDomains: searchDomains(),
    fallbackCertificate: await fallbackCertificate(folder),
    collector,
    luaFiles: HAWSER_LUA_FILES,
  };
}

/** It follows from the pod's own key, so it outlasts reloads and restarts, and no other pod can reset this one's clients. */
export function withQuicSecret(runtime: Omit<Runtime, "version">): Omit<Runtime, "version"> {
  return { ...runtime, quicSecret: createHmac("sha256", runtime.fallbackCertificate).update("quic").digest("hex") };
}
