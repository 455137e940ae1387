import { isDeepStrictEqual } from "node:util";
import { cfg, verbatim } from "../../../base/printer.ts";
import { type Block, blocksOf, canRefuse, mapTexts, type Place, refusalsOf } from "../../../routing/program.ts";
import type { Host } from "../../../sources/ingress/hosts.ts";
import type { Route } from "../../../sources/ingress/routes.ts";
import { inSameNamespace } from "../../../sources/ingress/sharing.ts";
import type { IngressView } from "../../../sources/ingress/view.ts";
import type { RouteBuilder } from "../../builders/route.ts";
import { deny, script, type TrafficFeature } from "../../feature.ts";

/** Where the host has no program, an Ingress's own still holds for its routes. */
function hostProgramOf({ host, policy }: RouteBuilder): Block | undefined {
  return host.host.policy.program ?? policy.host?.program;
}

export function programsOf(route: RouteBuilder): Block[] {
  return [hostProgramOf(route), route.policy.program].filter((program) => program !== undefined);
}

/** A place of the host competes with the Ingress's paths as one nginx location does with another. */
function outranks(place: Place, { match, path }: Route): boolean {
  if (place.match === "exact") return true;
  return match !== "exact" && (place.match === "regex" || match !== "prefix" || place.path.length >= path.length);
}

const guardingOwners = new WeakMap<Host, IngressView[]>();

/**
 * The refusals of the server-snippets that an older one outranks. They hold on the routes of their own namespace,
 * except for an `allow` or `deny` outside any block, which holds on those of its own Ingress.
 */
function otherRefusals({ host: { host }, route: { ingress } }: RouteBuilder): Block[] {
  const inForce = host.policy.program;
  if (!inForce) return [];
  const isOutranked = (program?: Block): boolean =>
    !!program && canRefuse(program) && !isDeepStrictEqual(program, inForce);
  const owners = guardingOwners.get(host) ?? host.owners.filter(({ policy }) => isOutranked(policy.host?.program));
  guardingOwners.set(host, owners);
  return owners.flatMap((owner) => {
    const program = inSameNamespace(owner, ingress) && owner.policy.host?.program;
    return program ? [refusalsOf({ ...program, access: owner === ingress ? program.access : [] })] : [];
  });
}

export const programs: TrafficFeature = {
  flags: ["route_program"],
  snippets: () => ({
    // Early, since a rewrite can lead to another route, whose guards must then apply. Its verdicts wait their turn.
    "frontend-filters-012-snippets": script("run_programs", cfg`route_program`),
    "frontend-filters-270-snippet-answer": cfg`
      http-request set-var(txn.denied_by) str(snippet) if route_program { var(txn.snippet_status) -m int ge 400 }
      http-request reject if route_program { var(txn.snippet_status) -m int 444 }
      ${script("answer_program", cfg`route_program { var(txn.snippet_status) -m found }`)}`,
    "frontend-filters-319-snippet-access": cfg`
      http-request unset-var(txn.snippet_denies) if route_password { var(txn.snippet_denies) -m str unless-signed-in }
      http-request unset-var(txn.snippet_denies) if route_auth { var(txn.snippet_denies) -m str unless-signed-in }
      ${deny(403, "snippet", cfg`route_program { var(txn.snippet_denies) -m found }`)}`,
  }),
  route(route) {
    if (programsOf(route).length === 0) return;
    const { program, allowedSources, satisfyAny, redirectStyle } = route.policy;
    const ofHost = hostProgramOf(route);
    const bind = (block: Block): Block => mapTexts(block, (text) => route.bind(text));
    const forRoute = (block: Block): Block =>
      bind({
        ...block,
        places: block.places.filter((place) => outranks(place, route.route)),
        // As in nginx, a route's own allowlist replaces the host's. A denylist admits nobody, so it does not.
        access: allowedSources ? [] : block.access,
      });
    const blocks = programsOf(route).flatMap(blocksOf);
    route.flag("route_program");
    if (blocks.some(({ requestHeaders }) => requestHeaders.length > 0)) route.flag("route_request_headers");
    if (blocks.some((block) => block.responseHeaders.length + block.addedHeaders.length > 0))
      route.flag("route_response_headers");
    route.data("program", {
      host: ofHost && forRoute(ofHost),
      refusals: otherRefusals(route).map(forRoute),
      route: program && bind(program),
      satisfyAny,
      style: redirectStyle,
      regexFirst: route.settings.routing.regexMatchOrder === "first",
    });
  },
  backend({ policy, body, request }) {
    if (request.ingress) body.push(...(policy.rawBackendLines ?? []).map((line) => verbatim(line)));
  },
};
