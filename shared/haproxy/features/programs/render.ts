import { isDeepStrictEqual } from "node:util";
import { cfg, verbatim } from "../../../base/printer.ts";
import { authUse } from "../../../routing/backends/targets.ts";
import type { GlobalPolicy } from "../../../routing/policy.ts";
import { type Block, blocksOf, type ErrorPage, mapBlocks, mapTexts } from "../../../routing/program.ts";
import type { Text } from "../../../routing/text.ts";
import type { Builder } from "../../builders/builder.ts";
import { bindToNoRoute, NO_ROUTE, type RouteBuilder } from "../../builders/route.ts";
import { deny, ERROR_PAGE_MAP, script, type TrafficFeature } from "../../feature.ts";
import type { Flag } from "../../flags.ts";
import { when } from "../../proxy-rules.ts";
import { meterIf } from "../meter/render.ts";
import { explainRedirect } from "../redirects/render.ts";
import { urlDestination } from "../relay/destination.ts";
import { withStoredSubstitutions } from "../substitutions/render.ts";
import { authOf, type Blocks, blocksFor, hostProgramOf, programsOf, runsPrograms } from "./blocks.ts";
import { snippetAnswer } from "./explain.ts";

const hasProgram = when("route_program");
const hasPages = when("route_program_pages");
const needsSignIn = cfg`{ var(txn.snippet_denies) -m str unless-signed-in }`;
const choosesBackend = when("route_alternates").and`{ var(req.snippet_backend) -m found }`;

/** The statuses for which the route's snippets may have a page. */
export function pagedStatuses(route: RouteBuilder): number[] {
  const pages = programsOf(route)
    .flatMap(blocksOf)
    .flatMap(({ errorPages = [] }) => errorPages);
  return pages.flatMap(({ statuses }) => statuses);
}

/** The flags that the blocks' header changes need, beside their own. */
function headerFlags(blocks: readonly Block[]): Flag[] {
  const changesResponses = (one: Block) => one.responseHeaders.length + one.addedHeaders.length > 0 || one.charset;
  return [
    ...(blocks.some(({ requestHeaders }) => requestHeaders.length > 0) ? (["route_request_headers"] as const) : []),
    ...(blocks.some(changesResponses) ? (["route_response_headers"] as const) : []),
  ];
}

/** A named place may rewrite, and a variable may hold a path. */
function mayBeFetched({ page }: ErrorPage): boolean {
  return !("url" in page) || typeof page.url[0] !== "string";
}

/** Marks the blocks of a host that takes another address for the client's than the route does. */
function withOwnAddress({ policy }: RouteBuilder, host?: Block): Block | undefined {
  const [own, ofRoute] = [host?.forwardedAddress, policy.forwardedAddress];
  if (!host || (own ? isDeepStrictEqual(own, ofRoute) : !ofRoute?.isOfRoute)) return host;
  // As in nginx, the rules that a route inherits go by the route's address.
  return { ...mapBlocks(host, (block) => ({ ...block, address: own ?? {} })), sharesAccess: !!ofRoute };
}

function preparePages(route: RouteBuilder, blocks: readonly Block[]) {
  const statuses = pagedStatuses(route);
  if (statuses.length === 0) return undefined;
  if (!route.flags.has("route_error_pages")) route.value(ERROR_PAGE_MAP, statuses.join());
  route.flag("route_program_pages");
  if (statuses.some((status) => status >= 502 && status <= 504)) route.flag("route_program_detour");
  if (!blocks.some(({ errorPages = [] }) => errorPages.some(mayBeFetched))) return undefined;
  const use = authUse(route.object.namespace, { isAdmins: false });
  return urlDestination(
    route,
    { host: [{ value: "host" }], path: [] },
    { timeout: route.settings.customErrorPages.timeout, use },
  );
}

/** By the names that the blocks have for them. The route's own is empty where a canary may still take its place. */
function backendsOf({ rule: { alternates = {} }, backend: own }: RouteBuilder): Record<string, string> {
  const keepsChoice = (key: string, name: string): boolean => name === own && !key.includes("://");
  return Object.fromEntries(
    Object.entries(alternates).map(([key, { name }]) => [key, keepsChoice(key, name) ? "" : name]),
  );
}

function readsRouteValues(global: GlobalPolicy): boolean {
  return Object.values(global.variables ?? {}).some((definition) => definition.readsRoute);
}

/** Stores the admin's blocks for the requests that no route takes, and gives the flags that they need. */
export function programForNoRoute(builder: Builder): Flag[] {
  const { outer, host, route } = builder.cluster.global.programs ?? {};
  const blocks = [outer, host, route].flatMap((block) => (block ? blocksOf(block) : []));
  if (blocks.length === 0) return [];
  const bind = (block?: Block) => block && mapTexts(block, bindToNoRoute);
  builder.luaValue(`${NO_ROUTE}|program`, { outer: bind(outer), host: bind(host), route: bind(route) });
  return ["route_program", ...headerFlags(blocks)];
}

/** It stands apart, since the features that read a route's backends come before `programs`. */
export const alternates: TrafficFeature = {
  rules: () => ({
    programBackend: choosesBackend.request`
      set-var(txn.backend_name) var(req.snippet_backend)
      unset-var(txn.fallback)`,
  }),
  route(route) {
    const backends = Object.values(route.rule.alternates ?? {});
    for (const backend of backends) route.use(backend);
    if (backends.length > 0) route.flag("route_alternates");
  },
};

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
      when("route_auth").and`${needsSignIn} !{ var(txn.auth_verdict) -m found }`.request`unset-var(txn.snippet_denies)`,
      deny(403, "snippet", hasProgram.and`{ var(txn.snippet_denies) -m found }`),
    ],
    programPages: [
      meterIf(when("route_program_detour").and`!{ req.hdr(upgrade) -m found }`),
      hasPages.and`{ status ge 300 }`.response`lua.replace_error`,
      // The script failed, and the pod's body may be what the page was to hide.
      hasPages.and`{ var(txn.awaits_page) -m found }`.response`deny deny_status 502`,
      hasPages.and`{ var(txn.page_status) -m found }`.response`lua.keep_error_status`,
    ],
  }),
  global(builder) {
    for (const [name, definition] of Object.entries(builder.cluster.global.variables ?? {}))
      builder.luaValue(`variable|${name}`, definition);
  },
  route(route) {
    if (readsRouteValues(route.cluster.global)) route.data("route-values", route.values);
    const blocks = programsOf(route).flatMap(blocksOf);
    if (blocks.length === 0) return;
    // For a request that another route's program leads here, and that has passed the host's blocks already.
    if (!runsPrograms(route)) return route.luaValue(`${route.key}|program`, { hasOwnHeaders: true });
    const { policy, rule } = route;
    const { refusals, routeRefusals, ...own } = blocksFor(route);
    const bind = (block?: Block) =>
      block &&
      withStoredSubstitutions(
        route,
        mapTexts(block, (text: Text) => route.bind(text)),
      );
    const bindAll = (all: Blocks): Blocks => ({
      outer: bind(all.outer),
      host: withOwnAddress(route, bind(all.host)),
      route: bind(all.route),
    });
    // A route without a backend of its own has no limit in the map.
    const bodyLimit = rule.alternates && rule.backends.length === 0 ? policy.bodyLimit : undefined;
    for (const flag of ["route_program" as const, ...headerFlags(blocks)]) route.flag(flag);
    if (bodyLimit || blocks.some((block) => block.bodyLimit)) route.flag("route_body_limit");
    route.data("program", {
      ...bindAll(own),
      refusals: refusals.map(bindAll),
      auth: authOf(route, blocks),
      routeRefusals: bind(routeRefusals),
      backends: backendsOf(route),
      ownHost: preparePages(route, blocks),
      bodyLimit,
      satisfyAny: policy.satisfyAny,
      style: policy.redirectStyle,
    });
  },
  backend({ policy, body, request }) {
    if (request.routeOwner || request.mode === "tcp")
      body.push(...(policy.rawBackendLines ?? []).map((line) => verbatim(line)));
  },
  explain: {
    // A program may read any part of a request, so it is only named unless it is certain to answer.
    programs(trace) {
      trace.snippetAnswer = snippetAnswer(trace);
      if (trace.snippetAnswer) return;
      const { policy, unevaluated, cluster, describe, object } = trace;
      const detail = "runs first, and may refuse, answer or rewrite";
      trace.note(unevaluated, "server-snippet", hostProgramOf(trace) && detail, "host.program");
      const ofRoute = policy.program ?? policy.rawBackendLines;
      trace.note(unevaluated, "configuration-snippet", ofRoute && detail, "program", "rawBackendLines");
      for (const { key, value } of cluster.global.setBy.filter(({ field }) => field === "programs"))
        unevaluated.push({ name: key, detail, sources: describe(object, [{ from: "config-map", key, value }]) });
    },
    programAnswer(trace) {
      if (!trace.snippetAnswer) return;
      const { status, location } = trace.snippetAnswer;
      const ofAdmin = trace.cluster.global.setBy.filter(({ field }) => field === "programs");
      const sources = [
        ...(hostProgramOf(trace) ? trace.sources("host.program") : []),
        ...(trace.policy.program ? trace.sources("program") : []),
        ...ofAdmin.flatMap(({ key, value }) => trace.describe(trace.object, [{ from: "config-map", key, value }])),
      ];
      const reason = status === 444 ? "a snippet closes the connection" : "a snippet answers";
      if (location) explainRedirect(trace, { status, location }, sources);
      else trace.outcome ??= { action: "answer", status, reason, sources };
    },
  },
};
