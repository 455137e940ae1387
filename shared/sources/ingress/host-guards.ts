import { isDeepStrictEqual } from "node:util";
import { type Finding, finding, isError } from "../../base/findings.ts";
import type { Guard } from "../../routing/fields.ts";
import { describeGuards, guardsBeyond } from "../../routing/guards.ts";
import type { HostPolicy } from "../../routing/policy.ts";
import { annotationFor } from "../../routing/setters.ts";
import { lacksAuthority } from "./lent-tls.ts";
import { describeHost } from "./paths.ts";
import { inOwnerNamespace } from "./sharing.ts";
import { type IngressView, nameOf } from "./view.ts";

/** The Ingresses whose routes answer 503, since a guard could not hold on their host, and why. */
export interface Closures {
  closedFor: string[];
  findings: Finding[];
}

function hiddenFrom(guarded: IngressView, relaying: IngressView): Guard[] {
  const { allowedSources, deniedSources, customGuards } = relaying.policy;
  const policies = [guarded, ...Object.values(guarded.byService ?? {})].map(({ policy }) => policy);
  const hidden = [
    ...new Set(policies.flatMap((one) => guardsBeyond(one, { allowedSources, deniedSources, customGuards }))),
  ];
  // Where passing one check is enough, the allowlist alone is the stricter.
  const isListEnough = guarded.policy.satisfyAny && guarded.policy.allowedSources && !hidden.includes("allowedSources");
  const spared: Guard[] = [
    // Either of these turns passthrough off anyway.
    "host.clientCertificate",
    ...(guarded === relaying ? (["closed"] as const) : []),
    ...(isListEnough ? (["password", "externalAuth"] as const) : []),
  ];
  return hidden.filter((guard) => !spared.includes(guard));
}

function bypassFindings(name: string, guarded: IngressView, relaying: IngressView): Finding[] {
  const guards = hiddenFrom(guarded, relaying);
  if (guards.length === 0) return [];
  const annotation = annotationFor(relaying, "host.passthrough");
  const isGlobal = guards.includes("externalAuth") && guarded.policy.externalAuth?.isAdmins;
  const instead = "Use backend-protocol: HTTPS in place of passthrough";
  const remedy = `${instead}, or ${isGlobal ? 'set enable-global-auth: "false" and ' : ""}enforce that in the application.`;
  const whose = guarded === relaying ? "this Ingress" : nameOf(guarded);
  const cause = `would take TLS requests for ${name} past ${describeGuards(guards)} of ${whose}, so this Ingress's routes answer 503`;
  const own = finding("error", "GuardBypassed", relaying.ref, { annotation, cause, remedy });
  if (guarded === relaying) return [own];
  const harm = `${nameOf(relaying)} would pass TLS for ${name} through, past ${describeGuards(guards)} of this one, so that one answers 503`;
  return [own, finding("error", "GuardBypassed", guarded.ref, { cause: harm, remedy: "Use a host of its own." })];
}

/** HAProxy sees no request that it passes through. Another namespace's Services cannot be reached that way. */
function passthroughClosures(name: string, owners: IngressView[]): Closures {
  const deciders = inOwnerNamespace(owners);
  const result: Closures = { closedFor: [], findings: [] };
  for (const relaying of deciders.filter(({ policy }) => policy.host?.passthrough)) {
    const findings = deciders.flatMap((guarded) => bypassFindings(name, guarded, relaying));
    if (findings.length > 0) result.closedFor.push(relaying.key);
    result.findings.push(...findings);
  }
  return result;
}

/** A handshake is checked against one authority. An Ingress that names none relies on a neighbour's. */
function certificateFault(name: string, ingress: IngressView, host: HostPolicy, oldest?: IngressView): Finding[] {
  const { ref, policy, annotations } = ingress;
  const own = policy.host?.clientCertificate;
  if (policy.clientCertificateDemand && !host.clientCertificate) {
    const { mode, subject } = policy.clientCertificateDemand;
    const annotation = annotationFor(ingress, "clientCertificateDemand");
    // A value that could not be read has its own finding.
    if (!annotation) return [];
    const remedy = "Name a Secret with ca.crt there, or remove this.";
    const lack = `has no auth-tls-secret beside it or on ${describeHost(name)}`;
    const details = { annotation, value: annotations[annotation], remedy };
    // An optional certificate keeps nobody out.
    if (mode !== "required" && !subject)
      return [finding("warning", "NoEffect", ref, { ...details, cause: `${lack}, so it has no effect` })];
    const cause = `${lack}, so no certificate could be checked and the routes answer 503`;
    return [finding("error", "InvalidAnnotation", ref, { ...details, cause })];
  }
  if (!own || isDeepStrictEqual(own.authority, host.clientCertificate?.authority)) return [];
  const annotation = annotationFor(ingress, "host.clientCertificate.authority");
  const isFromOtherNamespace = ref.namespace !== oldest?.ref.namespace;
  const decider = isFromOtherNamespace ? `the namespace of ${nameOf(oldest)}` : "an older Ingress";
  const cause = `${decider} decides which authority ${name} trusts, so this Ingress's routes answer 503`;
  const details = { annotation, cause, remedy: "Name the same Secret, or use a host of your own." };
  return [finding("error", isFromOtherNamespace ? "HostSettingIgnored" : "ClientCertificateConflict", ref, details)];
}

/** `owners` are oldest first, and `host` is what holds for all of them. */
export function closuresOn(name: string, owners: IngressView[], host: HostPolicy): Closures {
  const result: Closures = host.passthrough ? passthroughClosures(name, owners) : { closedFor: [], findings: [] };
  for (const ingress of owners) {
    const faults = [...certificateFault(name, ingress, host, owners[0]), ...lacksAuthority(name, ingress, owners)];
    // A broken guard from another namespace closes only that Ingress's routes.
    if (faults.some(isError) || (ingress.policy.host?.closed && !host.closed)) result.closedFor.push(ingress.key);
    result.findings.push(...faults);
  }
  return result;
}
