// auth_request with a location for the subrequest: auth-url, written by hand.
import { InvalidValue, NO_NOTES } from "../../../base/parser.ts";
import type { AuthShortcut, ExternalAuth, TargetUrl } from "../../../routing/policy.ts";
import type { Step } from "../../../routing/program.ts";
import { readSubrequest } from "../subrequests/auth-snippet.ts";
import { targetUrl } from "../subrequests/target-url.ts";
import { matcherOf } from "./flow.ts";
import { withConstants } from "./forwards.ts";
import { expectArguments, type Scope, type Surroundings, type Translators } from "./scope.ts";
import type { Directive } from "./syntax.ts";

/** No nginx variable can have this name. It tells the check what the innermost block that has a say decided. */
const SWITCH = "auth request";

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

function checkFor(path: string, scope: Scope): Pick<ExternalAuth, "url" | "method" | "requestHeaders" | "shortcuts"> {
  const notes = { ...NO_NOTES, defines: scope.defines };
  const location = scope.directives.find(
    (one) => one.name === "location" && matcherOf(one.args)[1] === path && isSubrequestLocation(one, scope),
  );
  const isUrl = ({ name }: Directive): boolean => name === "proxy_pass";
  const [directives, written] = [location?.block ?? [], location?.block?.find(isUrl)?.args[0]];
  const read = readSubrequest(
    directives.filter((one) => !isUrl(one) && !/^(internal|set)$/.test(one.name)),
    notes,
  );
  const url: TargetUrl = targetUrl.parse(written ? withConstants(written, scope) : `$scheme://$host${path}`, notes);
  const { method, headers: requestHeaders, shortcuts } = read;
  return { url: url.path.length > 0 ? url : { ...url, path: scope.text(path) }, method, requestHeaders, shortcuts };
}

/** Only `off` lets a request pass, so a snippet that does not run leaves the check in force. */
const EXEMPTION: AuthShortcut = {
  status: 200,
  when: { subject: [{ value: "local", name: SWITCH }], pattern: "^off", negated: false },
};

export function isLimitedToBlocks({ shortcuts }: ExternalAuth): boolean {
  return shortcuts.includes(EXEMPTION);
}

/** Each `auth_request` that stands in a block which clients enter. */
function inBlocks(around: Surroundings): Directive[] {
  return around.directives
    .filter((one) => !(one.name === "location" && isSubrequestLocation(one, around)))
    .flatMap((one) => one.block?.filter(({ name }) => name === "auth_request") ?? []);
}

/** Where only blocks ask for authentication, the requests outside them need none. */
export function initialExemption(around: Surroundings): Step[] {
  const all = around.directives.filter(asks);
  const limited = new Set(all.length > 0 ? inBlocks(around) : []);
  return all.length > 0 && all.every((one) => limited.has(one))
    ? [{ action: "assign", name: SWITCH, value: ["off"] }]
    : [];
}

export const authDirectives: Translators = {
  auth_request(args, scope) {
    const [path = ""] = expectArguments(args, 1);
    const { directives, policy, block } = scope;
    const paths = pathsAskedIn(directives);
    if (paths.size === 0)
      return scope.skip("turns off no auth_request of a snippet", "Give those paths an Ingress without auth-url.");
    if (paths.size > 1) throw new InvalidValue("stands beside one for another path", "Give each its own Ingress.");
    if (path !== "off" && !path.startsWith("/")) throw new InvalidValue("needs a path", "For a URL, use auth-url.");
    const isLimited = inBlocks(scope).length > 0 || directives.some((one) => one.name === "auth_request" && !asks(one));
    if (isLimited) block.steps.unshift({ action: "assign", name: SWITCH, value: [path === "off" ? "off" : "on"] });
    if (path === "off") return;
    const check = checkFor(path, scope);
    policy.externalAuth = {
      ...check,
      shortcuts: isLimited ? [EXEMPTION, ...check.shortcuts] : check.shortcuts,
      isAdmins: false,
      identityHeaders: [],
      cookiesOnErrors: false,
      passesRefusals: true,
    };
    scope.differs("authHeaders");
  },
};
