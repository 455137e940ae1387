// proxy_pass and $proxy_upstream_name, which may choose among the Ingress's own Services.
import { clusterNameOf } from "../../../api/cluster-names.ts";
import { InvalidValue } from "../../../base/parser.ts";
import { escapeRegex } from "../../../base/paths.ts";
import type { Protocol } from "../../../routing/policy.ts";
import type { Alternate, Rewrite } from "../../../routing/program.ts";
import { literalOf, type Text } from "../../../routing/text.ts";
import { rewriteTo } from "../routing/rewrite.ts";
import { withConstants } from "./constants.ts";
import { matcherOf } from "./flow.ts";
import { expectArguments, isInLocation, type Scope, type Translators } from "./scope.ts";

const SCHEMES = new Map<string, [Protocol, port: number]>([
  ["http", ["http", 80]],
  ["https", ["https", 443]],
  ["grpc", ["h2c", 80]],
  ["grpcs", ["h2", 443]],
]);

const ROUTES_OWN =
  /^(upstream_balancer|\$\{?service_name\}?\.\$\{?namespace\}?(\.svc[\w.]*)?:\$\{?service_port\}?|\$proxy_upstream_name)$/;
const FOR_OTHERS = "Give the path an Ingress rule, with an ExternalName Service for a server outside the cluster.";

/** By the names that ingress-nginx has for them. */
function upstreamsOf(scope: Scope): Alternate[] {
  const named = scope
    .routes()
    .map(({ target }) => [`${target.namespace}-${target.name}-${target.port}`, target] as const);
  return [...new Map(named)].map(([name, target]) => ({ name, target }));
}

export function chooseUpstream(name: Text, scope: Scope): void {
  const [literal, all] = [literalOf(name), upstreamsOf(scope)];
  const alternates = all.filter((one) => literal === undefined || one.name === literal);
  if (alternates.length === 0) {
    const names = all.slice(0, 3).map((one) => one.name);
    throw new InvalidValue(
      "names no backend of this Ingress",
      `Write one such as ${names.join(" or ") || "its own"}, or give that Service a path in this Ingress.`,
    );
  }
  Object.assign(scope.block, { backend: [{ value: "local", name: "proxy_upstream_name" }], alternates });
}

function alternateFor(authority: string, scheme: string, scope: Scope): Alternate {
  const [protocol, usualPort] = SCHEMES.get(scheme) ?? [];
  const [, host = "", port = usualPort] = /^(.*?)(?::(\d{1,5}))?$/s.exec(authority.toLowerCase()) ?? [];
  const own = scope.routes().find(({ target }) => {
    const named = clusterNameOf(host, target.namespace, scope.clusterDomain);
    return named?.name === target.name && named.namespace === target.namespace && /^(service|short)$/.test(named.form);
  });
  if (!own) throw new InvalidValue("leads to no Service of this Ingress", FOR_OTHERS);
  return { name: `${scheme}://${own.target.name}:${port}`, target: { ...own.target, port: Number(port) }, protocol };
}

/** What the URL's own path makes of the request's. With a variable in the URL, it stands for the whole of that. */
function pathChange(path: string, hasVariable: boolean, scope: Scope): Rewrite | undefined {
  if (path === "") return undefined;
  if (hasVariable) {
    const [, rest, query] = /^(.*?)(\$is_args\$(?:args|query_string))?$/s.exec(path) ?? [];
    return { ...rewriteTo(scope.text(rest ?? "")), dropsQuery: !query };
  }
  const [parent] = scope.parents;
  const [modifier, prefix] = matcherOf(parent?.name === "location" ? parent.args : []);
  if (modifier?.startsWith("~") || !prefix.startsWith("/")) {
    throw new InvalidValue("may have a path only in a location for a plain path", "Use rewrite with break.");
  }
  return { pattern: `(?s)^${escapeRegex(prefix)}(.*)`, ...rewriteTo([path, { value: "capture", name: "1" }]) };
}

function pass(args: string[], scope: Scope): void {
  const [written = ""] = expectArguments(args, 1);
  if (!isInLocation(scope)) throw new InvalidValue("must stand in a location", FOR_OTHERS);
  const url = withConstants(
    written,
    scope.directives,
    scope.parents.find(({ name }) => name === "location"),
  );
  const usualScheme = scope.directive.name === "grpc_pass" ? "grpc" : "";
  const [, scheme = usualScheme, authority = "", path = ""] =
    /^(?:(\w+):\/\/)?(.*?)((?:\/|\$(?:request_uri|uri|is_args|\d)).*)?$/s.exec(url) ?? [];
  if (!SCHEMES.has(scheme)) throw new InvalidValue("needs a URL whose scheme and server are written out", FOR_OTHERS);
  const { block, parents } = scope;
  const alternate = ROUTES_OWN.test(authority) ? undefined : alternateFor(authority, scheme, scope);
  block.passesOn =
    path === "$request_uri" ? { sendsOriginalUrl: true } : { rewrite: pathChange(path, written.includes("$"), scope) };
  if (alternate) Object.assign(block, { backend: [alternate.name], alternates: [alternate] });
  if (scope.level === "location") return;
  scope.differs("guardedLocation");
  // Outside ingress-nginx's own locations, nothing else sets it. A later directive of the block replaces it.
  const host = authority.replace(new RegExp(`:${SCHEMES.get(scheme)?.[1]}$`), "");
  const isSet = parents.some((one) =>
    one.block?.some(({ name, args }) => /_set_header$/.test(name) && /^host$/i.test(args[0] ?? "")),
  );
  if (alternate && !isSet) block.requestHeaders.unshift({ action: "set", name: "Host", value: [host] });
}

export const forwardDirectives: Translators = { proxy_pass: pass };
