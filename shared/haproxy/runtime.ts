import { type Code, cfg, words } from "../base/printer.ts";

/** The facts about this HAProxy and its pod that the configuration depends on. */
export interface Runtime {
  /** Major times 100 plus minor: 304 for HAProxy 3.4. */
  version: number;
  /** This HAProxy was built without QUIC. */
  lacksQuic?: boolean;
  /** Signs QUIC's tokens and resets. Left out, each worker draws its own. */
  quicSecret?: string;
  /** Absolute. */
  stateDir: string;
  bindAddresses: string[];
  httpPort: number;
  httpsPort: number;
  statusPort: number;
  /** The agent's own ports, which tenants' targets must not reach. */
  healthPort?: number;
  /** `addresses` are those of all its interfaces, in both families. */
  pod: { name: string; namespace: string; ip: string; addresses?: string[] };
  /** The self-signed certificate and key for hosts that have no other. */
  fallbackCertificate: string;
  /** The authorities that the system trusts, as PEM. Left out, the proxy's own certificate stands in for them. */
  systemAuthorities?: string;
  /** The `search` line of the pod's resolv.conf. */
  searchDomains?: string[];
  /** The collector that the agent's environment names for spans. */
  collector?: string;
  /** Path below `lua/` to content. Those in `lib/` are modules; the others are loaded. */
  luaFiles: Readonly<Record<string, string>>;
}

type OwnSocket =
  | "http"
  | "https"
  | "tls"
  | "relay"
  | "retry"
  | "pods"
  | "proof"
  | "meter"
  | "detour"
  | "spool"
  | "rewriter"
  | "chunker"
  | "dns"
  | "ocsp"
  | "inspect"
  | `${"https" | "tls"}-${number}`;

/** The first version that can add a backend at runtime. */
export const DYNAMIC_BACKENDS = 304;

export const CERTIFICATE_LIST = "certificates/crt-list";
export const DEFAULT_CERTIFICATE = "certificates/default.pem";

/** Backend name to the name of the backend that serves in its place until the next reload. Empty on disk. */
export const STAND_IN_MAP = "backend-stand-ins.map";

/** Holds a token that tells the agent whether HAProxy still has the state that it was given. */
export const GENERATION_MAP = "generation.map";

/** What shared/haproxy/features/process/worker.lua finds out about its own worker. */
export const WORKER_MAP = "worker.map";

/** The address of a socket in the state folder, through which HAProxy sends requests to itself. */
export function ownSocket({ stateDir }: Pick<Runtime, "stateDir">, name: OwnSocket): string {
  return `unix@${stateDir}/${name}.sock`;
}

export function mapPath(name: string): string {
  return `maps/${name}`;
}

/** The path of a map, for use inside a converter's brackets. */
export function mapFile(name: string): Code {
  return cfg`${mapPath(name)}`;
}

/** The first line also takes `socket`, if there is one. */
export function binds(
  { bindAddresses }: Pick<Runtime, "bindAddresses">,
  port: number,
  options?: Code,
  socket?: string,
): Code[] {
  return bindAddresses.map((address, position) => {
    const isIpv6 = address.includes(":");
    const own = isIpv6 ? `[${address}]:${port}` : `${address}:${port}`;
    const addresses = socket && position === 0 ? cfg`${`${own},${socket}`} mode 600` : own;
    return cfg`bind ${words(addresses, isIpv6 && "v6only", options)}`;
  });
}
