import { isDeepStrictEqual } from "node:util";
import { coversHost } from "../../base/addresses.ts";
import { type Finding, finding } from "../../base/findings.ts";
import { ANY_HOST } from "../../routing/model.ts";
import type { HostPolicy } from "../../routing/policy.ts";
import { canRefuse } from "../../routing/program.ts";
import { annotationFor } from "../../routing/setters.ts";
import type { Profile } from "../../settings/profiles.ts";
import type { Settings } from "../../settings/schema.ts";
import { pairCatchAllCanary } from "./catch-all-canary.ts";
import { type Claim, rulesAmong } from "./claims.ts";
import { CATCH_ALL_PLACE } from "./holdings.ts";
import { closuresOn } from "./host-guards.ts";
import { describeHost, pathsOn } from "./paths.ts";
import { type Route, resolveRoutes } from "./routes.ts";
import type { ByTurn, Seniority } from "./seniority.ts";
import { inOwnerNamespace, mayJoin } from "./sharing.ts";
import { onlyRedirects } from "./unmatched.ts";
import { byAge, type IngressView, nameOf, viewFor } from "./view.ts";

/** What decides between namespaces. */
export interface Precedence {
  settings: Settings;
  seniority: Seniority;
}

/** The routing table of one name. */
export interface Host {
  /** A name, a wildcard, ANY_HOST, or `~` and a regular expression. */
  name: string;
  /** The host of the rules that serve this name: itself, unless it is an alias or a www counterpart. */
  ruleHost: string;
  role: Exclude<Claim["kind"], "challenge">;
  /** The profile of the first owner. */
  profile: Profile;
  /** The Ingresses that may serve it: by the turn of their namespace, then oldest first. */
  owners: IngressView[];
  /** The namespaces that another's wildcard or alias keeps from holding the name. They come last. */
  outranked?: string[];
  policy: HostPolicy;
  /** The Ingresses whose routes answer 503, because a guard could not hold otherwise. */
  closedFor: string[];
  /** The most specific first. */
  routes: Route[];
  /** For this very name, whichever host serves the rest of it. */
  challenges?: Route[];
  findings: Finding[];
}

/** Only the first Ingress's namespace speaks for the whole host, and within it the oldest that sets a field. */
export function hostPolicyOf(owners: IngressView[]): HostPolicy {
  const fields = inOwnerNamespace(owners)
    .toReversed()
    .flatMap(({ policy }) => Object.entries(policy.host ?? {}));
  return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
}

/** Tells each Ingress whose host-wide settings are not in force. */
function overruled(name: string, owners: IngressView[], policy: HostPolicy): Finding[] {
  const inForce = new Map<string, unknown>(Object.entries(policy));
  const deciders = `${nameOf(owners[0])} and the older ones of its namespace decide it for all of ${describeHost(name)}`;
  return owners.slice(1).flatMap(({ ref, setBy, policy: own }) =>
    Object.entries(own.host ?? {})
      .filter(([field, value]) => value !== undefined && !isDeepStrictEqual(value, inForce.get(field)))
      // A snippet still holds for the Ingress's own routes where the host has none.
      .filter(([field]) => field !== "program" || inForce.has(field))
      .map(([field]) => {
        const annotation = annotationFor({ setBy }, `host.${field}`);
        const refuses = field === "program" && own.host?.program && canRefuse(own.host.program);
        const fate = refuses ? "is ignored but for its refusals" : "is ignored";
        const cause = `${annotation ? "" : `a setting (${field}) `}${fate}, as ${deciders}`;
        const remedy = "Set it there, or use a host of your own.";
        return finding("warning", "HostSettingIgnored", ref, { annotation, cause, remedy });
      }),
  );
}

/** The namespace that has the default backend for unknown hosts keeps it. */
function inCatchAllOrder(owners: IngressView[], seniority: Seniority): IngressView[] {
  return owners.toSorted(seniority.byTurnOn(CATCH_ALL_PLACE));
}

function unmatchedRoute(name: string, owners: IngressView[], profile: Profile, policy: HostPolicy): Route[] {
  const targetOf = (ingress: IngressView) => ingress.defaultBackend ?? ingress.policy.unmatchedPathsService;
  const ingress = (name === ANY_HOST ? owners : inOwnerNamespace(owners)).find(targetOf) ?? owners[0];
  if (!ingress) return [];
  const target = targetOf(ingress);
  // Without a route of its own, an unmatched path goes to the cluster's default backend, past the host's policy.
  const isNeeded =
    target ||
    onlyRedirects(name, ingress) ||
    Object.keys(policy).length > 0 ||
    (profile.unmatchedPaths === "oldest-ingress" && name !== ANY_HOST);
  return isNeeded ? [{ ingress: viewFor(ingress, target), path: "/", match: "unmatched", target }] : [];
}

export function tlsEntryFor(name: string, { tls }: IngressView): IngressView["tls"][number] | undefined {
  return tls.find(({ hosts }) => hosts.length === 0 || hosts.some((pattern) => coversHost(pattern, name)));
}

/** Tells the other namespaces that the host's certificate and its unmatched paths are not theirs to choose. */
function overruledNamespaces(name: string, owners: IngressView[]): Finding[] {
  if (name === ANY_HOST) return [];
  const deciders = inOwnerNamespace(owners);
  const hasTls = (ingress: IngressView): boolean => tlsEntryFor(name, ingress) !== undefined;
  const isSecured = deciders.some(hasTls);
  const ignored = (field: string, what: string, { ref }: IngressView): Finding =>
    finding("warning", "HostSettingIgnored", ref, {
      field: ["spec", field],
      cause: `${what} of ${name} is chosen by ${nameOf(owners[0])} and the others of its namespace`,
      remedy: "Set it there, or use a host of your own.",
    });
  return owners
    .filter(({ ref }) => ref.namespace !== owners[0]?.ref.namespace)
    .flatMap((other) => [
      ...(hasTls(other) && !isSecured ? [ignored("tls", "the certificate", other)] : []),
      ...(other.defaultBackend ? [ignored("defaultBackend", "the default backend", other)] : []),
    ]);
}

export function hostConflict(name: string, ingress: IngressView, holder: IngressView, through = ""): Finding {
  const cause = `host ${name} belongs to namespace ${holder.ref.namespace}, through ${through}${nameOf(holder)}`;
  const remedy = "Choose another host, move this Ingress to that namespace, or ask the admin for security.sharedHosts.";
  const field = pathsOn(name, ingress)[0]?.field.slice(0, 3).concat("host") ?? ["spec", "rules"];
  return finding("error", "HostConflict", ingress.ref, { field, cause, remedy });
}

/** The table of a name from the rules that name it, if there are any. */
export function resolveRuleHost(
  name: string,
  claims: Claim[],
  { settings, seniority }: Precedence,
  outranked?: ReadonlySet<string>,
): Host | undefined {
  const isOutranked = ({ ref }: IngressView): boolean => outranked?.has(ref.namespace) === true;
  const onName = seniority.byTurnOnName(name);
  const byTurn: ByTurn = (a, b) => Number(isOutranked(a)) - Number(isOutranked(b)) || onName(a, b);
  const ingresses = rulesAmong(claims).sort((a, b) => byTurn(a, b) || byAge(a, b));
  const oldest = ingresses.find((one) => !one.policy.canary && !isOutranked(one)) ?? ingresses[0];
  if (!oldest) return undefined;
  const { profile } = oldest;
  const mayServe = (ingress: IngressView): boolean => mayJoin(settings, name, oldest, ingress);
  const owners = ingresses.filter((ingress) => mayServe(ingress) && !ingress.policy.canary);
  const canaries = ingresses.filter((ingress) => mayServe(ingress) && ingress.policy.canary);

  const policy = hostPolicyOf(owners);
  const { routes, findings } = resolveRoutes(name, owners, canaries, profile, policy, seniority, byTurn);
  findings.push(...ingresses.filter((ingress) => !mayServe(ingress)).map((one) => hostConflict(name, one, oldest)));
  const takers = name === ANY_HOST ? inCatchAllOrder(owners, seniority) : owners;
  const [catchAll, ...others] = takers.filter(({ defaultBackend }) => defaultBackend && name === ANY_HOST);
  for (const { ref } of others) {
    const cause = `the default backend for unknown hosts is already that of ${nameOf(catchAll)}`;
    findings.push(finding("warning", "DefaultBackendIgnored", ref, { field: ["spec", "defaultBackend"], cause }));
  }
  // Rules without a host also take what other hosts leave.
  const isCovered =
    name !== ANY_HOST &&
    routes.some(
      ({ path, match, guest, ingress }) =>
        path === "/" && match === "prefix" && !(guest?.conditions ?? ingress.policy.condition),
    );
  const unmatched = unmatchedRoute(name, takers, profile, policy).filter(({ target }) => target || !isCovered);
  if (name === ANY_HOST && unmatched[0]) findings.push(...pairCatchAllCanary(unmatched[0], canaries, policy));
  const { closedFor, findings: closures } = closuresOn(name, owners, policy);
  const ignored = overruled(
    name,
    owners.filter(({ key }, at) => at === 0 || !closedFor.includes(key)),
    policy,
  );
  return {
    name,
    ruleHost: name,
    role: "rule",
    profile,
    owners: owners.slice(),
    ...(outranked && { outranked: [...outranked] }),
    policy,
    closedFor,
    routes: routes.concat(unmatched),
    findings: [...findings, ...closures, ...ignored, ...overruledNamespaces(name, owners)],
  };
}
