import { hasRegexSyntax } from "../../shared/base/paths.ts";
import type { ServiceTarget } from "../../shared/routing/model.ts";
import type { IngressView } from "../../shared/sources/ingress/view.ts";
import { nameFor } from "./drafts.ts";
import type { Logged } from "./log-lines.ts";

/** Where more hosts than these could be meant, the path alone does not tell. */
const MOST_HOSTS = 3;

/** The whole segments with which every request for the path begins. */
function stemOf(path: string): string {
  const segments = path.toLowerCase().replace("(/|$)", "/").split("/");
  const end = segments.findIndex(hasRegexSyntax);
  return (end < 0 ? segments : segments.slice(0, end)).join("/").replace(/\/$/, "");
}

/** ingress-nginx's default format has no host. This finds the hosts that a line can be for. */
export function hostFinder(views: readonly IngressView[]): (logged: Logged) => string[] {
  const index = new Map<string, Set<string>>();
  const add = (host: string, path: string, target?: ServiceTarget): void => {
    for (const upstream of target ? ["", `${target.namespace}-${target.name}-${target.port}`] : [""]) {
      const key = `${upstream} ${stemOf(path)}`;
      index.set(key, (index.get(key) ?? new Set()).add(nameFor(host)));
    }
  };
  for (const { paths, hosts, defaultBackend } of views) {
    for (const { host, path, target } of paths) add(host, path, target);
    if (defaultBackend) for (const host of hosts) add(host, "/", defaultBackend);
  }
  return ({ uri, upstream = "" }) => {
    const segments = uri.toLowerCase().replace(/\?.*/, "").split("/");
    for (; segments.length > 0; segments.pop()) {
      const hosts = [...(index.get(`${upstream} ${segments.join("/")}`) ?? [])];
      if (hosts.length > 0) return upstream || hosts.length <= MOST_HOSTS ? hosts.slice(0, MOST_HOSTS) : [];
    }
    return [];
  };
}
