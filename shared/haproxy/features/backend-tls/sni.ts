import type { Runtime } from "../../runtime.ts";

/** From this version on, HAProxy sends the Host as SNI unasked, and verifies that in place of `verifyhost`. */
const AUTOMATIC_SNI = 303;

/** Words for a server that sends no name. */
export function withoutSni({ version }: Runtime): string[] {
  return version >= AUTOMATIC_SNI ? ["no-sni-auto"] : [];
}
