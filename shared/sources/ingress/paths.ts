import { type Finding, finding } from "../../base/findings.ts";
import { hasRegexSyntax, normalisePath } from "../../base/paths.ts";
import { ANY_HOST } from "../../routing/model.ts";
import { type IngressPath, type IngressView, nameOf } from "./view.ts";

export function describeHost(host: string): string {
  return host === ANY_HOST ? "any host" : host;
}

export function pathsOn(host: string, { paths }: IngressView): IngressPath[] {
  return paths.filter((path) => path.host === host);
}

/** Equal for two paths that would take the same requests. */
export function identityOf({ path, type, guest }: IngressPath): string {
  const conditions = guest?.conditions ? `\n${JSON.stringify(guest.conditions)}` : "";
  if (hasRegexSyntax(path)) return `${type} ${path}${conditions}`;
  // A pattern of plain text matches that text alone, and leaves the rest to an equal prefix.
  return `${guest?.match === "regex" ? "regex" : type} ${normalisePath(path)}${conditions}`;
}

export function routeConflict(ingress: IngressView, entry: IngressPath, holder: IngressView, remedy: string): Finding {
  const cause = `this path on ${describeHost(entry.host)} belongs to ${nameOf(holder)}`;
  return finding("error", "RouteConflict", ingress.ref, { field: entry.field, value: entry.path, cause, remedy });
}
