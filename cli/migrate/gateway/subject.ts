// An Ingress that is to move, as hawser serves it today.
import type { Cluster } from "../../../shared/app/cluster.ts";
import { byText } from "../../../shared/base/digest.ts";
import { append } from "../../../shared/base/multimap.ts";
import type { Ingress } from "../../../shared/base/objects.ts";
import { virtualHostOf } from "../../../shared/sources/ingress/compile-host.ts";
import type { Host } from "../../../shared/sources/ingress/hosts.ts";
import type { Route } from "../../../shared/sources/ingress/routes.ts";
import type { IngressView } from "../../../shared/sources/ingress/view.ts";

/** What one name gets from the Ingress. */
export interface Served {
  host: Host;
  /** Those that can take a request. */
  routes: Route[];
  /** The name only redirects, to its counterpart with or without `www`. */
  redirectsTo?: string;
}

export interface Subject {
  cluster: Cluster;
  /** Without the policies' defaults. */
  ingress: Ingress;
  view: IngressView;
  served: Served[];
  /** An object that is not there does not exist. */
  isLive: boolean;
}

/** `blocking` keeps the Ingress from being written, `differs` changes some answers, and a `note` changes none. */
export interface Remark {
  verdict: "blocking" | "differs" | "note";
  code: string;
  cause: string;
  remedy: string;
}

function remarkOf(verdict: Remark["verdict"]) {
  return (code: string, cause: string, remedy: string): Remark => ({ verdict, code, cause, remedy });
}

export const blocking = remarkOf("blocking");
export const differs = remarkOf("differs");
export const note = remarkOf("note");

export function takesAllPaths({ path, match, guest }: Route): boolean {
  return path === "/" && (match === "prefix" || match === "regex") && !guest?.conditions;
}

export function othersOn({ owners }: Host, view: IngressView): IngressView[] {
  return owners.filter(({ key }) => key !== view.key);
}

/** Whether the name is the Ingress's own doing. Its paths also appear under the aliases of its neighbours. */
function asksFor({ role, name }: Host, { policy }: IngressView): boolean {
  if (role === "alias") return policy.aliases?.includes(name) === true;
  return role !== "www" || policy.host?.wwwRedirect !== undefined;
}

/** By the key of each Ingress, in the order of the names. */
export function servedByIngress({ ingresses }: Cluster): Map<string, Served[]> {
  const served = new Map<string, Served[]>();
  for (const [, host] of ingresses.hosts.entries().sort(([a], [b]) => byText(a, b))) {
    const redirectsTo = host.policy.wwwRedirect && virtualHostOf(ingresses, host)?.redirectsTo;
    const isCovered = host.routes.some(takesAllPaths);
    const reached = host.routes.filter(({ match }) => match !== "unmatched" || !isCovered);
    for (const view of host.owners.filter((owner) => asksFor(host, owner))) {
      const routes = reached.filter(({ ingress }) => ingress.key === view.key);
      append(served, view.key, { host, routes, redirectsTo: view.policy.host?.wwwRedirect && redirectsTo });
    }
  }
  return served;
}
