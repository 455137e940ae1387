import type { ConfigContext } from "../../feature.ts";

/** The relay's servers name it, so HAProxy always holds it, also for a server that is added later. */
export const SYSTEM_AUTHORITIES = "general/authorities.pem";

/**
 * The options of a server that must prove its name. HAProxy's own `@system-ca` would keep it from starting
 * in an image without authorities, so the agent brings them.
 */
export function verifiedByAuthorities({ builder, runtime, settings }: ConfigContext): string[] {
  builder.plainFile(
    SYSTEM_AUTHORITIES,
    `${runtime.systemAuthorities ?? runtime.fallbackCertificate}\n${settings.tls.caBundle ?? ""}`,
  );
  // HAProxy checks the SNI where there is one, and this name otherwise.
  return ["verify", "required", "ca-file", SYSTEM_AUTHORITIES, "verifyhost", "unnamed.invalid"];
}
