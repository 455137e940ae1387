import { cfg, verbatim } from "../../../base/printer.ts";
import type { PathMatch } from "../../../routing/model.ts";
import { type Block, blocksOf, mapTexts, type Place } from "../../../routing/program.ts";
import type { RouteBuilder } from "../../builders/route.ts";
import { deny, script, type TrafficFeature } from "../../feature.ts";
import { when } from "../../proxy-rules.ts";

/** Where the host has no program, an Ingress's own still holds for its routes. */
function hostProgramOf({ host, policy }: RouteBuilder): Block | undefined {
  return host.host.policy.program ?? policy.host?.program;
}

export function programsOf(route: RouteBuilder): Block[] {
  return [hostProgramOf(route), route.policy.program].filter((program) => program !== undefined);
}

/** A place of the host competes with the Ingress's paths as one nginx location does with another. */
function outranks(place: Place, { match, path }: PathMatch): boolean {
  if (place.match === "exact") return true;
  return match !== "exact" && (place.match === "regex" || match !== "prefix" || place.path.length >= path.length);
}

const hasProgram = when("route_program");
const needsSignIn = cfg`{ var(txn.snippet_denies) -m str unless-signed-in }`;

export const programs: TrafficFeature = {
  rules: () => ({
    programs: script("run_programs", hasProgram),
    programAnswer: [
      hasProgram.and`{ var(txn.snippet_status) -m int ge 400 }`.request`set-var(txn.denied_by) str(snippet)`,
      hasProgram.and`{ var(txn.snippet_status) -m int 444 }`.request`reject`,
      script("answer_program", hasProgram.and`{ var(txn.snippet_status) -m found }`),
    ],
    programAccess: [
      when("route_password").and`${needsSignIn}`.request`unset-var(txn.snippet_denies)`,
      when("route_auth").and`${needsSignIn}`.request`unset-var(txn.snippet_denies)`,
      deny(403, "snippet", hasProgram.and`{ var(txn.snippet_denies) -m found }`),
    ],
  }),
  route(route) {
    const blocks = programsOf(route).flatMap(blocksOf);
    if (blocks.length === 0) return;
    const { program, allowedSources, satisfyAny, redirectStyle, otherRefusals = [] } = route.policy;
    const ofHost = hostProgramOf(route);
    const bind = (block: Block): Block => mapTexts(block, (text) => route.bind(text));
    const forRoute = (block: Block): Block =>
      bind({
        ...block,
        places: block.places.filter((place) => outranks(place, route.rule)),
        // As in nginx, a route's own allowlist replaces the host's. A denylist admits nobody, so it does not.
        access: allowedSources ? [] : block.access,
      });
    route.flag("route_program");
    if (blocks.some(({ requestHeaders }) => requestHeaders.length > 0)) route.flag("route_request_headers");
    if (blocks.some((block) => block.responseHeaders.length + block.addedHeaders.length > 0))
      route.flag("route_response_headers");
    route.data("program", {
      host: ofHost && forRoute(ofHost),
      refusals: otherRefusals.map(forRoute),
      route: program && bind(program),
      satisfyAny,
      style: redirectStyle,
      regexFirst: route.settings.routing.regexMatchOrder === "first",
    });
  },
  backend({ policy, body, request }) {
    if (request.routeOwner) body.push(...(policy.rawBackendLines ?? []).map((line) => verbatim(line)));
  },
  explain: {
    // A program may read any part of a request, so it is named and not run.
    programs(trace) {
      const { policy, unevaluated } = trace;
      const detail = "runs first, and may refuse, answer or rewrite";
      trace.note(unevaluated, "server-snippet", hostProgramOf(trace) && detail, "host.program");
      const ofRoute = policy.program ?? policy.rawBackendLines;
      trace.note(unevaluated, "configuration-snippet", ofRoute && detail, "program", "rawBackendLines");
    },
  },
};
