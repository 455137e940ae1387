// The blocks that a route's requests go through: those of its own snippets, joined with the admin's.
import type { PathMatch } from "../../../routing/model.ts";
import {
  type Block,
  blocksOf,
  canRefuse,
  type HeaderChange,
  joinBlocks,
  type Place,
  refusalsOf,
} from "../../../routing/program.ts";
import type { RouteBuilder } from "../../builders/route.ts";

export interface Blocks {
  outer?: Block;
  host?: Block;
  route?: Block;
}

/** Where the host has no program, an Ingress's own still holds for its routes. */
export function hostProgramOf({ host, policy }: RouteBuilder): Block | undefined {
  return host.host.policy.program ?? policy.host?.program;
}

function adminBlocksOf({ cluster, policy }: RouteBuilder): Blocks {
  return (!policy.answersChallenge && cluster.global.programs) || {};
}

export function programsOf(route: RouteBuilder): Block[] {
  const all = [hostProgramOf(route), route.policy.program, ...Object.values(adminBlocksOf(route))];
  return all.filter((program) => program !== undefined);
}

const HEADER_LISTS: readonly string[] = ["requestHeaders", "responseHeaders", "addedHeaders"] satisfies (keyof Block)[];

function onlyChangesHeaders(block: Block): boolean {
  const isEmpty = (value: unknown): boolean => value === undefined || (Array.isArray(value) && value.length === 0);
  return Object.entries(block).every(([field, value]) => HEADER_LISTS.includes(field) || isEmpty(value));
}

/** Blocks that only change headers need not run, as every request would pass through all of them. */
export function runsPrograms(route: RouteBuilder): boolean {
  const all = programsOf(route);
  return all.length > 0 && (!all.every(onlyChangesHeaders) || !!route.policy.otherRefusals?.length);
}

/** Those of the blocks that do not run, in the order in which headers.lua would take them. */
export function headerChangesOf(route: RouteBuilder): Record<"request" | "response", HeaderChange[]> {
  const { outer, host, route: own } = programsOf(route).length === 0 || runsPrograms(route) ? {} : blocksFor(route);
  const blocks = [outer, host, own].filter((block) => block !== undefined);
  const added = blocks.findLast(({ addedHeaders }) => addedHeaders.length > 0)?.addedHeaders ?? [];
  return {
    request: blocks.flatMap(({ requestHeaders }) => requestHeaders),
    response: [...blocks.flatMap(({ responseHeaders }) => responseHeaders), ...added],
  };
}

/** A place of the host competes with the Ingress's paths as one nginx location does with another. */
function outranks(place: Place, { match, path }: PathMatch): boolean {
  if (place.match === "exact" || place.match === "named") return true;
  return match !== "exact" && (place.match === "regex" || match !== "prefix" || place.path.length >= path.length);
}

/** A block from outside the route's own location, less what gives way there. */
function fromOutside(block: Block, { rule, policy }: RouteBuilder): Block {
  const isForOthers = (place: Place): boolean =>
    blocksOf(place.block).some(({ alternates = [] }) => alternates.some(({ name }) => !rule.alternates?.[name]));
  return {
    ...block,
    places: block.places.filter((place) => outranks(place, rule) && !isForOthers(place)),
    // As in nginx, a route's own allowlist replaces the host's. A denylist admits nobody, so it does not.
    access: policy.allowedSources ? [] : block.access,
    errorPages: policy.errorPages || policy.externalAuth?.signIn ? undefined : block.errorPages,
  };
}

function refusalsIn(block?: Block): Block | undefined {
  return block && canRefuse(block) ? refusalsOf(block) : undefined;
}

/** The admin's blocks are tried together, since one may read what another sets, or admit whom another refuses. */
function adminRefusals(route: RouteBuilder): Blocks[] {
  const { outer, host, route: own } = adminBlocksOf(route);
  const outside = (block?: Block): Block | undefined => block && refusalsOf(fromOutside(block, route));
  const all = { outer: outside(outer), host: outside(host), route: own && refusalsOf(own) };
  return Object.values(all).some((block) => block && canRefuse(block)) ? [all] : [];
}

/** `refusals` are tried apart, so that no tenant's directive can come before them. */
export function blocksFor(route: RouteBuilder): Blocks & { refusals: Blocks[]; routeRefusals?: Block } {
  const [admins, ofHost, { program, otherRefusals = [] }] = [adminBlocksOf(route), hostProgramOf(route), route.policy];
  const outside = (block?: Block): Block | undefined => block && fromOutside(block, route);
  const [host, own] = [outside(joinBlocks(ofHost, admins.host)), joinBlocks(program, admins.route)];
  return {
    outer: outside(admins.outer),
    host,
    route: own,
    refusals: [
      ...otherRefusals.map((one) => ({ host: outside(one) })),
      ...(ofHost || program ? adminRefusals(route) : []),
    ],
    routeRefusals: host && blocksOf(host).some(({ passesOn }) => passesOn) ? refusalsIn(own) : undefined,
  };
}

/** Where the blocks that would turn the check on do not run, it holds everywhere. */
export function authOf(route: RouteBuilder, blocks: readonly Block[]): { id: string; isOff: boolean } | undefined {
  const { blockId: id, isForBlocks = false } = route.policy.externalAuth ?? {};
  const isTurnedOn = blocks.some(({ auth }) => auth?.id === id && auth?.mode === "required");
  return id === undefined ? undefined : { id, isOff: isForBlocks && isTurnedOn };
}
