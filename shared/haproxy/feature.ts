import type { Cluster } from "../app/cluster.ts";
import { type Code, cfg, words } from "../base/printer.ts";
import type { GlobalPolicy } from "../routing/policy.ts";
import type { Settings } from "../settings/schema.ts";
import type { BackendBuilder } from "./builders/backend.ts";
import type { Builder } from "./builders/builder.ts";
import type { HostBuilder } from "./builders/host.ts";
import type { RouteBuilder } from "./builders/route.ts";
import type { MapRole } from "./items.ts";
import { mapFile, type Runtime, STAND_IN_MAP } from "./runtime.ts";

export interface ConfigContext {
  cluster: Cluster;
  settings: Settings;
  global: GlobalPolicy;
  runtime: Runtime;
  /** The snippets whose names begin with the prefix, in name order. */
  point(prefix: string): Code[];
  /** The value of `txn.flags` that has these flags. */
  maskOf(flags: Iterable<string>): string;
  /** For files and other items that the sections need. */
  builder: Builder;
}

/** A function is for a snippet that holds other points, which can be read only once all snippets are known. */
export type SnippetSource = Code | (() => Code[]) | undefined | false;

/**
 * One behaviour of the proxy: its rules, which are always loaded, and the map entries that turn them on for a route.
 * That split is why a route can start using a feature without a reload.
 */
export interface TrafficFeature {
  /** Each becomes an ACL that holds on the routes that set it. Name it first in a rule's condition. */
  flags?: readonly string[];
  /**
   * The flag's first request rules, to be run early where `isFirst` holds: no rule before them applies. If `isSettled` then
   * holds, the flag is cleared and its other rules are skipped. Those in the usual place must not act again.
   */
  shortcut?: { flag: string; rules(context: ConfigContext, isFirst: Code): Code; isSettled: Code };
  /** For a flag that most routes have: the requests that its rules would leave alone, which then exit early. */
  moot?: { flag: string; when: Code };
  maps?: Readonly<Record<string, MapRole>>;
  /** Built-in snippets by name. The name's beginning chooses the extension point, and the rest the order. */
  snippets?(context: ConfigContext): Record<string, SnippetSource>;
  /** Sets of profile lines, by slot, that are loaded in advance so that their first use takes no reload. */
  stockProfiles?(settings: Settings, runtime: Runtime): Record<string, Code>[];
  /** For backends and other items that no Ingress asks for. */
  global?(builder: Builder): void;
  host?(host: HostBuilder): void;
  route?(route: RouteBuilder): void;
  backend?(backend: BackendBuilder): void;
}

/** The statuses for which a route has error pages. */
export const ERROR_PAGE_MAP = "error-pages.map";

/** Answers with the route's page for the status, if it has one. It stands just before the rule that refuses. */
export function denialPage(status: number, condition: Code): Code {
  // The flag alone is tested again: the rest may be costly, and `txn.denied_by` already tells that it held.
  const flag = /^\s*(route_\w+)(?: |$)/.exec(condition.code.includes("||") ? "" : condition.code)?.[1];
  const isDue = cfg`{ var(txn.denied_by) -m found } { ${routeValue(ERROR_PAGE_MAP)} -m sub ${status} }`;
  return cfg`http-request lua.denial_page ${status} if ${words(flag, isDue)}`;
}

/** Refuses the request, and names the reason in the access log's `denied_by`. */
export function deny(status: number, reason: string, condition: Code): Code {
  return cfg`
    http-request set-var(txn.denied_by) str(${reason}) if ${condition}
    ${denialPage(status, condition)}
    http-request deny deny_status ${status} if ${condition}`;
}

/** Runs a Lua action. HAProxy goes on after a script error, so a request whose script did not finish is refused. */
export function script(action: string, condition: Code): Code {
  return cfg`
    http-request lua.${action} if ${condition}
    ${deny(500, "script_error", cfg`${condition} !{ var(txn.script_done) -m str ${action} }`)}`;
}

/** Sends the request to the generated backend that a variable names, or to the one that stands in for it. */
export function useBackend(variable: string, condition?: Code): Code {
  const standIn = cfg`var(${variable}),map(${mapFile(STAND_IN_MAP)})`;
  return cfg`
    use_backend %[${standIn}] if ${condition} { ${standIn} -m found }
    use_backend %[var(${variable})] if ${condition} { var(${variable}) -m found }`;
}

/** Sets `req.endpoints` to the number of ready endpoints of the request's backend, or of the one that stands in. */
export function countEndpoints(condition: Code): Code {
  return cfg`
    http-request set-var(req.endpoints) var(txn.backend_name),nbsrv if ${condition}
    http-request set-var(req.endpoints) var(txn.backend_name),map(${mapFile(STAND_IN_MAP)}),nbsrv if ${condition}`;
}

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
