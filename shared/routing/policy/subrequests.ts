import type { Milliseconds } from "../../base/quantities.ts";
import type { Text, TextMap } from "../text.ts";
import type { BackendTls, Protocol } from "./backends.ts";

/** Where the proxy sends a request of its own. */
export interface TargetUrl {
  /** Left out, the scheme of the client's request. */
  scheme?: "http" | "https";
  /** Its only request variable is `host`. */
  host: Text;
  port?: number;
  /** With the query. It may be empty. */
  path: Text;
}

/** Settles a request without asking the authentication service. */
export interface AuthShortcut {
  /** Left out, it always applies. */
  when?: { subject: Text; pattern: string; negated: boolean };
  status: number;
}

export interface AuthCache {
  key: Text;
  /** By status, or under `any`. */
  lifetimes: Record<string, Milliseconds>;
}

export interface ExternalAuth {
  url: TargetUrl;
  /** The admin chose the URL, so it may be a local one. */
  isAdmins: boolean;
  method?: string;
  signIn?: Text;
  /** Later ones replace earlier ones, and one that comes out empty is not sent. */
  requestHeaders: { name: string; value: Text }[];
  /** A ConfigMap of further request headers. */
  requestHeaderMap?: TextMap;
  shortcuts: AuthShortcut[];
  /** The name by which a snippet's blocks turn it on and off. */
  blockId?: string;
  /** It is asked only where a block turns it on. */
  isForBlocks?: boolean;
  /** Copied from the answer to the request for the backend. */
  identityHeaders: string[];
  cookiesOnErrors: boolean;
  /** The client gets the service's 403 as it is. Otherwise every refusal is 401. */
  passesRefusals?: boolean;
  cache?: AuthCache;
  /** Left out, there is no limit. */
  requestsPerConnection?: number;
}

export interface Mirror {
  url: TargetUrl;
  hostHeader?: Text;
  /** Without `hostHeader`, the Host names the URL's port too. */
  namesPort: boolean;
  withBody: boolean;
}

/** A Service that gets a copy of the request, as the route's own pod would get it. */
export interface ServiceMirror {
  target: { namespace: string; name: string; port?: number | string };
  upstream: { protocol?: Protocol; backendTls?: BackendTls };
  /** Left out, every request is copied. */
  chance?: { weight: number; total: number };
}

export interface ErrorPages {
  statuses: number[];
  /** Whether the backend's errors are replaced too, and not only the proxy's own. */
  coversBackend: boolean;
  /** The page is asked for with the client's method and Accept, and its own status counts. */
  isProxied: boolean;
}

export interface Waf {
  /** ModSecurity text that has passed `vetRules`. */
  rules: string;
  /** The rules can refuse a request, so none may pass uninspected. */
  blocks: boolean;
  readsBody: boolean;
  /** Overrides the setting of this name. */
  oversizedBody?: "reject" | "inspect-start";
  transactionId?: Text;
}
