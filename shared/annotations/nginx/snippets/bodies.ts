// The directives that change what a client reads: error_page and sub_filter.
import { InvalidValue, integer, NO_NOTES } from "../../../base/parser.ts";
import type { ErrorPage } from "../../../routing/program.ts";
import { matcherOf, namedLocation } from "./flow.ts";
import { expectArguments, isOn, type Scope, type Translators } from "./scope.ts";
import { allOf, type Directive } from "./syntax.ts";

/** A text that is looked for waits in HAProxy's buffer until it is whole. */
const LONGEST_SOUGHT = 4000;
const MOST_SUBSTITUTIONS = 255;

const knownNames = new WeakMap<Directive, string[]>();

/** Many pages may lead to one location, so the answer is kept. */
function namesIn(location: Directive): string[] {
  const names = knownNames.get(location) ?? [...new Set(allOf(location.block ?? []).map(({ name }) => name))];
  knownNames.set(location, names);
  return names;
}

function pageOf(target: string, scope: Scope): ErrorPage["page"] {
  const isNamed = target.startsWith("@");
  const location = isNamed
    ? namedLocation(target, scope)
    : scope.directives.find(({ name, args }) => name === "location" && matcherOf(args)[1] === target);
  const has = (wanted: RegExp): boolean => !!location && namesIn(location).some((name) => wanted.test(name));
  if (has(/_pass$/) && (isNamed || has(/^internal$/))) scope.differs("proxiedPage");
  if (isNamed && has(/^rewrite$/) && !has(/_pass$/)) scope.differs("pathPage");
  if (scope.isAdmins && scope.directive.args.includes("404")) scope.differs("unmatchedPage");
  if (isNamed) return { name: target };
  if (!target.startsWith("/")) return { url: scope.text(target) };
  if (!has(/^return$/)) scope.differs("pathPage");
  return { path: scope.text(target) };
}

export const bodyDirectives: Translators = {
  error_page(args, scope) {
    const words = expectArguments(args, 2, 128).slice(0, -1);
    const change = words.at(-1)?.startsWith("=") ? words.pop()?.slice(1) : undefined;
    const statuses = expectArguments(words, 1, 128).map((word) => integer(300, 599).parse(word, NO_NOTES));
    const status = change === undefined ? undefined : change ? integer(200, 599).parse(change, NO_NOTES) : "of-page";
    const page = pageOf(args.at(-1) ?? "", scope);
    if (statuses.some((one) => one >= 494 && one <= 497)) {
      scope.skip("hawser has no statuses 494 to 497", "For client certificates, use auth-tls-error-page.");
    }
    scope.block.errorPages = [...(scope.block.errorPages ?? []), { statuses, status, page }];
  },
  proxy_intercept_errors(args, { block }) {
    block.interceptsErrors = isOn(args);
  },
  sub_filter(args, scope) {
    const [from = "", to = ""] = expectArguments(args, 2);
    const list = scope.block.substitutions ?? [];
    if (from === "" || Buffer.byteLength(from) > LONGEST_SOUGHT)
      throw new InvalidValue(`must look for 1 to ${LONGEST_SOUGHT} bytes`, "Look for a part of that text.");
    if (list.length >= MOST_SUBSTITUTIONS) throw new InvalidValue(`stands more than ${MOST_SUBSTITUTIONS} times`);
    if (list.length === 0) scope.differs("substitutions");
    scope.block.substitutions = [...list, { from: scope.lines(from), to: scope.lines(to) }];
  },
  sub_filter_once(args, { block }) {
    block.substitutesAll = !isOn(args);
  },
  sub_filter_types(args, { block }) {
    const types = expectArguments(args, 1, 64).map((type) => type.toLowerCase());
    block.substitutedTypes = [...(block.substitutedTypes ?? []), ...types];
  },
  sub_filter_last_modified(args, { block }) {
    block.keepsLastModified = isOn(args);
  },
};
