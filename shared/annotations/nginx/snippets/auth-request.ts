// auth_request with a location for the subrequest: auth-url, written by hand.
import { digest } from "../../../base/digest.ts";
import { InvalidValue, NO_NOTES } from "../../../base/parser.ts";
import type { ExternalAuth, TargetUrl } from "../../../routing/policy.ts";
import { readSubrequest } from "../subrequests/auth-snippet.ts";
import { targetUrl } from "../subrequests/target-url.ts";
import { withConstants, withoutAssignments } from "./constants.ts";
import { matcherOf } from "./flow.ts";
import { expectArguments, type Scope, type Surroundings, type Translators } from "./scope.ts";
import type { Directive } from "./syntax.ts";

type Check = Pick<ExternalAuth, "url" | "method" | "requestHeaders" | "shortcuts">;

const asks = ({ name, args }: Directive): boolean => name === "auth_request" && args[0] !== "off";

const knownPaths = new WeakMap<readonly Directive[], Set<string | undefined>>();

/** Every location asks, so the answer is kept. */
function pathsAskedIn(directives: readonly Directive[]): Set<string | undefined> {
  const paths = knownPaths.get(directives) ?? new Set(directives.filter(asks).map(({ args }) => args[0]));
  knownPaths.set(directives, paths);
  return paths;
}

/** Whether the location says how an `auth_request` is sent, and so takes no client's request. */
export function isSubrequestLocation({ args, block = [] }: Directive, { directives }: Surroundings): boolean {
  const [modifier, path] = matcherOf(args);
  const isAskedFor = pathsAskedIn(directives).has(path);
  return (
    isAskedFor && !modifier?.startsWith("~") && block.some(({ name }) => name === "proxy_pass" || name === "return")
  );
}

function checkFor(path: string, scope: Scope): Check {
  const notes = { ...NO_NOTES, defines: scope.defines };
  const location = scope.directives.find(
    (one) => one.name === "location" && matcherOf(one.args)[1] === path && isSubrequestLocation(one, scope),
  );
  const isUrl = ({ name }: Directive): boolean => name === "proxy_pass";
  const directives = withoutAssignments(location?.block ?? []);
  const written = directives.find(isUrl)?.args[0];
  const read = readSubrequest(
    directives.filter((one) => !isUrl(one) && one.name !== "internal"),
    notes,
  );
  const address = written ? withConstants(written, scope.directives) : `$scheme://$host${path}`;
  const url: TargetUrl = targetUrl.parse(address, notes);
  const { method, headers: requestHeaders, shortcuts } = read;
  return { url: url.path.length > 0 ? url : { ...url, path: scope.text(path) }, method, requestHeaders, shortcuts };
}

const knownChecks = new WeakMap<readonly Directive[], ExternalAuth & { blockId: string }>();

/** The one check that these snippets have. */
function externalAuthOf(path: string, scope: Scope): ExternalAuth & { blockId: string } {
  const { directives } = scope;
  const known = knownChecks.get(directives);
  if (known) return known;
  const check = checkFor(path, scope);
  const inBlocks = new Set(directives.flatMap(({ block = [] }) => block.filter(asks)));
  const auth = {
    ...check,
    blockId: digest([scope.isAdmins, check]),
    isForBlocks: directives.filter(asks).every((one) => inBlocks.has(one)),
    isAdmins: false,
    identityHeaders: [],
    cookiesOnErrors: false,
    passesRefusals: true,
  };
  knownChecks.set(directives, auth);
  return auth;
}

export const authDirectives: Translators = {
  auth_request(args, scope) {
    const [written = ""] = expectArguments(args, 1);
    const { directives, policy, block, parents } = scope;
    const [path, ...others] = pathsAskedIn(directives);
    if (path === undefined)
      return scope.skip("turns off no auth_request of a snippet", "Give those paths an Ingress without auth-url.");
    if (others.length > 0) throw new InvalidValue("stands beside one for another path", "Give each its own Ingress.");
    if (!path.startsWith("/")) throw new InvalidValue("needs a path", "For a URL, use auth-url.");
    const auth = externalAuthOf(path, scope);
    block.auth = { id: auth.blockId, mode: written === "off" ? "off" : parents.length > 0 ? "required" : "on" };
    if (written === "off") return;
    policy.externalAuth = auth;
    scope.differs("authHeaders");
  },
};
