import { isHostPattern } from "../../base/addresses.ts";
import { checkFailure } from "../../base/findings.ts";
import type { Route } from "../../base/gateway-objects.ts";
import { NOT_CREATED_YET, type ObjectRef, refOf, splitKey } from "../../base/objects.ts";
import { guardsBeyond } from "../../routing/guards.ts";
import type { GuestPath } from "../../routing/guests.ts";
import { backendDefaultsOf, type ListenerMode } from "../../routing/model.ts";
import { asIngress } from "./as-ingress.ts";
import { type Attachment, attachmentsOf } from "./attachments.ts";
import { clientCertificateOf } from "./certificates.ts";
import { profileOfClass } from "./classes.ts";
import type { Context } from "./context.ts";
import type { Fault } from "./faults.ts";
import type { Parent } from "./gateways.ts";
import { idOf, type Listener } from "./listeners.ts";
import { type Reading, readRoute } from "./reading.ts";
import { type Compiled, compileRules } from "./rules.ts";

const MOST_RULES = 10_000;

/** One name of a route on one listener. */
export interface Placement {
  gateway: string;
  joins: boolean;
  listener: Listener & { mode: ListenerMode };
  name: string;
  paths: GuestPath[];
}

/** A route that names a parent of hawser's. */
export interface RouteView extends Omit<Compiled, "paths"> {
  ref: ObjectRef;
  created: string;
  generation?: number;
  parents: (Pick<Attachment, "parentRef" | "fault"> & Pick<Parent, "gateway" | "joins"> & { listeners: string[] })[];
  reading: Reading;
  placements: Placement[];
  /** The keys of its Services that a BackendTLSPolicy names. */
  securedServices: string[];
  /** None of its rules can take a request. */
  isVoid: boolean;
}

function hostsOf({ kind, spec }: Route, attachments: readonly Attachment[]): [all: string[], secured: string[]] {
  const attached = attachments.flatMap(({ listeners }) => listeners);
  const namesOn = (some: typeof attached): string[] => [...new Set(some.flatMap(({ names }) => names))];
  const secured = namesOn(attached.filter(({ listener: { mode } }) => mode !== "http" && mode !== "tcp"));
  if (kind === "TCPRoute" || kind === "UDPRoute") return [[], []];
  // One that is not attached yet may get its names and its TLS from a listener.
  return attached.length > 0 ? [namesOn(attached), secured] : [spec?.hostnames ?? [], spec?.hostnames ?? []];
}

function hostnameFaults({ spec }: Route): Fault[] {
  return (spec?.hostnames ?? []).flatMap((name, position): Fault[] => {
    const field = ["spec", "hostnames", position];
    return isHostPattern(name)
      ? []
      : [{ type: "Accepted", reason: "UnsupportedValue", field, cause: "is not a host name" }];
  });
}

/** Names, listeners, matches and backends multiply, and nobody's endpoints change while the product is rendered. */
function excessOf({ paths }: Pick<Compiled, "paths">, accepted: readonly Attachment[]): Fault | undefined {
  const places = accepted.flatMap(({ parent, listeners }) =>
    listeners.flatMap(({ listener, names }) =>
      names.map((name) => (parent.joins ? name : `${parent.gateway} ${listener.port} ${name}`)),
    ),
  );
  const count = new Set(places).size * paths.flatMap(({ rules }) => rules).length;
  if (count <= MOST_RULES) return undefined;
  const cause = `its matches come to ${count} on all of its names and ports, and ${MOST_RULES} are the most`;
  const remedy = "Split the route, or name a listener in parentRefs.";
  return { type: "Accepted", reason: "UnsupportedValue", field: ["spec", "rules"], cause, remedy };
}

function closedPaths(paths: readonly GuestPath[]): GuestPath[] {
  return paths.map((path) => ({
    ...path,
    rules: path.rules.slice(-1).map((rule) => ({ ...rule, policy: { closed: true } })),
  }));
}

function view(context: Context, route: Route, attachments: Attachment[]): RouteView {
  const { settings } = context.cluster.configuration.get();
  const [ref, accepted] = [refOf(route), attachments.filter(({ fault }) => !fault)];
  const className = (accepted[0] ?? attachments[0])?.parent.className ?? "";
  const profile = profileOfClass(settings, className);
  const ingress = asIngress(route, className, ...hostsOf(route, accepted));
  const joins = accepted.every(({ parent }) => parent.joins);
  const reading = readRoute(context, route, ingress, profile, joins);
  const defaults = { ...backendDefaultsOf(profile), readsAppProtocol: true };
  const securedServices = new Set<string>();

  const compile = ({ gateway, clientCertificateRef: reference }: Partial<Parent>): Compiled => {
    const clientCertificate = reference && clientCertificateOf(context, splitKey(gateway ?? ""), reference);
    return compileRules({ context, ref, reading, defaults, clientCertificate, securedServices }, route);
  };
  const usual = compile({});
  const faults = [...hostnameFaults(route), ...usual.faults];
  const excess = excessOf(usual, accepted);
  if (excess) faults.push(excess);
  const isRefused = faults.some(({ type }) => type === "Accepted");
  // A broader route without the guard would otherwise take the requests.
  const held = isRefused && guardsBeyond(reading.policy, {}).length > 0 ? closedPaths(usual.paths) : undefined;
  const placements = (isRefused && (!held || excessOf({ paths: held }, accepted)) ? [] : accepted).flatMap(
    ({ parent, listeners }) => {
      const paths = held ?? (parent.clientCertificateRef ? compile(parent) : usual).paths;
      const { gateway, joins } = parent;
      const isAllowed = (name: string): boolean => route.kind === "TCPRoute" || reading.hosts.includes(name);
      return listeners.flatMap(({ listener, names }) =>
        names.filter(isAllowed).map((name) => ({ gateway, joins, listener, name, paths })),
      );
    },
  );
  return {
    ref,
    created: route.metadata.creationTimestamp ?? NOT_CREATED_YET,
    generation: route.metadata.generation,
    parents: attachments.map(({ parentRef, fault, parent: { gateway, joins }, listeners, idle = [] }) => {
      const counting = [...listeners.map(({ listener }) => listener), ...idle];
      return { parentRef, fault, gateway, joins, listeners: counting.map(idOf) };
    }),
    reading,
    placements,
    securedServices: [...securedServices],
    isVoid: usual.paths.length === 0 && faults.length > 0,
    faults,
    findings: [...reading.findings, ...usual.findings],
  };
}

/** `isAssumed` says that a route without a parent of hawser's counts all the same. */
export function viewRoute(context: Context, route: Route, isAssumed = false): RouteView | undefined {
  if (!context.cluster.covers(route.metadata.namespace ?? "")) return undefined;
  const attachments = attachmentsOf(context, route);
  if (attachments.length === 0 && !isAssumed) return undefined;
  try {
    return view(context, route, attachments);
  } catch (error) {
    // A bug in reading one route must stay with that route.
    const bare = view(context, { ...route, spec: { ...route.spec, rules: [] } }, attachments);
    return { ...bare, isVoid: true, findings: [checkFailure(route, error)] };
  }
}
