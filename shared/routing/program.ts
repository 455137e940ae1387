import type { Cidr } from "../base/addresses.ts";
import type { NamespacedName } from "../base/objects.ts";
import type { Bytes } from "../base/quantities.ts";
import type { Protocol } from "./policy/backends.ts";
import type { ForwardedAddress } from "./policy/guards.ts";
import type { Text } from "./text.ts";

/** A change to the headers of a request or a response. shared/haproxy/features/headers/headers.lua carries it out. */
export interface HeaderChange {
  /**
   * Setting an empty value removes the header. A name to remove may end in `*`.
   * `hide` removes only what the backend sent, and so spares a header of that name that the proxy adds.
   */
  action: "set" | "add" | "remove" | "hide";
  name: string;
  value?: Text;
  /** Left out, every status. */
  statuses?: readonly number[];
  /** Left out, every content type. */
  contentTypes?: readonly string[];
  /** Only where the header is already there. */
  replacesOnly?: boolean;
  /** An empty value is sent, and `*` is a character like any other. */
  isLiteral?: true;
}

/** Without `always`, nginx adds a header only to these. */
export const SUCCESSES: readonly number[] = [200, 201, 204, 206, 301, 302, 303, 304, 307, 308];

export interface Rewrite {
  /** Left out, every path matches. */
  pattern?: string;
  /** A path, or a URL where `redirect` is set. */
  target: Text;
  query?: Text;
  dropsQuery?: boolean;
  redirect?: number;
}

export type Condition = { subject: Text; negated: boolean } & (
  | { test: "set" }
  | { test: "equals"; other: Text }
  | { test: "matches"; pattern: string }
);

export type Step =
  | { action: "assign"; name: string; value: Text }
  | { action: "assignQuery"; value: Text }
  /** `stay` ends the steps and keeps the route; `reroute` ends them and matches the new path afresh. */
  | ({ action: "rewrite"; afterwards: "continue" | "stay" | "reroute" } & Rewrite)
  | { action: "stop" }
  /** With `isForFile`, a method that no file takes gets 405. */
  | { action: "respond"; status: number; location?: Text; body?: Text; isForFile?: boolean }
  | { action: "branch"; condition: Condition; block: Block }
  /** Goes on in the host's place of this name. */
  | { action: "jump"; name: string };

/** A backend to which a block may send a request, in place of the route's own. */
export interface Alternate {
  /** What `Block.backend` must come to. */
  name: string;
  target: NamespacedName & { port?: number | string };
  /** Left out, what the route's own backend speaks. */
  protocol?: Protocol;
}

/** What the client gets in place of an error. */
export interface ErrorPage {
  statuses: number[];
  /** Left out, the error's status stays. */
  status?: number | "of-page";
  /** A URL to redirect to, a named place, or a path of the same host. */
  page: { url: Text } | { name: string } | { path: Text };
}

/** Replaces text in response bodies, whatever its case. */
export interface Substitution {
  from: Text;
  to: Text;
}

/** Of the blocks that a request enters, the innermost that has one of these decides it. */
interface Inherited {
  /**
   * Whether the `ExternalAuth` of this `blockId` is asked. A `required` one is asked whatever other check has passed,
   * and a route that has another gives 503.
   */
  auth?: { id: string; mode: "off" | "on" | "required" };
  contentType?: string;
  /** Added to the Content-Type of text that names none. */
  charset?: string;
  isUnlogged?: boolean;
  /** 0 is unlimited. */
  bodyLimit?: Bytes;
  errorPages?: ErrorPage[];
  /** The pages stand in for the backend's errors too, and not only for the proxy's. */
  interceptsErrors?: boolean;
  substitutions?: Substitution[];
  /** In place of the list, once that is stored. */
  substitutionsId?: string;
  /** Content types, or `*`. text/html always counts. */
  substitutedTypes?: string[];
  /** Each text is replaced wherever it stands, and not only the first time. */
  substitutesAll?: boolean;
  keepsLastModified?: boolean;
}

/** Steps run in order. The other fields hold for every request that enters the block. */
export interface Block extends Inherited {
  steps: Step[];
  requestHeaders: HeaderChange[];
  responseHeaders: HeaderChange[];
  /** Of the blocks that a request enters, only the innermost that has any of these counts. */
  addedHeaders: HeaderChange[];
  /** The first that matches decides, and likewise only the innermost block's count. No network means everyone. */
  access: { allows: boolean; network?: Cidr }[];
  /** Blocks for some paths. The best match runs in place of the steps. */
  places: Place[];
  /** Only a request that was rewritten may enter. Others get 404. */
  isInternal?: boolean;
  /** Runs for a request that the steps and the access rules have let pass. */
  lastStep?: Step;
  /** The block passes the request on itself, so nothing else of the route's rewrites it. It may make this last change. */
  passesOn?: { rewrite?: Rewrite; sendsOriginalUrl?: boolean };
  /** The name of one of the `alternates`. Any other gives 503. */
  backend?: Text;
  alternates?: Alternate[];
  /** For a host's block: where it finds the client's address, also on routes that do not believe that header. */
  forwardedAddress?: ForwardedAddress;
  /** The same on every block within it, once a route is known to go by another address. */
  address?: ForwardedAddress;
  /** The access rules go by the route's address even so. */
  sharesAccess?: boolean;
}

export type Place = { block: Block } & (
  | { match: "exact"; path: string }
  | { match: "prefix"; path: string; beatsPatterns: boolean }
  | { match: "regex"; pattern: string }
  | { match: "named"; name: string }
);

/** A variable whose value is worked out when a request first reads it. */
export type DerivedVariable = { subject: Text; otherwise: Text; isVolatile?: boolean; readsRoute?: boolean } & (
  | /** The keys are in lower case. The first pattern that matches counts. */
  { exact: Record<string, Text>; patterns: { pattern: string; value: Text }[] }
  /** The narrowest first. */
  | { networks: { network: Cidr; value: Text }[] }
);

export function emptyBlock(): Block {
  return { steps: [], requestHeaders: [], responseHeaders: [], addedHeaders: [], access: [], places: [] };
}

/** One block that does what these would if they were written one after the other. */
export function joinBlocks(first: Block | undefined, second: Block | undefined): Block | undefined {
  if (!first || !second) return first ?? second;
  const lists = Object.entries(second).flatMap(([field, value]) =>
    Array.isArray(value) ? [[field, [...(Object(first)[field] ?? []), ...value]]] : [],
  );
  return { ...second, ...first, ...Object.fromEntries(lists) };
}

/** The block with `change` applied to it and to each block inside it, the innermost first. */
export function mapBlocks(block: Block, change: (block: Block) => Block): Block {
  return change({
    ...block,
    steps: block.steps.map((one) => (one.action === "branch" ? { ...one, block: mapBlocks(one.block, change) } : one)),
    places: block.places.map((place) => ({ ...place, block: mapBlocks(place.block, change) })),
  });
}

/** The block with `change` applied to each of its texts, at any depth. */
export function mapTexts(whole: Block, change: (text: Text) => Text): Block {
  const maybe = (text: Text | undefined): Text | undefined => text && change(text);
  const headers = (list: HeaderChange[]): HeaderChange[] => list.map((one) => ({ ...one, value: maybe(one.value) }));
  const rewrite = <R extends Rewrite>(one: R): R => ({ ...one, target: change(one.target), query: maybe(one.query) });
  const step = (one: Step): Step => {
    if (one.action === "stop" || one.action === "jump") return one;
    if (one.action === "rewrite") return rewrite(one);
    if (one.action === "respond") return { ...one, location: maybe(one.location), body: maybe(one.body) };
    if (one.action !== "branch") return { ...one, value: change(one.value) };
    const { condition } = one;
    const other = condition.test === "equals" ? { other: change(condition.other) } : {};
    return { ...one, condition: { ...condition, ...other, subject: change(condition.subject) } };
  };
  const page = (one: ErrorPage["page"]): ErrorPage["page"] =>
    "url" in one ? { url: change(one.url) } : "path" in one ? { path: change(one.path) } : one;
  return mapBlocks(whole, (block) => ({
    ...block,
    steps: block.steps.map(step),
    requestHeaders: headers(block.requestHeaders),
    responseHeaders: headers(block.responseHeaders),
    addedHeaders: headers(block.addedHeaders),
    lastStep: block.lastStep && step(block.lastStep),
    passesOn: block.passesOn?.rewrite ? { rewrite: rewrite(block.passesOn.rewrite) } : block.passesOn,
    backend: maybe(block.backend),
    errorPages: block.errorPages?.map((one) => ({ ...one, page: page(one.page) })),
    substitutions: block.substitutions?.map(({ from, to }) => ({ from: change(from), to: change(to) })),
  }));
}

/** The block and all the blocks inside it. */
export function blocksOf(block: Block): Block[] {
  const branches = block.steps.flatMap((step) => (step.action === "branch" ? [step.block] : []));
  return [block, ...[...branches, ...block.places.map((place) => place.block)].flatMap(blocksOf)];
}

/** Whether some request can get an error status from the block. */
export function canRefuse(block: Block): boolean {
  const refuses = (step?: Step): boolean => step?.action === "respond" && step.status >= 400;
  return blocksOf(block).some(
    ({ access, steps, lastStep, isInternal }) =>
      isInternal || access.some(({ allows }) => !allows) || steps.some(refuses) || refuses(lastStep),
  );
}

/** The block without what would change a request, for finding out only whether it refuses one. */
export function refusalsOf(whole: Block): Block {
  return mapBlocks(whole, ({ steps, access, places, isInternal, lastStep, forwardedAddress }) => ({
    ...emptyBlock(),
    forwardedAddress,
    steps: steps.filter(({ action }) => action !== "rewrite" && action !== "assignQuery"),
    access,
    places,
    isInternal,
    lastStep: lastStep?.action === "respond" ? lastStep : undefined,
  }));
}

/** The backends that programs may choose. Another namespace's program cannot take a route's requests to its own. */
export function alternatesIn<B>(
  programs: readonly (Block | undefined)[],
  namespace: string,
  backendFor: (target: Alternate["target"], protocol?: Protocol) => B,
): Record<string, B> | undefined {
  const entries = programs
    .flatMap((program) => (program ? blocksOf(program) : []))
    .flatMap(({ alternates = [] }) => alternates)
    .filter(({ target }) => target.namespace === namespace)
    .map(({ name, target, protocol }) => [name, backendFor(target, protocol)]);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}
