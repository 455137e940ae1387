// One line of an access log, in any of the usual forms.
import { attempt } from "../../shared/base/attempt.ts";
import { SCHEMES, type Scheme } from "./question.ts";

export interface Logged {
  method: string;
  scheme?: Scheme;
  host?: string;
  /** The path and the query. */
  uri: string;
  /** ingress-nginx's name for the backend: `namespace-service-port`. */
  upstream?: string;
}

/** What `kubectl logs --prefix --timestamps` and a container runtime put before a line. */
const PREFIX = /^(?:\[\S+\/\S+\] )?(?:\d{4}-\d\d-\d\dT\S+ (?:std(?:out|err) [FP] )?)?/;
const REQUEST_LINE = /^(?:([A-Z]+) )?((?:https?:\/\/|\/)\S*)(?: HTTP\/[\d.]+)?$/;
const COMMON_FORMAT = /\] "([A-Z]+ \S+ HTTP\/[\d.]+)" \d{3} (?:.*" \d+ [\d.]+ \[([^\]\s]*)\])?/;

/** The first that a record has counts. They are in lower case, without separators. */
const FIELDS = {
  target: ["requesturi", "requesturl", "url", "request", "requestpath", "path", "uri"],
  method: ["method", "requestmethod", "httpmethod"],
  host: ["host", "vhost", "httphost", "requesthost", "authority", "servername"],
  scheme: ["scheme", "requestscheme"],
  query: ["args", "query", "querystring", "requestquery"],
  upstream: ["proxyupstreamname", "upstreamname"],
};

function fromRequestLine(text: string, known: Partial<Record<keyof Logged, string>> = {}): Logged | undefined {
  const [, method = known.method ?? "GET", target] = REQUEST_LINE.exec(text) ?? [];
  if (!target) return undefined;
  const [, scheme = known.scheme, host = known.host, rest = ""] =
    /^(?:(https?):\/\/(?:[^/?#]*@)?([^/?#]*))?([^#]*)/.exec(target) ?? [];
  return {
    method: method.toUpperCase(),
    scheme: SCHEMES.find((one) => one === scheme),
    host,
    // nginx logs a byte outside ASCII as an escape of its own.
    uri: rest.replace(/^\/?/, "/").replace(/\\x([\dA-F]{2})/g, "%$1"),
    upstream: known.upstream,
  };
}

function stringsIn(record: unknown, depth = 0): [string, string][] {
  if (typeof record !== "object" || record === null || depth > 1) return [];
  return Object.entries(record).flatMap(([name, value]): [string, string][] =>
    typeof value === "string" ? [[name.toLowerCase().replace(/[_.-]/g, ""), value]] : stringsIn(value, depth + 1),
  );
}

function fromRecord(record: unknown): Logged | undefined {
  const values = new Map(stringsIn(record).filter(([, value]) => !/^[-_]?$/.test(value)));
  const field = (name: keyof typeof FIELDS): string | undefined =>
    FIELDS[name].map((spelling) => values.get(spelling)).find(Boolean);
  const known = { method: field("method"), host: field("host"), scheme: field("scheme"), upstream: field("upstream") };
  const [logged, query] = [fromRequestLine(field("target") ?? "", known), field("query")];
  return logged && query && !logged.uri.includes("?") ? { ...logged, uri: `${logged.uri}?${query}` } : logged;
}

export function parseLogLine(whole: string): Logged | undefined {
  const line = whole.replace(PREFIX, "").trim();
  if (line.startsWith("{")) return fromRecord(attempt((): unknown => JSON.parse(line)));
  const [, request = line, upstream] = COMMON_FORMAT.exec(line) ?? [];
  return fromRequestLine(request, { upstream: upstream === "-" ? undefined : upstream || undefined });
}
