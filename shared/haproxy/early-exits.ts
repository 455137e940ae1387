import { type Code, cfg, words } from "../base/printer.ts";
import { canRepeat, onlyIf } from "./admin-rules.ts";
import type { ConfigContext } from "./feature.ts";
import { type Flag, hasAny, maskOf } from "./flags.ts";
import { acl, always, flatRules, type ProxyRule, RULE_SETS, type RuleSet, when } from "./proxy-rules.ts";

/*
 * HAProxy cannot jump, and passing a hundred rules for other routes' features costs as much as a script. So wherever
 * all of hawser's remaining rules are for flags that the route lacks, one test ends the rule set. The admin's
 * remaining rules are repeated just before that, for the requests that leave there.
 */

const RULES_BETWEEN_EXITS = 8;

/** A profile gives these to all its routes, so most requests can leave just after the last rule for them. */
const USUAL_FLAGS: readonly Flag[] = ["route_normalises", "route_hides_server", "route_hsts"];

function flagsOf(rules: readonly ProxyRule[]): Flag[] {
  return rules.flatMap(({ gate }) => (gate && gate !== "has_body" ? gate : []));
}

/** Ends the rule set for the requests that none of hawser's rules in `rest` are for. */
function exitBefore(ruleSet: RuleSet, rest: readonly ProxyRule[]): ProxyRule[] {
  const stays = words(hasAny(flagsOf(rest)), rest.some(({ gate }) => gate === "has_body") && cfg`|| has_body`);
  if (rest.every(({ gate, phase }) => gate || phase === "preprocessor"))
    return always.rules(ruleSet, cfg`allow unless ${stays}`);
  // Decided once, since the admin's rules may change what it depends on.
  const leaves = `leaves_${ruleSet.replaceAll("-", "_")}_${rest.length}`;
  return [
    ...acl`${leaves} var(txn.${leaves}) -m found`,
    ...always.rules(ruleSet, cfg`set-var(txn.${leaves}) bool(true) unless ${stays}`),
    ...rest.flatMap((rule) => (rule.gate ? [] : rule.phase === ruleSet ? onlyIf(rule, leaves) : rule)),
    ...always.and`${leaves}`.rules(ruleSet, cfg`allow`),
  ];
}

function clear(flag: Flag, test: Code): ProxyRule[] {
  return when(flag).and`${test}`.request`set-var(txn.flags) var(txn.flags),xor(${maskOf([flag])})`;
}

function clearMootFlags({ features }: ConfigContext): ProxyRule[] {
  return features.flatMap(({ moot }) => (moot ? clear(moot.flag, moot.when) : []));
}

/** In the order of their usual places, so that one that has settled lets the next go ahead too. */
function shortcuts(context: ConfigContext, rest: readonly ProxyRule[], isAfterBody: boolean): ProxyRule[] {
  const all = context.features
    .flatMap((feature) => feature.shortcuts ?? [])
    .filter(({ isTriedFirst }) => isAfterBody || isTriedFirst)
    .map((shortcut) => ({ ...shortcut, place: rest.findIndex(({ gate }) => gate === shortcut.flag) }))
    .sort((a, b) => a.place - b.place);
  return all.flatMap(({ flag, rules, isSettled, place }) => {
    const before = rest.slice(0, Math.max(0, place));
    // Nothing may overtake a rule of the admin's.
    if (before.length < RULES_BETWEEN_EXITS || before.some(({ gate }) => !gate)) return [];
    const isFirst = words(cfg`!${hasAny(flagsOf(before))}`, !isAfterBody && cfg`!has_body`);
    return flatRules([rules(when(flag).and`${isFirst}`, context), clear(flag, words(isFirst, isSettled))]);
  });
}

/** What goes before each of a rule set's rules. */
function exitsIn(ruleSet: RuleSet, all: readonly ProxyRule[], context: ConfigContext): [ProxyRule, ProxyRule[]][] {
  const rules = all.filter(({ phase }) => phase === ruleSet || phase === "preprocessor");
  const tail = rules.slice(rules.findLastIndex((rule) => !rule.gate && !canRepeat(rule)) + 1);
  const first = tail.findIndex(({ gate }) => gate);
  const afterBody = tail.findIndex(({ gate }, at) => gate && tail.slice(at).every((one) => one.gate !== "has_body"));
  const lastUsual = tail.findLastIndex(({ gate }) => USUAL_FLAGS.some((flag) => flag === gate));
  const afterUsual = tail.findIndex(({ gate }, at) => gate && at > lastUsual);
  let lastExit = Number.NEGATIVE_INFINITY;
  return tail.flatMap((rule, position): [ProxyRule, ProxyRule[]][] => {
    const rest = tail.slice(position);
    const repeated = rest.filter(({ gate }) => !gate).length;
    const steps =
      ruleSet !== "http-request"
        ? []
        : [
            ...(position === first ? clearMootFlags(context) : []),
            ...(position === first || position === afterBody ? shortcuts(context, rest, position === afterBody) : []),
          ];
    const isSpaced = position - lastExit >= RULES_BETWEEN_EXITS * (1 + repeated);
    const isDue = position === afterUsual || (isSpaced && rule.gate !== tail[position - 1]?.gate);
    if (!rule.gate || (steps.length === 0 && !(isDue && rest.length - repeated > 2))) return [];
    lastExit = position;
    const exit = exitBefore(ruleSet, rest);
    return [[rule, steps.length > 0 && repeated === 0 ? [...exit, ...steps, ...exit] : [...steps, ...exit]]];
  });
}

export function withEarlyExits(rules: readonly ProxyRule[], context: ConfigContext): ProxyRule[] {
  const exits = new Map(RULE_SETS.flatMap((ruleSet) => exitsIn(ruleSet, rules, context)));
  return rules.flatMap((rule) => [...(exits.get(rule) ?? []), rule]);
}
