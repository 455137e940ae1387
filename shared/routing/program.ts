import type { Cidr } from "../base/addresses.ts";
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
}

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
  | { action: "respond"; status: number; location?: Text; body?: Text }
  | { action: "branch"; condition: Condition; block: Block };

/** Steps run in order. The other fields hold for every request that enters the block. */
export interface Block {
  steps: Step[];
  requestHeaders: HeaderChange[];
  responseHeaders: HeaderChange[];
  /** Of the blocks that a request enters, only the innermost that has any of these counts. */
  addedHeaders: HeaderChange[];
  /** The first that matches decides, and likewise only the innermost block's count. No network means everyone. */
  access: { allows: boolean; network?: Cidr }[];
  /** Blocks for some paths. The best match runs in place of the steps. */
  places: Place[];
  contentType?: string;
  isUnlogged?: boolean;
}

export type Place = { block: Block } & (
  | { match: "exact"; path: string }
  | { match: "prefix"; path: string; beatsPatterns: boolean }
  | { match: "regex"; pattern: string }
);

/** The block with `change` applied to each of its texts, at any depth. */
export function mapTexts(block: Block, change: (text: Text) => Text): Block {
  const maybe = (text: Text | undefined): Text | undefined => text && change(text);
  const headers = (list: HeaderChange[]): HeaderChange[] => list.map((one) => ({ ...one, value: maybe(one.value) }));
  const step = (one: Step): Step => {
    if (one.action === "stop") return one;
    if (one.action === "rewrite") return { ...one, target: change(one.target), query: maybe(one.query) };
    if (one.action === "respond") return { ...one, location: maybe(one.location), body: maybe(one.body) };
    if (one.action !== "branch") return { ...one, value: change(one.value) };
    const { condition } = one;
    const other = condition.test === "equals" ? { other: change(condition.other) } : {};
    return {
      ...one,
      condition: { ...condition, ...other, subject: change(condition.subject) },
      block: mapTexts(one.block, change),
    };
  };
  return {
    ...block,
    steps: block.steps.map(step),
    requestHeaders: headers(block.requestHeaders),
    responseHeaders: headers(block.responseHeaders),
    addedHeaders: headers(block.addedHeaders),
    places: block.places.map((place) => ({ ...place, block: mapTexts(place.block, change) })),
  };
}

/** The block and all the blocks inside it. */
export function blocksOf(block: Block): Block[] {
  const branches = block.steps.flatMap((step) => (step.action === "branch" ? [step.block] : []));
  return [block, ...[...branches, ...block.places.map((place) => place.block)].flatMap(blocksOf)];
}

/** Whether some request can get an error status from the block. */
export function canRefuse(block: Block): boolean {
  return blocksOf(block).some(
    ({ access, steps }) =>
      access.some(({ allows }) => !allows) || steps.some((step) => step.action === "respond" && step.status >= 400),
  );
}

/** The block without what would change a request, for finding out only whether it refuses one. */
export function refusalsOf({ steps, access, places }: Block): Block {
  const kept = steps.filter(({ action }) => action !== "rewrite" && action !== "assignQuery");
  return {
    steps: kept.map((step) => (step.action === "branch" ? { ...step, block: refusalsOf(step.block) } : step)),
    access,
    places: places.map((place) => ({ ...place, block: refusalsOf(place.block) })),
    requestHeaders: [],
    responseHeaders: [],
    addedHeaders: [],
  };
}
