import { type Finding, finding } from "../../base/findings.ts";
import type { Route } from "../../base/gateway-objects.ts";
import { type Ingress, refOf } from "../../base/objects.ts";
import { without } from "../../base/without.ts";
import { FIELD_NAMES, FIELDS, type FieldName, valueAt } from "../../routing/fields.ts";
import { guardsBeyond } from "../../routing/guards.ts";
import type { IngressReading } from "../../routing/guests.ts";
import type { Policy } from "../../routing/policy.ts";
import { settersOf } from "../../routing/setters.ts";
import type { Profile } from "../../settings/profiles.ts";
import type { Context } from "./context.ts";

/* Which of an Ingress's annotations a route can have. */

export interface Reading extends IngressReading {
  profile: Profile;
}

type Remedies = Partial<Record<FieldName, string>>;

/** Gateway API says these in its own words. */
const ON_NO_ROUTE: Remedies = {
  canary: "Give the backendRefs weights, or match a header.",
  regexPaths: "Use a path of the type RegularExpression.",
  aliases: "Add the names to spec.hostnames.",
  certificateNamespace: "The Gateway's listener names the certificate.",
  unmatchedPathsService: "Add a rule for the prefix /.",
  "host.passthrough": "Use a TLSRoute.",
  "host.wwwRedirect": "Add a route for the other name, with a RequestRedirect filter.",
};

/** A Gateway with an address of its own decides these for a whole port. */
const ON_MAIN_ADDRESS_ONLY: Remedies = {
  "host.clientCertificate": "Use the Gateway's spec.tls.frontend.",
  clientCertificateDemand: "Use the Gateway's spec.tls.frontend.",
  "host.ciphers": "Attach the route to a Gateway that joins the main address.",
  "host.tlsVersions": "Attach the route to a Gateway that joins the main address.",
};

/** All that can be done to a connection whose requests HAProxy does not see. */
const FOR_CONNECTIONS: readonly FieldName[] = [
  ...["closed", "allowedSources", "deniedSources", "customGuards"],
  ...["balance", "viaClusterIp", "sendsProxyProtocol"],
] as FieldName[];

function withoutFields(policy: Policy, fields: readonly FieldName[]): Policy {
  const ofHost = fields.flatMap((field) => (field.startsWith("host.") ? field.slice("host.".length) : []));
  return { ...without(policy, fields), ...(policy.host && { host: without(policy.host, ofHost) }) };
}

function remediesFor({ kind }: Route, joins: boolean): Remedies {
  if (kind === "HTTPRoute" || kind === "GRPCRoute")
    return joins ? ON_NO_ROUTE : { ...ON_NO_ROUTE, ...ON_MAIN_ADDRESS_ONLY };
  const unusable = FIELD_NAMES.filter((field) => !FOR_CONNECTIONS.includes(field));
  return Object.fromEntries(unusable.map((field) => [field, "Use an HTTPRoute, whose requests hawser can see."]));
}

/** Takes out what the route cannot have. Where that is a guard, the route is closed. */
function limited(route: Route, reading: IngressReading, remedies: Remedies): IngressReading {
  const fields = (Object.keys(remedies) as FieldName[]).filter((field) => valueAt(reading.policy, field) !== undefined);
  if (fields.length === 0) return reading;
  const policy = withoutFields(reading.policy, fields);
  const lost: FieldName[] = guardsBeyond(reading.policy, policy);
  // A canary that served as a route of its own would take all of the requests.
  const isFatal = (field: FieldName): boolean => lost.includes(field) || field === "canary";
  const findings = fields.flatMap((field): Finding[] => {
    const setters = settersOf(reading.setBy, field);
    const { key, value, from } = setters.find((one) => one.from === "annotation") ?? setters[0] ?? {};
    const isAsked = from === "annotation" && route.metadata.annotations?.[key ?? ""] !== undefined;
    const details = { annotation: key, value, remedy: remedies[field] };
    const row = FIELDS[field];
    if (isFatal(field)) {
      const cause = `${row.role === "guard" ? row.words : "this"} cannot hold on this ${route.kind}, so it is closed`;
      return [finding("error", isAsked ? "InvalidAnnotation" : "GuardBypassed", refOf(route), { ...details, cause })];
    }
    const isUsed = reading.setBy.some((one) => one.key === key && !settersOf([one], ...fields).length);
    const cause = `has no effect on this ${route.kind}`;
    return isAsked && !isUsed ? [finding("warning", "NoEffect", refOf(route), { ...details, cause })] : [];
  });
  const distinct = new Map(findings.map((one) => [one.annotation ?? one.message, one]));
  if (fields.some(isFatal)) policy.closed = true;
  // The others on its host may have relied on that guard.
  if (lost.includes("host.clientCertificate")) policy.host = { ...policy.host, closed: true };
  return { ...reading, policy, findings: [...reading.findings, ...distinct.values()] };
}

/** What the route's annotations ask for, and the admin's policies allow. `joins` holds if all of its Gateways do. */
export function readRoute(context: Context, route: Route, ingress: Ingress, profile: Profile, joins: boolean): Reading {
  return { ...limited(route, context.sharedHosts.read(ingress, profile), remediesFor(route, joins)), profile };
}
