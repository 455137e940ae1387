import type { Policy } from "./policy.ts";

/**
 * When a body of unknown length is held whole, so that its pod can be told the length. FastCGI and HTTP/1.0 have no
 * other way to end a body, and a gRPC stream must not wait.
 */
export function bodyMeasuring(policy: Policy): "always" | "if-buffered" | undefined {
  const { protocol, measuresBodies, closesConnections } = policy;
  if (protocol === "fastcgi") return "always";
  if (!measuresBodies || protocol === "h2" || protocol === "h2c") return undefined;
  return closesConnections ? "always" : "if-buffered";
}
