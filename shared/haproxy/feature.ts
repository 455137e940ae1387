import { type Code, cfg } from "../base/printer.ts";
import type { ClusterReader } from "../routing/cluster-reader.ts";
import type { GlobalPolicy } from "../routing/policy.ts";
import type { Settings } from "../settings/schema.ts";
import type { BackendBuilder } from "./builders/backend.ts";
import type { BackendRequest, Builder, RenderInputs } from "./builders/builder.ts";
import type { HostBuilder } from "./builders/host.ts";
import type { RouteBuilder } from "./builders/route.ts";
import type { Trace } from "./explain/trace.ts";
import type { Flag } from "./flags.ts";
import type { MapRole } from "./items.ts";
import { always, Condition, type ProxyRule, type ProxyRules } from "./proxy-rules.ts";
import { mapFile, type Runtime, STAND_IN_MAP } from "./runtime.ts";
import type { Stage } from "./stages.ts";

export interface ConfigContext {
  cluster: ClusterReader;
  settings: Settings;
  global: GlobalPolicy;
  runtime: Runtime;
  features: readonly TrafficFeature[];
  /** The snippets whose names begin with the prefix, in name order. */
  point(prefix: string): ProxyRule[];
  /** For files and other items that the sections need. */
  builder: Builder;
}

/** A function is for a snippet that holds other points, which can be read only once all snippets are known. */
export type Lazy<T> = T | (() => T);

/** A flag's first request rules, to be run early where no rule before them applies. The flag is then cleared. */
export interface Shortcut {
  flag: Flag;
  /** `isDue` holds for a request that has the flag and may run them now. */
  rules(isDue: Condition, context: ConfigContext): ProxyRules;
  /** If given, the flag stays unless this holds, and the rules in the usual place must not act again. */
  isSettled?: Code;
  /** It is also tried ahead of the rules for bodies, for a request that has none. */
  isTriedFirst?: true;
}

/**
 * One behaviour of the proxy: its rules, which are always loaded, and the map entries that turn them on for a route.
 * That split is why a route can start using a feature without a reload.
 */
export interface TrafficFeature {
  rules?(context: ConfigContext): Partial<Record<Stage, Lazy<ProxyRules>>>;
  /** Other configuration, as built-in snippets. A name's beginning chooses the extension point, and the rest the order. */
  snippets?(context: ConfigContext): Record<string, Lazy<Code | Code[] | false | undefined>>;
  shortcuts?: readonly Shortcut[];
  /** For a flag that most routes have: the requests that its rules would leave alone, which then exit early. */
  moot?: { flag: Flag; when: Code };
  maps?: Readonly<Record<string, MapRole>>;
  /** Sets of backend lines, by slot, that are loaded in advance so that their first use takes no reload. */
  preloaded?(builder: Builder): Record<string, Code>[];
  /** More sets of lines, each of which is loaded in combination with every set that is `preloaded`. */
  preloadedWith?(builder: Builder): Record<string, Code>[];
  /** For backends, files and other items that no route asks for. */
  global?(builder: Builder): void;
  host?(host: HostBuilder): void;
  route?(route: RouteBuilder): void;
  /** For what a closed route has too. That route's own items are dropped, so these go to its host. */
  anyRoute?(route: RouteBuilder): void;
  backend?(backend: BackendBuilder): void;
  /** Whether it puts a guard into that backend, where it runs after all of the frontend's rules. */
  guardsBackend?(inputs: RenderInputs, request: BackendRequest): boolean;
  /** What its rules of each stage would do with a request, for `hawser explain`. */
  explain?: Partial<Record<Stage, (trace: Trace) => void>>;
}

/** The statuses for which a route has error pages. */
export const ERROR_PAGE_MAP = "error-pages.map";

/** Answers with the route's page for the status, if it has one. It stands just before the rule that refuses. */
export function denialPage(status: number, { gate }: Condition, test?: Code): ProxyRule[] {
  // The gate alone is tested again: the rest may be costly, and `txn.denied_by` already tells that it held.
  const isDue = new Condition(gate).and`{ var(txn.denied_by) -m found }`
    .and`{ ${routeValue(ERROR_PAGE_MAP)} -m sub ${status} }`;
  return [...isDue.and`${test}`.request`lua.denial_page ${status}`, ...sendLargePage(new Condition(gate))];
}

/** A script can answer with one buffer at most. It leaves a larger page to this service. */
export function sendLargePage(condition: Condition): ProxyRule[] {
  return condition.and`{ var(txn.large_page) -m found }`.request`use-service lua.large_page`;
}

/** Refuses the request, and names the reason in the access log's `denied_by`. */
export function deny(
  status: number,
  reason: string,
  condition: Condition,
  action = cfg`deny deny_status ${status}`,
): ProxyRule[] {
  const hasLeft = new Condition(condition.gate).and`{ var(txn.is_cut_off) -m found }`;
  return [
    // A client that leaves while a script waits is no failure of the route. See `hawser.waiting`.
    ...(status >= 500 ? hasLeft.request`return status 499` : []),
    ...condition.request`set-var(txn.denied_by) str(${reason})`,
    ...denialPage(status, condition),
    ...condition.request`${action}`,
  ];
}

/** Runs a Lua action. HAProxy goes on after a script error, so a request whose script did not finish is refused. */
export function script(action: string, condition: Condition): ProxyRule[] {
  const hasFailed = condition.and`!{ var(txn.script_done) -m str ${action} }`;
  return [...condition.request`lua.${action}`, ...deny(500, "script_error", hasFailed)];
}

const standIn = cfg`var(txn.backend_name),map(${mapFile(STAND_IN_MAP)})`;

/** Sends the request to the generated backend in `txn.backend_name`, or to the one that stands in for it. */
export const USE_BACKEND = always.rules(
  "use_backend",
  cfg`
  %[${standIn}] if { ${standIn} -m found }
  %[var(txn.backend_name)] if { var(txn.backend_name) -m found }`,
);

/** The value that `RouteBuilder.value` stored for the request's route. */
export function routeValue(map: string): Code {
  return cfg`var(txn.route),map(${mapFile(map)})`;
}

export function routeNumber(map: string): Code {
  return cfg`var(txn.route),map_str_int(${mapFile(map)})`;
}

/** The value that a map holds for the request's backend. */
export function backendValue(map: string): Code {
  return cfg`var(txn.backend_name),map(${mapFile(map)})`;
}
