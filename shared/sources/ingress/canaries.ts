import { isDeepStrictEqual } from "node:util";
import { type Finding, finding } from "../../base/findings.ts";
import type { ServiceTarget } from "../../routing/model.ts";
import { identityOf, pathsOn, routeConflict } from "./paths.ts";
import type { Route } from "./routes.ts";
import { type IngressPath, type IngressView, nameOf } from "./view.ts";

type Routes = Map<string, Route>;

function isBelow(path: string, prefix: string): boolean {
  return `${path}/`.startsWith(prefix.replace(/\/?$/, "/"));
}

function routesOpenTo({ ref }: IngressView, routes: Routes): Route[] {
  return [...routes.values()].filter(
    ({ ingress, canary, guest }) => ingress.ref.namespace === ref.namespace && !canary && !guest,
  );
}

/** The routes below the canary's path, and a copy of the route above it that serves that path now. */
function overlappingRoutes(ingress: IngressView, entry: IngressPath, routes: Routes): Route[] {
  const open = routesOpenTo(ingress, routes);
  const below = entry.type === "prefix" ? open.filter(({ path }) => isBelow(path, entry.path)) : [];
  const [above] = [...routes.values()]
    .filter(({ path, match }) => match === "prefix" && isBelow(entry.path, path))
    .sort((a, b) => b.path.length - a.path.length);
  // A copy would be rewritten differently, as a rewrite depends on the route's path.
  if (!above || !open.includes(above) || below.includes(above) || above.ingress.policy.rewrite) return below;
  const copy: Route = { ...above, path: entry.path, match: entry.type, reading: entry.reading };
  routes.set(identityOf(entry), copy);
  return [...below, copy];
}

/** Rollout tools copy the main's annotations, so only a value that differs from the main's is worth a warning. */
function ignoredAnnotations(canary: IngressView, main: IngressView): Finding[] {
  return (canary.policy.canary?.unusable ?? [])
    .filter((annotation) => canary.annotations[annotation] !== main.annotations[annotation])
    .map((annotation) =>
      finding("warning", "CanaryAnnotationIgnored", canary.ref, {
        annotation,
        value: canary.annotations[annotation],
        cause: `a canary takes this from its main ${nameOf(main)}`,
        remedy: "Set it there.",
      }),
    );
}

/** Rollout tools change the backends of one Service, and copy those of the others as they are. */
export function isMereCopy({ paths }: IngressView, target?: ServiceTarget, ofMain?: ServiceTarget): boolean {
  return isDeepStrictEqual(target, ofMain) && paths.some((other) => !isDeepStrictEqual(other.target, target));
}

/** Attaches each canary, oldest first, to the routes of the host that it shares. */
export function pairCanaries(host: string, routes: Routes, canaries: IngressView[]): Finding[] {
  const findings: Finding[] = [];
  const entries = canaries.flatMap((ingress) => pathsOn(host, ingress).map((entry) => ({ ingress, entry })));
  const hasEqual = ({ entry }: (typeof entries)[number]): boolean => routes.has(identityOf(entry));
  const paired: Route[] = [];

  for (const { ingress, entry } of [...entries.filter(hasEqual), ...entries.filter((one) => !hasEqual(one))]) {
    const { target, field, path: value } = entry;
    const equal = routes.get(identityOf(entry));
    // A canary from another namespace would take traffic that is not its own.
    if (equal && equal.ingress.ref.namespace !== ingress.ref.namespace) {
      findings.push(
        routeConflict(ingress, entry, equal.ingress, "Put the canary in the namespace of its main Ingress."),
      );
    } else if (equal?.guest) {
      const cause = `gets no traffic, since ${nameOf(equal.ingress)} has the path and takes no canary`;
      findings.push(
        finding("warning", "CanaryIgnored", ingress.ref, { field, value, cause, remedy: "Use weights there." }),
      );
    } else if (equal && isMereCopy(ingress, target, equal.target)) {
      // It stays the main's, and free for the canary of its own Service.
    } else if (equal?.canary) {
      if (equal.canary.ingress === ingress && isDeepStrictEqual(equal.canary.target, target)) continue;
      const cause = `already has the canary ${equal.canary.ingress.key}, and only the oldest counts`;
      findings.push(finding("warning", "CanaryIgnored", ingress.ref, { field, value, cause }));
    } else if (target) {
      const mayOverlap =
        !equal && entry.reading !== "whole-regex" && ingress.policy.canary?.reach === "overlapping-paths";
      const mains = mayOverlap ? overlappingRoutes(ingress, entry, routes) : [equal ?? []].flat();
      for (const main of mains) main.canary = { ingress, target };
      paired.push(...mains);
      const cause = "gets no traffic until a main Ingress has the same host, path and path type";
      if (mains.length === 0) findings.push(finding("info", "CanaryWithoutMain", ingress.ref, { field, value, cause }));
    }
  }

  for (const { canary, ingress, target } of paired) {
    if (!canary) continue;
    findings.push(...ignoredAnnotations(canary.ingress, ingress));
    if (canary.ingress.policy.canary?.reach !== "same-service") continue;
    for (const other of routesOpenTo(canary.ingress, routes)) {
      if (isDeepStrictEqual(other.target, target)) other.canary = canary;
    }
  }
  return [...new Map(findings.map((one) => [`${one.object.name} ${one.message}`, one])).values()];
}
