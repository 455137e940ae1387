import { InvalidValue } from "../../../base/parser.ts";
import type { Step } from "../../../routing/program.ts";
import { literalOf, type Text } from "../../../routing/text.ts";
import { builtInVariable } from "../variables.ts";
import { chooseUpstream } from "./forwards.ts";
import { optionDirectives } from "./options.ts";
import { expectArguments, isInLocation, type Scope, type Surroundings, type Translators } from "./scope.ts";
import type { Directive } from "./syntax.ts";

/** ingress-nginx's configuration gives these their values, so a snippet may give them others. */
const OF_THE_TEMPLATE =
  /^(best_http_host|pass_(access_scheme|port|server_port)|req_id|proxy_(host|(alternative_)?upstream_name)|namespace|ingress_name|service_(name|port)|location_path|connection_upgrade|auth_cookie|(http|cookie|arg|upstream_http|upstream_cookie|sent_http)_\w+)$/;

/** The request headers that it builds from them. */
const HEADERS_FROM = new Map([
  ["best_http_host", ["Host", "X-Forwarded-Host"]],
  ["pass_access_scheme", ["X-Forwarded-Proto", "X-Forwarded-Scheme", "X-Scheme"]],
  ["pass_port", ["X-Forwarded-Port"]],
  ["pass_server_port", ["X-Forwarded-Port"]],
  ["req_id", ["X-Request-ID"]],
]);

function settableName(variable = ""): string | undefined {
  const name = /^\$([a-z_]\w*)$/.exec(variable.toLowerCase())?.[1];
  return name && (!builtInVariable(name) || OF_THE_TEMPLATE.test(name)) ? name : undefined;
}

/** The variables that the named groups of these directives' patterns set. */
export function groupsOf(directives: readonly Directive[]): string[] {
  return directives.flatMap(({ name, args }) => {
    const patterns = ["if", "location", "rewrite"].includes(name) ? args.join(" ") : "";
    return [...patterns.matchAll(/\(\?P?<(\w+)>/g)].flatMap(([, group]) => settableName(`$${group}`) ?? []);
  });
}

/** nginx's variables belong to the request, so one that is set anywhere may be read everywhere. */
export function localsOf(directives: readonly Directive[]): string[] {
  const assigned = directives.flatMap(({ name, args: [variable] }) => {
    if (name === "valid_referers") return "invalid_referer";
    return (/^(auth_request_)?set$/.test(name) && settableName(variable)) || [];
  });
  return [...assigned, ...groupsOf(directives)];
}

/** Steps that give variables their usual values, before a snippet changes them. */
export function initialSteps(around: Surroundings): Step[] {
  return [...around.locals].flatMap((name): Step[] => {
    const value = builtInVariable(name);
    return value ? [{ action: "assign", name, value }] : [];
  });
}

function localName(variable: string): string {
  const name = settableName(variable);
  if (name) return name;
  throw new InvalidValue(`${variable} cannot be set`, "Choose a name of your own.");
}

/** Does what ingress-nginx does with the variable, if anything. */
function follow(name: string, value: Text, scope: Scope): void {
  const [now, literal] = [[{ value: "local", name }] as const, literalOf(value)];
  for (const header of HEADERS_FROM.get(name) ?? [])
    scope.block.requestHeaders.push({ action: "set", name: header, value: now });
  if (/^(best_http_host|pass_access_scheme|pass_port)$/.test(name)) scope.differs("templateVariable");
  if (name === "proxy_upstream_name") chooseUpstream(value, scope);
  if (name === "loggable" && literal !== undefined) scope.block.isUnlogged = literal === "0" || literal === "";
  if (name === "limit_rate") optionDirectives.limit_rate?.([literal ?? ""], scope);
  if (/^(force_(no_)?)?ssl_redirect$/.test(name)) {
    scope.skip("does not steer the redirect to HTTPS here", "Use ssl-redirect on an Ingress for those paths.");
  }
}

export const variableDirectives: Translators = {
  set(args, scope) {
    const [variable = "", source = ""] = expectArguments(args, 2);
    const value = scope.lines(source);
    if (variable === "$args") {
      scope.block.steps.push({ action: "assignQuery", value });
      return;
    }
    const name = localName(variable);
    // Each location of ingress-nginx sets these afresh.
    const isOverwritten = name === "proxy_upstream_name" && !isInLocation(scope);
    if (isOverwritten) return scope.skip("is overwritten in each location", "Move it to configuration-snippet.");
    scope.block.steps.push({ action: "assign", name, value });
    follow(name, value, scope);
  },
  auth_request_set(args, scope) {
    const [variable = "", source = ""] = expectArguments(args, 2);
    const assignment = { name: localName(variable), value: scope.text(source) };
    scope.policy.authVariables = [...(scope.policy.authVariables ?? []), assignment];
  },
};
