import type { NamespacedName } from "../base/objects.ts";

/** Values that HAProxy knows only once a request is there. shared/haproxy/features/lib/text.lua has a reader for each. */
export type RequestValue =
  | "host"
  | "hostHeader"
  | "scheme"
  | "https"
  | "method"
  | "protocol"
  | "requestLine"
  | "requestUri"
  | "escapedRequestUri"
  | "path"
  | "query"
  | "queryMark"
  | "clientAddress"
  | "clientPort"
  | "peerAddress"
  | "proxiedAddress"
  | "proxiedPort"
  | "forwardedFor"
  | "forwardedForClient"
  | "serverAddress"
  | "serverPort"
  | "requestId"
  | "user"
  | "status"
  | "time"
  | "isoTime"
  | "logTime"
  | "httpTime"
  | "elapsed"
  | "bytesReceived"
  | "bytesSent"
  | "bodyBytesSent"
  | "podConnected"
  | "podElapsed"
  | "podFinished"
  | "podAddress"
  | "podStatus"
  | "podBodyBytes"
  | "canaryName"
  | "traceId"
  | "spanId"
  | "proxyName"
  | "processId"
  | "tlsProtocol"
  | "tlsCipher"
  | "tlsServerName"
  | "tlsApplication"
  | "tlsSession"
  | "tlsResumed"
  | "certificateSubject"
  | "certificateIssuer"
  | "certificateSerial"
  | "certificateFingerprint"
  | "certificateVerdict"
  | "certificateText"
  | "certificatePem"
  | "connectionUpgrade"
  | "authCookie"
  | "nothing";

/**
 * Request values that take a name: of a header, a cookie, a query argument, a regex group by number or name, or a
 * variable. `expiry` is the date as many seconds from now as its name says.
 */
export type NamedValue =
  | "header"
  | "podHeader"
  | "responseHeader"
  | "cookie"
  | "responseCookie"
  | "argument"
  | "capture"
  | "group"
  | "local"
  | "expiry";

/** Values that are known when the route is rendered. */
export type RouteValue =
  "namespace" | "ingressName" | "serviceName" | "servicePort" | "upstreamName" | "routePath" | "routeHost";

/** One of HAProxy's sample fetches and then its converters, each as a name and its arguments. */
export type Sample = readonly (readonly [name: string, ...args: (string | number)[]])[];

export type Variable =
  | { value: RequestValue }
  | { value: NamedValue; name: string }
  | { value: "sample"; sample: Sample }
  | { route: RouteValue };

/** Literal text mixed with variables. */
export type Text = readonly (string | Variable)[];

/** A ConfigMap whose values may hold variables, with its dialect's way to read an entry. That throws InvalidValue. */
export interface TextMap extends NamespacedName {
  parse(value: string, key: string, variables?: ReadonlySet<string>): Text;
  /** Those that are defined beside the dialect's own. */
  variables?: ReadonlySet<string>;
}

/** A Service port's name among the upstreams. */
export function upstreamName(target?: { namespace: string; name: string; port?: string | number }): string {
  return target ? [target.namespace, target.name, target.port].join("-") : "upstream-default-backend";
}

/** What stands for the variables that are known before any request. */
export function routeValues(
  { namespace, name }: NamespacedName,
  target?: { name: string; port?: string | number },
  routePath = "",
  routeHost = "",
): Record<RouteValue, string> {
  const service = { serviceName: target?.name ?? "", servicePort: String(target?.port ?? "") };
  const upstream = upstreamName(target && { ...target, namespace });
  return { namespace, ingressName: name, ...service, upstreamName: upstream, routePath, routeHost };
}

export function bindText(text: Text, values: Record<RouteValue, string>): Text {
  const bound: (string | Variable)[] = [];
  for (const part of text) {
    const next = typeof part !== "string" && "route" in part ? values[part.route] : part;
    const last = bound.at(-1);
    if (typeof next === "string" && typeof last === "string") bound[bound.length - 1] = last + next;
    else bound.push(next);
  }
  return bound;
}

/** The names in the text's variables of one kind, such as the headers that it reads. */
export function namesIn(text: Text, kind: NamedValue): string[] {
  return text.flatMap((part) => (typeof part !== "string" && "name" in part && part.value === kind ? part.name : []));
}

/** The text with `filler` in place of each variable. */
export function filledWith(text: Text, filler: string): string {
  return text.map((part) => (typeof part === "string" ? part : filler)).join("");
}

/** The text itself, if it has no variable. */
export function literalOf(text: Text): string | undefined {
  return text.every((part) => typeof part === "string") ? text.join("") : undefined;
}
