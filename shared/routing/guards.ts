import { isDeepStrictEqual } from "node:util";
import type { Cidr } from "../base/addresses.ts";
import type { ExternalAuth } from "./policy/subrequests.ts";
import type { Policy } from "./policy.ts";
import { type Block, canRefuse } from "./program.ts";

/** `0.0.0.0/0` is how people write "everyone", with or without `::/0`. */
export function admitsEveryone(networks: readonly Cidr[]): boolean {
  return networks.some(({ address, prefix }) => prefix === 0 && !address.includes(":"));
}

function refusing(program: Block | undefined): Block | undefined {
  return program && canRefuse(program) ? program : undefined;
}

/** What decides who passes, as opposed to how a refusal looks or how fast the answer comes. */
function questionOf({ url, method, requestHeaders, requestHeaderMap, shortcuts }: ExternalAuth): unknown {
  return [url, method, requestHeaders, requestHeaderMap, shortcuts];
}

/** What can keep a request from a route, by the field of the policy. `read` gives undefined where nothing does. */
const GUARDS = {
  closed: { words: "a broken guard", read: ({ closed, host }) => closed ?? host?.closed },
  allowedSources: {
    words: "an allowlist",
    read: ({ allowedSources: list }) => (list && admitsEveryone(list) ? undefined : list),
  },
  deniedSources: { words: "a denylist", read: ({ deniedSources }) => deniedSources },
  password: { words: "a password", read: ({ password }) => password && { ...password, realm: "" } },
  externalAuth: {
    words: "external authentication",
    read: ({ externalAuth }) => externalAuth && questionOf(externalAuth),
  },
  clientLimits: { words: "a rate or connection limit", read: ({ clientLimits }) => clientLimits },
  waf: { words: "the WAF", read: ({ waf }) => (waf?.blocks ? waf : undefined) },
  program: { words: "a snippet that refuses requests", read: ({ program }) => refusing(program) },
  customGuards: { words: "a custom guard", read: ({ customGuards }) => customGuards },
  clientCertificateDemand: {
    words: "a client certificate",
    read: ({ clientCertificateDemand }) => clientCertificateDemand,
  },
  "host.program": { words: "a server-snippet that refuses requests", read: ({ host }) => refusing(host?.program) },
  "host.clientCertificate": { words: "a client certificate", read: ({ host }) => host?.clientCertificate },
} satisfies Record<string, { words: string; read(policy: Policy): unknown }>;

export type Guard = keyof typeof GUARDS;

/** Under `satisfyAny`, passing one of these is enough. */
export const ACCESS_CHECKS: readonly Guard[] = ["allowedSources", "deniedSources", "password", "externalAuth"];

/** The guards of `own` that a request would not meet under `other`. */
export function guardsBeyond(own: Policy, other: Policy): Guard[] {
  const isLooser = other.satisfyAny && !own.satisfyAny;
  // A client could write an identity header that `other` does not take from the auth service.
  const isForgeable = own.externalAuth?.identityHeaders.some(
    (name) => !other.externalAuth?.identityHeaders.includes(name),
  );
  return (Object.keys(GUARDS) as Guard[]).filter((guard) => {
    const value = GUARDS[guard].read(own);
    if (value === undefined) return false;
    if (guard === "externalAuth" && isForgeable) return true;
    return (isLooser && ACCESS_CHECKS.includes(guard)) || !isDeepStrictEqual(value, GUARDS[guard].read(other));
  });
}

export function describeGuards(guards: readonly Guard[]): string {
  return guards.map((guard) => GUARDS[guard].words).join(" and ");
}
