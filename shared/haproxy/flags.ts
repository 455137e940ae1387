import { type Code, cfg } from "../base/printer.ts";
import { wordsOf } from "./admin-rules.ts";
import type { ConfigContext } from "./feature.ts";
import { FEATURES } from "./features/index.ts";

/** A route's features travel as bits of one integer in its map entry, so that a rule is skipped by one test. */
const BITS: ReadonlyMap<string, bigint> = new Map(
  FEATURES.flatMap(({ flags = [] }) => flags).map((name, position) => {
    if (position > 62) throw new Error("route flags no longer fit in HAProxy's integers");
    return [name, 1n << BigInt(position)];
  }),
);

export function maskOf(flags: Iterable<string>): string {
  let mask = 0n;
  for (const flag of flags) {
    const bit = BITS.get(flag);
    if (bit === undefined) throw new Error(`no feature declares the flag ${flag}`);
    mask |= bit;
  }
  return String(mask);
}

/** Rules may name this first in place of a flag. It holds for the request, and not for its route. */
const DECLARES_BODY = "declares_body";

/** The ACL definitions for the flags that the lines name. */
export function flagAcls(lines: readonly Code[]): Code[] {
  const used = new Set(lines.flatMap(({ code }) => code.split(/[\s!]+/)));
  const ofFlags = [...BITS.keys()]
    .filter((flag) => used.has(flag))
    .map((flag) => cfg`acl ${flag} var(txn.flags),and(${maskOf([flag])}) -m bool`);
  return used.has(DECLARES_BODY) ? [...ofFlags, cfg`acl ${DECLARES_BODY} req.hdr_val(content-length) gt 0`] : ofFlags;
}

/** The named test without which the rule does nothing. */
function firstTestOf(rule: string): string | undefined {
  return / (\|\||or) /.test(rule) ? undefined : / if +(\w+)(?: |$)/.exec(rule)?.[1];
}

function gateOf(rule: string): string | undefined {
  const first = firstTestOf(rule);
  return first && BITS.has(first) ? first : undefined;
}

const RULE_SETS = ["http-request", "http-response", "http-after-response"];
const RULES_BETWEEN_EXITS = 8;

function hasAny(flags: readonly string[]): Code {
  return cfg`{ var(txn.flags),and(${maskOf(flags)}) -m bool }`;
}

function clear(flag: string, condition: Code): Code {
  return cfg`http-request set-var(txn.flags) var(txn.flags),xor(${maskOf([flag])}) if ${flag} ${condition}`;
}

function mootFlags(gates: readonly string[]): Code[] {
  return FEATURES.flatMap(({ moot }) => (moot && gates.includes(moot.flag) ? [clear(moot.flag, moot.when)] : []));
}

/** HAProxy cannot jump, and passing a hundred rules for other flags costs as much as a script. */
function shortcuts(gates: readonly string[], context: ConfigContext): Code[] {
  return FEATURES.flatMap(({ shortcut }) => {
    const position = shortcut ? gates.indexOf(shortcut.flag) : -1;
    if (!shortcut || position < RULES_BETWEEN_EXITS) return [];
    const { flag, rules, isSettled } = shortcut;
    return [rules(context, cfg`!${hasAny(gates.slice(0, position))}`), clear(flag, isSettled)];
  });
}

/** A request without a body or any feature can leave before the rules that hold bodies. */
function plainExit(rules: readonly Code[]): [before: Code, exit: Code[]][] {
  const isForBody = ({ code }: Code): boolean => firstTestOf(code) === DECLARES_BODY;
  const rest = rules.slice(rules.findLastIndex((rule) => !gateOf(rule.code) && !isForBody(rule)) + 1);
  if (!rest[0] || rest.findLastIndex(isForBody) < RULES_BETWEEN_EXITS) return [];
  const gates = rest.flatMap(({ code }) => gateOf(code) ?? []);
  return [[rest[0], [cfg`http-request allow unless ${hasAny(gates)} || ${DECLARES_BODY}`]]];
}

/**
 * Adds early exits: wherever all the rules that remain are for flags that the route lacks, one test ends the rule set.
 * A route without features so pays for one rule, however many features there are.
 */
export function withEarlyExits(lines: readonly Code[], context: ConfigContext): Code[] {
  const exits = new Map(plainExit(lines.filter((line) => wordsOf(line)[0] === "http-request")));
  for (const ruleSet of RULE_SETS) {
    const rules = lines.filter((line) => wordsOf(line)[0] === ruleSet);
    const gated = rules.slice(rules.findLastIndex(({ code }) => !gateOf(code)) + 1);
    const gates = gated.flatMap(({ code }) => gateOf(code) ?? []);
    let lastExit = Number.NEGATIVE_INFINITY;
    gated.forEach((rule, position) => {
      const isWorthIt = position - lastExit >= RULES_BETWEEN_EXITS && gated.length - position > 2;
      if (!isWorthIt || gates[position] === gates[position - 1]) return;
      lastExit = position;
      const exit = cfg`${ruleSet} allow unless ${hasAny(gates.slice(position))}`;
      const early =
        ruleSet === "http-request" && position === 0 ? [...mootFlags(gates), ...shortcuts(gates, context)] : [];
      exits.set(rule, early.length > 0 ? [exit, ...early, exit] : [exit]);
    });
  }
  return lines.flatMap((line) => [exits.get(line) ?? [], line].flat());
}
