import type { Request } from "../../shared/haproxy/explain/request.ts";
import type { ClientLimits } from "../../shared/routing/policy.ts";

/** All that compare ever sends. */
export const METHODS = ["GET", "HEAD", "OPTIONS"] as const;
export type Method = (typeof METHODS)[number];

export const SCHEMES = ["http", "https"] as const;
export type Scheme = (typeof SCHEMES)[number];

export const SIDES = ["old", "new"] as const;
export type Side = (typeof SIDES)[number];

/** Stands in names and paths that compare makes up, so that they can be told in a log. */
export const MARK = "hawser-compare";
export const UNKNOWN_HOST = `${MARK}.invalid`;

export const FROM_LOG = "from the access log";

/** A request that is worth asking, before it is known where it leads. */
export interface Draft {
  purpose: string;
  host: string;
  /** The path and the query. */
  uri: string;
  method?: Method;
  headers?: Record<string, string>;
  /** Left out, the one over which the host is served. */
  schemes?: readonly Scheme[];
  /** The key of the Ingress that gave the idea. */
  from?: string;
  /** That Ingress names this very request, so the answer concerns it, whoever serves it. */
  isClaimed?: boolean;
  isLogged?: boolean;
}

/** What a route means for asking it, and for reading its answers. */
export interface Traits {
  /** The response headers that its policy changes, in lower case. Some values cannot be alike on two proxies. */
  headers: ReadonlyMap<string, "value" | "presence">;
  /** All routes with this key count against the same limits. */
  limited?: { key: string; limits: ClientLimits[] };
  /** Chance picks its backend. */
  isWeighted: boolean;
  /** It refuses a client with a redirect. */
  signsIn: boolean;
  hasAddressList: boolean;
}

export interface Question extends Required<Pick<Draft, "purpose" | "method" | "headers" | "isLogged">> {
  request: Request;
  /** The keys of the Ingresses that the answer concerns. */
  subjects: Set<string>;
  traits: Traits;
}
