// The method and the headers of a request, as curl takes them.
import { readFileSync } from "node:fs";
import { quote } from "../shared/base/findings.ts";
import type { Details } from "../shared/haproxy/explain/request.ts";

const STANDARD_INPUT_FD = 0;
const TOKEN = "[\\w!#$%&'*+.^`|~-]+";
const HEADER = new RegExp(`^(${TOKEN})(?:;|:[ \\t]*([^\\r\\n\\0]*?))[ \\t]*$`);

function linesOf(text: string): string[] {
  if (!text.startsWith("@")) return [text];
  const file = text === "@-" ? STANDARD_INPUT_FD : text.slice(1);
  return readFileSync(file, "utf8").split(/\r?\n/).filter(Boolean);
}

/** `Name;` is a header with no value, and `Name:` is none. An error quotes no header, since it may be a credential. */
function headerOf(line: string, position: number): [string, string][] {
  const [, name, value] = HEADER.exec(line) ?? [];
  if (!name) throw new Error(`Header ${position + 1} is malformed. Write it as 'Name: value', on one line.`);
  return value === "" ? [] : [[name.toLowerCase(), value ?? ""]];
}

/** Undefined where neither is given, so that nothing but the URL is known. */
export function detailsOf({ method, header }: { method?: string; header?: string[] }): Details | undefined {
  if (method === undefined && !header) return undefined;
  if (method !== undefined && !new RegExp(`^${TOKEN}$`).test(method))
    throw new Error(`${quote(method)} is not a method.`);
  const headers = (header ?? []).flatMap(linesOf).flatMap(headerOf);
  if (headers.filter(([name]) => name === "host").length > 1) throw new Error("Give one Host header.");
  return { method: method ?? "GET", headers };
}
