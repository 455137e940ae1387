import { byText, digest } from "../../base/digest.ts";
import { finding } from "../../base/findings.ts";
import { keyOf } from "../../base/objects.ts";
import { byConditions, type Guest, type GuestPath, isCallPattern, stageOf } from "../../routing/guests.ts";
import { type Routing, type Rule, USUAL_PORTS, type VirtualHost } from "../../routing/model.ts";
import type { Policy } from "../../routing/policy.ts";
import type { Front } from "./addresses.ts";
import { certificatesOf } from "./certificates.ts";
import type { Context } from "./context.ts";
import type { Placement, RouteView } from "./route.ts";
import { wideRedirectFor } from "./wide-redirects.ts";

/** A route's interest in one name on one port of a Gateway. */
export interface Claim extends Placement {
  route: RouteView;
}

export function claimsOf(route: RouteView): [string, Claim][] {
  const own = route.placements.filter(({ joins }) => !joins);
  // A route may name one listener twice.
  const byPlace = new Map(own.map((one) => [`${one.gateway} ${one.listener.port} ${one.name}`, { ...one, route }]));
  return [...byPlace];
}

function byAge({ route: a }: Claim, { route: b }: Claim): number {
  return byText(a.created, b.created) || byText(keyOf(a.ref), keyOf(b.ref));
}

function byPath(a: GuestPath, b: GuestPath): number {
  const rank = ({ rules: [first] }: GuestPath): number => (first ? stageOf(first) : 0);
  return rank(a) - rank(b) || b.path.length - a.path.length;
}

/** What an Ingress would ask of its whole host holds for the route's own rules here, since the host is the Gateway's. */
function withHostPolicy(rule: Rule): Rule {
  const { policy } = rule;
  const { closed, redirect, externalAuth } = policy.host ?? {};
  if (!(closed ?? redirect ?? externalAuth)) return rule;
  const own = { closed: policy.closed ?? closed, redirect: policy.redirect ?? redirect };
  return { ...rule, policy: { ...policy, ...own, externalAuth: policy.externalAuth ?? externalAuth } };
}

/** Patterns come before prefixes, so an open one would take the requests of a guarded path. */
function rulesOf({ sharedHosts }: Context, claims: readonly Claim[]): Rule[] {
  const paths = claims.flatMap((claim) => claim.paths).sort((a, b) => byPath(a, b) || byConditions(a, b));
  if (claims.length < 2 || !paths.some(({ match }) => match === "regex")) return paths.flatMap(({ rules }) => rules);
  // Routes with equal annotations count as one, since each is compared with every other.
  const holders = new Map<string, { policy: Policy }>();
  const holderOf = new Map(
    claims.flatMap(({ route: { reading }, paths }) => {
      const id = digest(reading.policy);
      if (!holders.has(id)) holders.set(id, reading);
      return paths.map((path) => [path, holders.get(id)] as const);
    }),
  );
  const held = paths.map((path) => ({ ...path, ingress: holderOf.get(path) ?? { policy: {} } }));
  const yields = sharedHosts.yields(held);
  return held.flatMap((path) => {
    const except = yields.get(path);
    return except ? path.rules.map((rule) => ({ ...rule, except })) : path.rules;
  });
}

function virtualHostOf(context: Context, [oldest, ...others]: [Claim, ...Claim[]]): VirtualHost {
  const { name, gateway, listener, route } = oldest;
  const rules = rulesOf(context, [oldest, ...others]).map(withHostPolicy);
  const rootRedirect = rules.find(
    ({ owner, policy }) => owner.namespace === route.ref.namespace && policy.host?.rootRedirect,
  )?.policy.host?.rootRedirect;
  // A redirect to HTTPS must lead somewhere.
  const isSecure = (one: Placement): boolean =>
    one.gateway === gateway &&
    one.name === name &&
    one.listener.mode === "https" &&
    one.listener.port === USUAL_PORTS.https;
  const hasTls = [oldest, ...others].some((claim) => claim.route.placements.some(isSecure));
  return {
    name,
    canonicalName: name,
    owner: route.ref,
    created: route.created,
    policy: rootRedirect ? { rootRedirect } : {},
    setBy: [],
    tls: { isListed: hasTls || listener.mode === "https", certificates: [], needsServerName: false },
    rules,
    triesInOrder: rules.some(isCallPattern),
  };
}

/** The routes of one name on a Gateway's own port. Connections can follow only one, which is the oldest. */
export function compileHost(context: Context, claims: readonly Claim[], front?: Front): Routing | undefined {
  const [oldest, ...others] = claims.toSorted(byAge);
  const podPort = oldest && front?.podPorts[oldest.listener.port];
  if (!podPort) return undefined;
  const { gateway, listener, name, route, paths } = oldest;
  const scope = { gateway, port: listener.port, podPort, listener: listener.hostname };
  if (listener.mode === "http" || listener.mode === "https") {
    const host = { ...virtualHostOf(context, [oldest, ...others]), scope };
    return { listeners: [{ protocol: "http", hosts: [host] }], findings: [] };
  }
  const cause = `gets no connections on listener ${listener.name}, as the older ${route.ref.kind} ${keyOf(route.ref)} does`;
  const rules = paths[0]?.rules ?? [];
  return {
    owner: route.ref,
    listeners: [{ protocol: "stream", scope, name, rules, endsTls: listener.mode === "terminate" }],
    findings: others.map((other) => finding("warning", "RouteShadowed", other.route.ref, { field: ["spec"], cause })),
  };
}

function onlyOver(scheme: "http" | "https", path: GuestPath): GuestPath {
  const rules = path.rules.map((rule) => ({
    ...rule,
    id: `${rule.id} ${scheme}`,
    conditions: { ...rule.conditions, scheme },
  }));
  return { ...path, rules, conditions: { ...path.conditions, scheme } };
}

/** The route as the hosts of the main address get it, where one name serves both HTTP and HTTPS. */
export function guestOf(context: Context, { ref, created, reading, placements }: RouteView): Guest | undefined {
  const joined = placements.filter(({ joins }) => joins);
  if (joined.length === 0) return undefined;
  const hosts = [...new Set(joined.map(({ name }) => name))].map((name) => {
    const [plain, secure] = ["http", "https"].map((mode) =>
      joined.find((one) => one.name === name && one.listener.mode === mode),
    );
    const paths = (secure ?? plain)?.paths ?? [];
    const hasTls = secure && secure.listener.certificateOption !== "none";
    return {
      name,
      paths: plain && secure ? paths : paths.map((path) => onlyOver(secure ? "https" : "http", path)),
      certificates: hasTls ? certificatesOf(context, secure.listener).certificates : undefined,
      otherwise: secure && !plain ? wideRedirectFor(context, ref.namespace, secure) : undefined,
    };
  });
  return { ref, created, reading, profile: reading.profile, hosts };
}
