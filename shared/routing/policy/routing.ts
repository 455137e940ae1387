import type { NamespacedName } from "../../base/objects.ts";
import type { Text } from "../text.ts";

export const REDIRECT_STATUSES = [301, 302, 303, 307, 308] as const;

export interface HttpsRedirect {
  /** Hosts that have TLS redirect. */
  withTls?: boolean;
  /** Nobody has said otherwise, so on hosts that have TLS the routes that ask for credentials redirect. */
  beforeCredentials?: boolean;
  /** All hosts redirect. */
  always?: boolean;
  /** In place of the one that the settings give. */
  status?: (typeof REDIRECT_STATUSES)[number];
  port?: number;
  keepTrailingSlash?: boolean;
  /** Routes whose path begins with one of these do not redirect. */
  exemptPaths?: string[];
}

/** What a fixed text takes the place of: the whole path, or the prefix that the rule has matched. */
export type PathPart = "path" | "prefix";

export interface Redirect {
  status: number;
  location: Text;
  /** The client is sent to its own URL with these changes, and `location` is only the text for `replaces`. */
  changes?: { scheme?: "http" | "https"; host?: string; port?: number; replaces?: PathPart };
}

export interface Cors {
  /** `*` alone, or lower-case origins, whose first label may be `*`. */
  origins: string[];
  methods: string;
  headers: string;
  exposedHeaders?: string;
  maxAge: number;
  credentials: boolean;
  /**
   * As the Fetch standard has it: only a true preflight is answered, a `*` in a host stands for any number of labels,
   * `*` is spelt out where credentials are allowed, and the pod's own CORS headers are dropped.
   */
  isStandard?: true;
  /** Only a request that names its origin gets the headers, and if there is a pattern, that takes the place of the list. */
  onRequest?: { pattern?: string; answersOptions: boolean };
}

/** A ConfigMap whose entries are headers. */
export interface HeaderSource {
  configMap: NamespacedName;
  direction: "request" | "response";
  /** Reads a value. It throws InvalidValue. */
  parseValue(text: string, variables?: ReadonlySet<string>): Text;
  /** Those that are defined beside the dialect's own. */
  variables?: ReadonlySet<string>;
  /** Lower case. Left out, any name. */
  allowedNames?: string[];
  annotation?: string;
}
