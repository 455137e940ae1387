import { quote } from "../../base/findings.ts";
import { normalisePath } from "../../base/paths.ts";
import type { Text, Variable } from "../../routing/text.ts";

/** A GET request. Its texts hold one character for each byte. */
export interface Request {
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

function bytesOf(text: string): string {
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
export function parseRequest(url: string): Request {
  const [, written = "http", authority = "", rest = ""] =
    /^(?:([a-z][a-z\d+.-]*):\/\/)?([^/?#]*)([^#]*)/is.exec(url.trim()) ?? [];
  const scheme = written.toLowerCase();
  const name = /^([\w.-]+|\[[\da-f:.]+\])(:\d{1,5})?$/i.exec(authority)?.[1];
  if ((scheme !== "http" && scheme !== "https") || !name) {
    throw new Error(
      `${quote(url)} is not an HTTP URL. Write it like https://shop.example.com/cart, with the host in ASCII.`,
    );
  }
  const sent = escapeBytes(bytesOf(rest.startsWith("/") ? rest : `/${rest}`));
  const [, raw = "", query = ""] = /^([^?]*)\??(.*)$/.exec(sent) ?? [];
  const host = name.toLowerCase().replace(/\.+$/, "");
  if (!isRoutable(raw)) return { scheme, authority, host, uri: sent, sentPath: raw, query };
  const sentPath = withoutDotSegments(raw);
  return { scheme, authority, host, uri: sentPath + sent.slice(raw.length), sentPath, query, path: normalisePath(raw) };
}

/** The groups of the route's own pattern, by number. */
type Captures = readonly (string | undefined)[];

function readVariable(variable: Variable, request: Request, captures: Captures): string {
  if ("route" in variable) return `<${variable.route}>`;
  const { scheme, host, authority, uri, query, path = "" } = request;
  if (variable.value === "capture") return captures[Number(variable.name)] ?? "";
  if (variable.value === "argument") {
    const start = `${variable.name.toLowerCase()}=`;
    const pair = query.split("&").find((one) => one.toLowerCase().startsWith(start));
    return pair?.slice(start.length) ?? "";
  }
  const known: Record<string, string> = {
    ...{ scheme, host, hostHeader: authority, https: scheme === "https" ? "on" : "", method: "GET" },
    ...{ requestUri: uri, path: unescapeBytes(path), query, queryMark: query && "?" },
  };
  const placeholder = "name" in variable && variable.name ? `${variable.name}-${variable.value}` : variable.value;
  return known[variable.value] ?? `<${placeholder}>`;
}

/** As shared/haproxy/features/lib/text.lua does. What a URL does not tell, such as a cookie, stays as `<name-cookie>`. */
export function expand(text: Text, request: Request, captures: Captures, escaped?: string): string {
  const pieces = text.map((part) => {
    if (typeof part === "string") return bytesOf(part);
    const value = readVariable(part, request, captures);
    const isDecoded = "value" in part && ["path", "capture", "group"].includes(part.value);
    return isDecoded && escaped !== undefined ? escapeBytes(value, escaped) : value;
  });
  return pieces.join("");
}
