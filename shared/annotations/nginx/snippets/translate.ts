import { InvalidValue } from "../../../base/parser.ts";
import type { Policy } from "../../../routing/policy.ts";
import { type Block, emptyBlock, type Place, type Step } from "../../../routing/program.ts";
import type { Text } from "../../../routing/text.ts";
import type { Remark } from "../../declare.ts";
import { onOneLine, splitVariables, variableNamed } from "../variables.ts";
import { authDirectives, isSubrequestLocation } from "./auth-request.ts";
import { bodyDirectives } from "./bodies.ts";
import { SNIPPET_DIFFERENCES } from "./differences.ts";
import {
  conditionOf,
  flowDirectives,
  groupAssignments,
  matcherOf,
  NOT_FOUND,
  otherMethodsThan,
  placeOf,
  UNAVAILABLE,
} from "./flow.ts";
import { forwardDirectives } from "./forwards.ts";
import { mayGuard } from "./guards.ts";
import { headerDirectives, removalsInsteadOf } from "./headers.ts";
import { groupsOf, variableDirectives } from "./locals.ts";
import { optionDirectives } from "./options.ts";
import { refusalOf } from "./refused.ts";
import { isInLocation, type Scope, type Surroundings, type Translator } from "./scope.ts";
import { isSoAnyway, usualName, whyIdle, whySkipped } from "./skipped.ts";
import { allOf, type Directive } from "./syntax.ts";

const TRANSLATORS = new Map(
  [
    headerDirectives,
    flowDirectives,
    variableDirectives,
    forwardDirectives,
    bodyDirectives,
    authDirectives,
    optionDirectives,
  ].flatMap(Object.entries<Translator>),
);

export interface SnippetTranslation {
  block: Block;
  policy: Policy;
  remarks: Remark[];
  /** A directive that may have kept someone out is among the errors. */
  hasBrokenGuard: boolean;
  /** The variables that a directive among the errors sets. */
  lostVariables: string[];
}

interface Progress extends SnippetTranslation {
  counts: Map<string, number>;
}

/** A scope, less what is particular to one directive. */
type Position = Omit<Scope, "directive" | "remark" | "skip" | "differs">;

const BLOCKS = ["if", "location", "limit_except"];
/** Each of these looks through the whole snippet, so their number must have a bound. */
const LOOKS_AROUND = /_pass$|_set_header$|^(error_page|try_files|auth_request|valid_referers|satisfy)$/;
const MOST_OF_A_KIND = 256;

export function remarkOn({ name, line }: Directive, kind: Remark["kind"], cause: string, remedy?: string): Remark {
  return { kind, line, cause: `line ${line}: ${name.slice(0, 60)}: ${cause}`, remedy };
}

const answers = ({ steps }: Block): boolean => steps.some(({ action }) => action === "respond");

/** What nginx does with a request that gets to the end of a location. */
function finishLocation(place: Place, scope: Scope): void {
  const { block } = place;
  const { followsNginx, inheritedHeaders, directive } = scope;
  if (block.lastStep && block.steps.some((step) => step.action === "branch" && !answers(step.block)))
    scope.differs("filesAfterIf");
  if (block.passesOn) {
    if (!directive.block?.some(({ name }) => usualName(name) === "proxy_set_header"))
      block.requestHeaders.push(...inheritedHeaders);
    const bare = "path" in place && /.\/$/.test(place.path) && place.path.slice(0, -1);
    if (!bare || scope.routes().some(({ path }) => path === bare)) return;
    const steps: Step[] = [
      { action: "respond", status: 301, location: [`${bare}/`, { value: "queryMark" }, { value: "query" }] },
    ];
    const isTaken = scope.directives.some(({ name, args }) => name === "location" && matcherOf(args)[1] === bare);
    if (!isTaken) scope.block.places.push({ match: "exact", path: bare, block: { ...emptyBlock(), steps } });
  } else if (followsNginx && !block.lastStep && !answers(block)) {
    if (block.access.some(({ allows, network }) => allows && network)) scope.differs("admittedLocation");
    else block.lastStep = { ...NOT_FOUND, isForFile: true };
  }
}

function translateBlockDirective(scope: Scope, result: Progress): void {
  const { directive, parents } = scope;
  const { name, args, block: children } = directive;
  if (!children) throw new InvalidValue("needs a block");
  if (parents[0] && parents[0].name !== "location") throw new InvalidValue(`cannot stand inside ${parents[0].name}`);
  const block = emptyBlock();
  const entered =
    name === "location" ? placeOf(args, block) : name === "if" ? conditionOf(args, scope) : otherMethodsThan(args);
  if (name === "location" && isSubrequestLocation(directive, scope)) {
    block.steps.push(NOT_FOUND);
    if (!children.some((one) => one.name === "internal")) scope.differs("subrequestLocation");
  } else translateBlock(children, { ...scope, block, parents: [directive, ...parents] }, result);
  if ("pattern" in entered) block.steps.unshift(...groupAssignments(entered.pattern));
  if ("match" in entered) {
    scope.block.places.push(entered);
    finishLocation(entered, scope);
    return;
  }
  const earlier = scope.block.steps.findLast((step) => step.action === "branch")?.block;
  const passesHeaders =
    earlier && earlier.addedHeaders.length + earlier.responseHeaders.length > 0 && !answers(earlier);
  if (isInLocation(scope) && passesHeaders) scope.differs("severalIfs");
  scope.block.steps.push({ action: "branch", condition: entered, block });
}

/** Shuts out the requests that a broken guard was for. The steps of a location do not run for those inside it. */
function close({ parents: [parent], block }: Scope, result: Progress): void {
  const isOnlyWayIn = parent?.name === "location" && !parent.block?.some(({ name }) => name === "location");
  if (!isOnlyWayIn) result.hasBrokenGuard = true;
  else if (block.steps[0] !== UNAVAILABLE) block.steps.unshift(UNAVAILABLE);
}

function translateDirective(scope: Scope, result: Progress): void {
  const { directive, module } = scope;
  const { name, args, block } = directive;
  if (isSoAnyway(directive)) return;
  const translator = block ? undefined : TRANSLATORS.get(usualName(name));
  const skipped = translator ? whyIdle(directive) : whySkipped(directive);
  if (skipped) {
    scope.skip(skipped.cause, skipped.remedy);
    return;
  }
  if (!translator) {
    const { fault, meant = name } = refusalOf(name, [...TRANSLATORS.keys(), ...BLOCKS]);
    if (mayGuard(directive.source.replace(name, meant))) close(scope, result);
    throw fault;
  }
  const count = (result.counts.get(name) ?? 0) + 1;
  result.counts.set(name, count);
  if (count > MOST_OF_A_KIND && LOOKS_AROUND.test(name))
    throw new InvalidValue(`stands more than ${MOST_OF_A_KIND} times`, "Spread them over several Ingresses.");
  translator(args, scope);
  const own = /^(proxy|grpc|fastcgi)_(?!pass$)/.exec(name)?.[1];
  if (own && module && own !== module && scope.followsNginx && scope.level === "location")
    scope.differs("otherProtocol");
}

/** The rest of the snippet holds without the directive, unless that would let more requests through. */
function contain(scope: Scope, result: Progress): void {
  const { directive, parents, block } = scope;
  const { name, args, source } = directive;
  const removals = removalsInsteadOf(directive);
  if (removals) block.requestHeaders.push(...removals);
  else if (mayGuard(source) || (name === "satisfy" && parents.length > 0)) close(scope, result);
  for (const one of allOf([directive]))
    if (/^set(_|$)/.test(one.name)) result.lostVariables.push(one.args[0]?.slice(1).toLowerCase() ?? "");
  // These requests were never meant for the route's backend.
  const choosesBackend = name.endsWith("_pass") || name === "return" || args[0] === "$proxy_upstream_name";
  if (choosesBackend && (parents.length > 0 || name !== "proxy_pass")) block.steps.push(UNAVAILABLE);
}

function translateBlock(directives: readonly Directive[], position: Position, result: Progress): void {
  // Those outside the locations come first, since a location takes them over wherever they stand.
  const isLocation = ({ name }: Directive): number => Number(name === "location");
  for (const directive of directives.toSorted((a, b) => isLocation(a) - isLocation(b))) {
    const say = (...remark: [Remark["kind"], string, string?]): void =>
      void result.remarks.push(remarkOn(directive, ...remark));
    const scope: Scope = {
      ...position,
      directive,
      remark: say,
      skip: (cause, remedy) => say("skipped", `${cause}, so it is skipped`, remedy),
      differs: (difference) => say("differs", SNIPPET_DIFFERENCES[difference].summary),
    };
    try {
      (BLOCKS.includes(directive.name) ? translateBlockDirective : translateDirective)(scope, result);
    } catch (error) {
      if (!(error instanceof InvalidValue)) throw error;
      say("error", error.message, error.remedy);
      contain(scope, result);
    }
  }
}

export function translateSnippet(
  directives: readonly Directive[],
  level: Scope["level"],
  around: Surroundings,
): SnippetTranslation {
  const groups = new Set(groupsOf(around.directives));
  const result: Progress = {
    block: emptyBlock(),
    policy: {},
    remarks: [],
    hasBrokenGuard: false,
    lostVariables: [],
    counts: new Map(),
  };
  const meaningOf = (written: string): Text | undefined => {
    const name = written.toLowerCase();
    // A group holds decoded text, which a URL must escape again.
    return around.locals.has(name)
      ? [{ value: groups.has(name) ? "group" : "local", name }]
      : variableNamed(written, around);
  };
  const lines = (source: string): Text => splitVariables(source, meaningOf);
  const text = (source: string): Text => lines(onOneLine(source));
  const { block, policy } = result;
  translateBlock(
    directives,
    { ...around, block, policy, level, parents: [], inheritedHeaders: [], lines, text },
    result,
  );
  const readsVariables = ({ name, source }: Directive): boolean => name === "if" && mayGuard(source);
  return {
    block,
    policy,
    lostVariables: result.lostVariables,
    remarks: result.remarks.sort((a, b) => (a.line ?? 0) - (b.line ?? 0)),
    hasBrokenGuard:
      result.hasBrokenGuard || (result.lostVariables.length > 0 && around.directives.some(readsVariables)),
  };
}
