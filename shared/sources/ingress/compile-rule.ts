import { isDeepStrictEqual } from "node:util";
import { keyOf, type ObjectRef } from "../../base/objects.ts";
import type { ClusterReader } from "../../routing/cluster-reader.ts";
import { backendDefaultsOf, type Rule, type ServiceTarget, type WeightedBackend } from "../../routing/model.ts";
import type { Policy } from "../../routing/policy.ts";
import { alternatesIn, type Block, canRefuse, refusalsOf } from "../../routing/program.ts";
import type { Host } from "./hosts.ts";
import { borrowedTls } from "./lent-tls.ts";
import type { Route } from "./routes.ts";
import { inSameNamespace } from "./sharing.ts";
import { sparedOnUnmatched } from "./unmatched.ts";
import type { IngressView } from "./view.ts";

/** Kubernetes names hold no underscore, so no two Ingresses can spell the same name. */
function backendName(ingress: ObjectRef, { namespace, name, port }: ServiceTarget): string {
  const service = namespace === ingress.namespace ? name : `${namespace}:${name}`;
  return `${ingress.namespace}_${ingress.name}_svc_${service}_${port ?? 0}`;
}

function backendOf({ ref, profile }: IngressView, target: ServiceTarget, policy: Policy, suffix = ""): WeightedBackend {
  return {
    name: backendName(ref, target) + suffix,
    owner: ref,
    target,
    policy,
    defaults: backendDefaultsOf(profile),
    weight: 1,
  };
}

/** The Ingress's default Service speaks plain HTTP, whatever the route's own Service does. */
function defaultBackendOf(ingress: IngressView, target: ServiceTarget): WeightedBackend {
  return backendOf(ingress, target, { timeouts: ingress.policy.timeouts });
}

function pick(policy: Policy, fields: readonly string[]): Policy {
  return Object.fromEntries(fields.map((field) => [field, Object(policy)[field]]));
}

/** The canary's backend is built as the main Ingress's, so that what guards the main's backend guards this one too. */
function withCanary(main: WeightedBackend, { path, ingress, canary }: Route, lent: string): WeightedBackend[] {
  const split = canary?.ingress.policy.canary;
  if (!canary || !split || canary.ingress.policy.closed) return [main];
  const { paths, policy: own } = canary.ingress;
  const { weight, weightTotal, header, cookie, needsMain, isSticky } = split;
  // One canary can serve several mains, whose values differ.
  const mayBeShared = paths.length > 1 || !paths.some((entry) => entry.path === path);
  const policy = { ...main.policy, ...(!isSticky && { affinity: undefined }), ...pick(own, split.own) };
  const suffix = (mayBeShared ? `:for:${ingress.ref.name}` : "") + lent;
  const backend = backendOf(canary.ingress, canary.target, policy, suffix);
  const guards = pick(own, canary.guards ?? []);
  return [
    { ...main, weight: weightTotal - weight },
    {
      ...backend,
      defaults: main.defaults,
      weight,
      canary: { header, cookie, needsMain, guards, setBy: canary.ingress.setBy },
    },
  ];
}

function withBorrowedTls(cluster: ClusterReader, host: Host, ingress: IngressView): { policy: Policy; suffix: string } {
  const borrowed = borrowedTls(cluster, ingress, host.owners);
  // Each of an Ingress's hosts may have another lender, or none.
  const suffix = borrowed && ingress.hosts.length > 1 ? `:tls-of:${borrowed.lender.ref.name}` : "";
  return { policy: borrowed ? { ...ingress.policy, backendTls: borrowed.tls } : ingress.policy, suffix };
}

function backendsOf(cluster: ClusterReader, host: Host, route: Route): Pick<Rule, "backends" | "fallback"> {
  const { ingress, target } = route;
  const { policy } = ingress;
  if (!target) return { backends: [] };
  const fallback = policy.fallbackService && defaultBackendOf(ingress, policy.fallbackService);
  if (target === policy.unmatchedPathsService) {
    return cluster.objects.Service.get(keyOf(target))
      ? { backends: [defaultBackendOf(ingress, target)] }
      : { backends: [], fallback };
  }
  if (policy.answersChallenge) return { backends: [backendOf(ingress, target, policy, ":challenge")], fallback };
  const { policy: own, suffix } = withBorrowedTls(cluster, host, ingress);
  return { backends: withCanary(backendOf(ingress, target, own, suffix), route, suffix), fallback };
}

function alternatesOf(cluster: ClusterReader, host: Host, { ingress }: Route): Rule["alternates"] {
  const { policy, ref } = ingress;
  return alternatesIn(
    [host.policy.program ?? policy.host?.program, policy.program],
    ref.namespace,
    (target, protocol) => {
      const { policy: own, suffix } = withBorrowedTls(cluster, host, ingress);
      return !protocol || protocol === (own.protocol ?? "http")
        ? backendOf(ingress, target, own, suffix)
        : backendOf(ingress, target, { ...own, protocol, fastcgi: undefined }, `${suffix}:${protocol}`);
    },
  );
}

/** With only `/docs/` defined, nginx sends `/docs` there. */
function redirectsBarePath({ routes, profile }: Host, { match, path }: Route): boolean {
  const isFolder = profile.slashRedirect && match === "prefix" && /.\/$/.test(path);
  return isFolder && !routes.some((other) => other.path === path.slice(0, -1));
}

const guardingOwners = new WeakMap<Host, IngressView[]>();

/**
 * The refusals of the server-snippets that an older one outranks. They hold on the routes of their own namespace,
 * except for an `allow` or `deny` outside any block, which holds on those of its own Ingress.
 */
function otherRefusals(host: Host, ingress: IngressView): Block[] {
  const inForce = host.policy.program;
  if (!inForce) return [];
  const isOutranked = (program?: Block): boolean =>
    !!program && canRefuse(program) && !isDeepStrictEqual(program, inForce);
  const owners = guardingOwners.get(host) ?? host.owners.filter(({ policy }) => isOutranked(policy.host?.program));
  guardingOwners.set(host, owners);
  return owners.flatMap((owner) => {
    const program = inSameNamespace(owner, ingress) && owner.policy.host?.program;
    return program ? [refusalsOf({ ...program, access: owner.key === ingress.key ? program.access : [] })] : [];
  });
}

/** What the host adds to the policy of each of the Ingress's rules. */
function fromHost(host: Host, ingress: IngressView): Policy {
  const refusals = otherRefusals(host, ingress);
  const own: Policy = {};
  if (host.closedFor.includes(ingress.key)) own.closed = true;
  if (host.policy.externalAuth && !ingress.policy.externalAuth) own.externalAuth = host.policy.externalAuth;
  if (refusals.length > 0) own.otherRefusals = refusals;
  return own;
}

/** Most rules have just their Ingress's policy, and share it: a copy for each would slow the agent's start. */
function policyOf(host: Host, route: Route): Policy {
  const { ingress, path, match, target } = route;
  const { policy, profile } = ingress;
  const websocketPaths = policy.websocketPaths ?? (profile.websockets === "listed" ? [] : undefined);
  const own = fromHost(host, ingress);
  if (!target && match !== "unmatched") own.closed = true;
  if (match === "unmatched") Object.assign(own, sparedOnUnmatched(host, route));
  if (redirectsBarePath(host, route)) own.redirectsBarePath = true;
  if (target && websocketPaths && !websocketPaths.includes(path)) own.refusesWebSockets = true;
  return Object.keys(own).length > 0 ? { ...policy, ...own } : policy;
}

export function guestRules(host: Host, { ingress, guest, within, except }: Route): Rule[] | undefined {
  const own = guest && fromHost(host, ingress);
  return guest?.rules.map((rule) => ({ ...rule, within, except, policy: { ...rule.policy, ...own } }));
}

export function compileRule(cluster: ClusterReader, host: Host, route: Route): Rule {
  const { ingress, path, match, reading, within, except, target } = route;
  const condition = match === "unmatched" ? undefined : ingress.policy.condition;
  // Where `/docs` is redirected to it, the string prefix `/docs/` must take that request too.
  const takesBarePath = host.profile.slashRedirect && reading === "string-prefix" && path.endsWith("/");
  return {
    owner: ingress.ref,
    id: (reading ? `${match} ${reading}` : match) + (condition ? ` ${target?.name} ${target?.port}` : ""),
    path,
    match,
    reading: takesBarePath ? undefined : reading,
    conditions: condition && { test: condition },
    within,
    except,
    policy: policyOf(host, route),
    setBy: ingress.setBy,
    alternates: alternatesOf(cluster, host, route),
    ...backendsOf(cluster, host, route),
  };
}
