import { quote } from "../../base/findings.ts";
import { normalisePath } from "../../base/paths.ts";
import type { Sample, Text, Variable } from "../../routing/text.ts";

/** What a URL does not tell of a request. The names of the headers are in lower case. */
export interface Details {
  method: string;
  headers: readonly (readonly [name: string, value: string])[];
}

/** Its texts hold one character for each byte. */
export interface Request {
  method: string;
  /** All of them, with Host. Left out, they are not known. */
  headers?: Details["headers"];
  scheme: "http" | "https";
  /** The Host header. */
  authority: string;
  /** As routing sees it. */
  host: string;
  /** The path and the query, as sent but for dot segments. */
  uri: string;
  sentPath: string;
  query: string;
  /** As routing sees it. Left out for a path that gets 400. */
  path?: string;
}

export function bytesOf(text: string): string {
  return Buffer.from(text).toString("latin1");
}

/** Escapes what cannot stand in a request line, and the characters in `more`. */
export function escapeBytes(bytes: string, more = ""): string {
  return bytes.replace(/./gs, (byte) =>
    /[!-~]/.test(byte) && !more.includes(byte)
      ? byte
      : `%${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`,
  );
}

export function unescapeBytes(text: string): string {
  return text.replace(/%([0-9a-f]{2})/gi, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
}

/** As `climbs` in shared/haproxy/features/routing/lib/routes.lua. */
export function climbs(decoded: string): boolean {
  return /[/\\]\.\.([/\\;]|$)/.test(decoded);
}

/** As `without_dot_segments` there. */
function withoutDotSegments(path: string): string {
  const kept: string[] = [];
  let followsDots = false;
  for (const [piece, segment = ""] of path.matchAll(/(?:\/|%2f)((?:(?!\/|%2f).)*)/gi)) {
    const dots = segment.replace(/%2e/gi, ".");
    if (dots === "..") while (/^(\/|%2f)$/i.test(kept.pop() ?? ""));
    else if (dots !== ".") kept.push(followsDots ? `/${segment}` : piece);
    followsDots = dots === "." || dots === "..";
  }
  return kept.join("") + (followsDots ? "/" : "");
}

function isRoutable(path: string): boolean {
  const decoded = unescapeBytes(path);
  if (/%(?![0-9a-f]{2})/i.test(path) || decoded.includes("\0")) return false;
  if (climbs(unescapeBytes(normalisePath(path)))) return false;
  let depth = 0;
  return decoded.split("/").every((segment) => {
    depth += segment === ".." ? -1 : Number(segment !== "" && segment !== ".");
    return depth >= 0;
  });
}

/** Unlike `URL`, this keeps dot segments, as a client may send them. Without a scheme, it is `http`. */
export function parseRequest(url: string, details?: Details): Request {
  const [, written = "http", address = "", rest = ""] =
    /^(?:([a-z][a-z\d+.-]*):\/\/)?([^/?#]*)([^#]*)/is.exec(url.trim()) ?? [];
  const scheme = written.toLowerCase();
  const [, named] = details?.headers.find(([name]) => name === "host") ?? [];
  const authority = named ?? address;
  const name = /^([\w.-]+|\[[\da-f:.]+\])(:\d{1,5})?$/i.exec(authority)?.[1];
  if (named !== undefined && !name) throw new Error("The Host header names no host.");
  if ((scheme !== "http" && scheme !== "https") || !name) {
    throw new Error(
      `${quote(url)} is not an HTTP URL. Write it like https://shop.example.com/cart, with the host in ASCII.`,
    );
  }
  const sent = escapeBytes(bytesOf(rest.startsWith("/") ? rest : `/${rest}`));
  const [, raw = "", query = ""] = /^([^?]*)\??(.*)$/.exec(sent) ?? [];
  const host = name.toLowerCase().replace(/\.+$/, "");
  const others = details?.headers
    .filter(([name]) => name !== "host")
    .map(([name, value]) => [name, bytesOf(value)] as const);
  const headers = others && [["host", authority] as const, ...others];
  const common = { method: details?.method ?? "GET", headers, scheme, authority, host, query } as const;
  if (!isRoutable(raw)) return { ...common, uri: sent, sentPath: raw };
  const sentPath = withoutDotSegments(raw);
  return { ...common, uri: sentPath + sent.slice(raw.length), sentPath, path: normalisePath(raw) };
}

/** The header's lines. None where the headers are not known. */
export function linesOf({ headers, authority }: Request, name: string): string[] {
  const sent = headers ?? [["host", authority]];
  return sent.flatMap(([own, value]) => (own === name.toLowerCase() ? [value] : []));
}

/** The members of a header that is a list, in lower case. */
export function tokensOf(request: Request, name: string): string[] {
  return linesOf(request, name).flatMap((line) => line.toLowerCase().split(/\s*,\s*/));
}

/** As `pair_value` in shared/haproxy/features/lib/text.lua. */
export function cookieOf(request: Request, name: string): string {
  const pairs = linesOf(request, "cookie").flatMap((line) => [...line.matchAll(/([^=;]+)=([^;]*)/g)]);
  return pairs.find(([, key = ""]) => key.trimStart().toLowerCase() === name.toLowerCase())?.[2] ?? "";
}

/** The groups of the route's own pattern, by number. */
export type Captures = readonly (string | undefined)[];

/** Undefined for what neither the URL nor the method tells. */
/** Those of which redirects are made. */
function readSample(sample: Sample, { authority, sentPath, uri }: Request): string | undefined {
  const known: Record<string, string> = {
    ...{ "req.hdr,host": authority, path: sentPath, pathq: uri, "path,rtrim,/": sentPath.replace(/\/+$/, "") },
    "pathq,regsub,^[^?]*,": uri.slice(sentPath.length),
  };
  return known[sample.join().toLowerCase()];
}

export function readVariable(variable: Variable, request: Request, captures: Captures): string | undefined {
  if ("route" in variable) return undefined;
  const { method, scheme, host, authority, uri, query, path = "" } = request;
  if (variable.value === "sample") return readSample(variable.sample, request);
  if (variable.value === "capture") return captures[Number(variable.name)] ?? "";
  if (variable.value === "argument") {
    const start = `${variable.name.toLowerCase()}=`;
    const pair = query.split("&").find((one) => one.toLowerCase().startsWith(start));
    return pair?.slice(start.length) ?? "";
  }
  const known: Record<string, string> = {
    ...{ scheme, host, hostHeader: authority, https: scheme === "https" ? "on" : "", method },
    ...{ requestUri: uri, path: unescapeBytes(path), query, queryMark: query && "?" },
  };
  return known[variable.value];
}

function placeholderFor(variable: Variable): string {
  if ("route" in variable) return `<${variable.route}>`;
  if (variable.value === "sample") return `<${variable.sample[0]?.join("-")}>`;
  return `<${"name" in variable && variable.name ? `${variable.name}-` : ""}${variable.value}>`;
}

/** As shared/haproxy/features/lib/text.lua does. A header or a cookie may be a secret, so it stays as `<name-cookie>`. */
export function expand(text: Text, request: Request, captures: Captures, escaped?: string): string {
  const pieces = text.map((part) => {
    if (typeof part === "string") return bytesOf(part);
    const value = readVariable(part, request, captures) ?? placeholderFor(part);
    const isDecoded = "value" in part && ["path", "capture", "group"].includes(part.value);
    return isDecoded && escaped !== undefined ? escapeBytes(value, escaped) : value;
  });
  return pieces.join("");
}
