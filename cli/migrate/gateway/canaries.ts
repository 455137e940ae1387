// A canary as weights and matches in the rules of its main Ingress.
import { isDeepStrictEqual } from "node:util";
import type { BackendRef, NamedMatch, RouteRule } from "../../../shared/base/gateway-objects.ts";
import { escapeRegex } from "../../../shared/base/paths.ts";
import { type FieldName, valueAt } from "../../../shared/routing/fields.ts";
import { describeGuards } from "../../../shared/routing/guards.ts";
import type { Canary } from "../../../shared/routing/policy.ts";
import { ANY_TEXT } from "../../../shared/sources/gateway/ingress-paths.ts";
import type { Route } from "../../../shared/sources/ingress/routes.ts";
import { nameOf } from "../../../shared/sources/ingress/view.ts";
import { blocking, differs, type Remark } from "./subject.ts";

const LARGEST_WEIGHT = 1_000_000;

type Choice = [match: Omit<NamedMatch, "name">, isForCanary: boolean];

const exactly = (value: string): Choice[0] => ({ type: "Exact", value });
const matching = (value: string): Choice[0] => ({ type: "RegularExpression", value });

function headerChoices({ value, pattern, anyValue, picksMain }: NonNullable<Canary["header"]>): Choice[] {
  if (picksMain) return [[matching(".*"), false]];
  if (value) return [[exactly(value), true]];
  if (pattern) return [[matching(`${ANY_TEXT}(?:${pattern})${ANY_TEXT}`), true]];
  return [
    [exactly("never"), false],
    [anyValue ? matching(".*") : exactly("always"), true],
  ];
}

/** In the order in which they decide, which rules with as many headers keep. */
function choicesOf({ header, cookie }: Canary): [NamedMatch, isForCanary: boolean][] {
  const named = (name: string, choices: Choice[]) =>
    choices.map(([match, isForCanary]): [NamedMatch, boolean] => [{ name, ...match }, isForCanary]);
  const withCookie = (value: string) => matching(`(?:.*[;,] *)?(?i:${escapeRegex(cookie ?? "")})=${value}(?:;.*)?`);
  const byCookie: Choice[] = [
    [withCookie("always"), true],
    [withCookie("never"), false],
  ];
  const spellings = header ? [...new Set([header.name, header.name.replaceAll("_", "-")])] : [];
  return [
    ...spellings.flatMap((name) => named(name, header ? headerChoices(header) : [])),
    ...named("cookie", cookie ? byCookie : []),
  ];
}

export function withCanary(rule: RouteRule, split: Canary, main: BackendRef, canary: BackendRef): RouteRule[] {
  const total = Math.min(split.weightTotal, LARGEST_WEIGHT);
  const weight = Math.round((split.weight * total) / split.weightTotal);
  const chosen = choicesOf(split).map(([header, isForCanary]) => ({
    ...rule,
    matches: rule.matches?.map((match) => ({ ...match, headers: [header] })),
    backendRefs: [isForCanary ? canary : main],
  }));
  const backendRefs = [
    { ...main, weight: total - weight },
    { ...canary, weight },
  ];
  return [...chosen, { ...rule, backendRefs }];
}

export function canaryRemarks({ canary, ingress: main }: Route): Remark[] {
  const split = canary?.ingress.policy.canary;
  if (!canary || !split) return [];
  const [name, { policy }] = [nameOf(canary.ingress), canary.ingress];
  const own = (split.own as FieldName[]).filter(
    (field) => !isDeepStrictEqual(valueAt(policy, field), valueAt(main.policy, field)),
  );
  const alike = "Give both the same annotations, or finish the rollout first.";
  if (canary.guards?.length)
    return [blocking("CanaryGuard", `its canary ${name} alone has ${describeGuards(canary.guards)}`, alike)];
  if (own.includes("backendTls") || own.includes("protocol"))
    return [blocking("CanaryGuard", `its canary ${name} speaks to its pods in a way of its own`, alike)];
  const cause = `the share of its canary ${name} gets 503 while that has no ready pod, and no longer goes to the other`;
  const sticky = "a session no longer outranks the canary's header or cookie";
  return [
    differs("CanaryFallback", cause, "Set the weight to 0 and remove the matches before scaling it down."),
    ...(own.length > 0 ? [differs("CanarySettings", `its canary ${name} loses its own ${own.join(", ")}`, alike)] : []),
    ...(main.policy.affinity && (split.header || split.cookie || !split.isSticky)
      ? [differs("CanarySessions", `sessions stay on the canary, but ${sticky}`, "Finish the rollout first.")]
      : []),
  ];
}
