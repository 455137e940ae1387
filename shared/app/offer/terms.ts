// What admission would make of one annotation, found by asking the functions that it asks.
import { isDeepStrictEqual } from "node:util";
import { allNamesOf, isReadOn } from "../../annotations/catalog.ts";
import { translate } from "../../annotations/translate.ts";
import { isSnippetKey } from "../../base/confidential.ts";
import { isError, sentence, shortList } from "../../base/findings.ts";
import type { Ingress, Service } from "../../base/objects.ts";
import { shownDefault } from "../../governance/allowances.ts";
import { type Ask, isJudgedByValue, missingDefaults } from "../../governance/annotations.ts";
import { banOn, defaultsFor } from "../../governance/enforce.ts";
import { coversKind, shapesKind } from "../../governance/match.ts";
import { liftableGuards } from "../../governance/pinned-guards.ts";
import type { Settings } from "../../settings/schema.ts";
import { type Reach, ruleText } from "./reach.ts";
import { NO_TERMS, type Terms, USES } from "./schema.ts";

type Subject = Ingress | Service;

/** The Service is a load balancer of hawser's, since only those have all their annotations read. */
export function anyObject(kind: string, namespace: string, settings: Settings): Subject {
  const metadata = { name: "", namespace };
  if (kind === "Ingress") return { kind, metadata };
  return {
    kind: "Service",
    metadata,
    spec: { type: "LoadBalancer", loadBalancerClass: settings.loadBalancers.className },
  };
}

/** A comment is a snippet that only the settings can be against. */
function isTurnedOff(settings: Settings, object: Subject, annotation: string): boolean {
  if (!isSnippetKey(annotation) || settings.nginx.snippets !== "off") return false;
  const probe = { ...object, metadata: { ...object.metadata, annotations: { [annotation]: "#" } } };
  return translate(probe, { settings, configMap: {} }).findings.some(isError);
}

function mentions(rule: string, annotation: string): boolean {
  return allNamesOf(annotation).some((name) => rule.includes(`'${name}'`) || rule.includes(`"${name}"`));
}

function termsUnder(
  settings: Settings,
  { policy, only }: Reach,
  all: readonly Reach[],
  object: Subject,
  annotation: string,
): Terms[] {
  const policies = all.map((one) => one.policy);
  const say = (use: Terms["use"], text: string): Terms => {
    const notes = [only && `only ${only}`, policy.action === "warn" && "only a warning"].filter(Boolean);
    const limit = sentence(notes.length > 0 ? `${text.replace(/\.$/, "")} (${notes.join("; ")})` : text);
    return { use: policy.action === "warn" ? "allowed" : only ? "limited" : use, limits: [limit] };
  };
  const withoutValue: Ask = { annotation, value: "", translation: () => ({ policy: {}, setBy: [] }) };
  const ban = banOn(settings, policy, object, withoutValue);
  if (ban) {
    const exceptions = all.filter((one) => defaultsFor([one.policy], annotation).length > 0);
    if (exceptions.length === 0) return [say("denied", ban)];
    const values = defaultsFor(policies, annotation).map((value) => JSON.stringify(shownDefault(annotation, value)));
    const text = `policy ${policy.name} allows only ${[...new Set(values)].join(" or ")}`;
    return [say(exceptions.every((one) => one.only) ? "limited" : "pinned", text)];
  }
  const isRead = isReadOn(object, annotation, settings);
  const guards = isRead ? liftableGuards(policy, policies, annotation) : [];
  const rules = shapesKind(policy, object.kind) ? policy.rules.filter(({ rule }) => mentions(rule, annotation)) : [];
  const limits = [
    guards.length > 0 && `policy ${policy.name} refuses a value that lets requests around ${shortList(guards)}`,
    isRead &&
      isJudgedByValue(policy, annotation) &&
      `policy ${policy.name} refuses a value that does the work of a denied annotation`,
    ...rules.map((rule) => `policy ${policy.name}: ${ruleText(rule)}`),
  ];
  return limits.flatMap((text) => (text ? say("limited", text) : []));
}

function defaultTerms(all: readonly Reach[], kind: string, annotation: string): Terms[] {
  const valueIn = (reaches: readonly Reach[]): string | undefined => {
    const defaults = missingDefaults(
      reaches.map(({ policy }) => policy),
      kind,
      {},
    );
    const [value] = allNamesOf(annotation).flatMap((name) => defaults[name] ?? []);
    return value === undefined ? undefined : shownDefault(annotation, value);
  };
  const partial = all.flatMap((one) => {
    const value = one.only ? valueIn([one]) : undefined;
    return value === undefined
      ? []
      : `policy ${one.policy.name} has the default ${JSON.stringify(value)} (only ${one.only}).`;
  });
  return [{ ...NO_TERMS, default: valueIn(all.filter(({ only }) => !only)), limits: partial }];
}

function termsOn(settings: Settings, reaches: readonly Reach[], object: Subject, annotation: string): Terms {
  if (isTurnedOff(settings, object, annotation)) return { use: "denied", limits: ["snippets are turned off."] };
  const all = reaches.filter(({ policy }) => coversKind(policy, object.kind));
  const parts = [
    ...defaultTerms(all, object.kind, annotation),
    ...all.flatMap((reach) => termsUnder(settings, reach, all, object, annotation)),
  ];
  return {
    use: USES.findLast((use) => parts.some((one) => one.use === use)) ?? "allowed",
    default: parts[0]?.default,
    limits: parts.flatMap(({ limits }) => limits),
  };
}

/** For an annotation that may stand on any of these objects. */
export function termsOf(
  settings: Settings,
  reaches: readonly Reach[],
  objects: readonly Subject[],
  annotation: string,
): Terms {
  const each = objects.map((object) => ({ kind: object.kind, terms: termsOn(settings, reaches, object, annotation) }));
  const { terms: first = NO_TERMS } = each[0] ?? {};
  if (each.every(({ terms }) => isDeepStrictEqual(terms, first))) return first;
  const limits = each.flatMap(({ kind, terms }) => {
    const given = terms.default === undefined ? [] : [`the default is ${JSON.stringify(terms.default)}.`];
    return [...terms.limits, ...given].map((text) => `on ${kind === "Ingress" ? "an" : "a"} ${kind}, ${text}`);
  });
  return { use: each.every(({ terms }) => terms.use === first.use) ? first.use : "limited", limits };
}
