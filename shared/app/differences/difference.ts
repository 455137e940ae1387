import type { FindingCode } from "../../base/finding-codes.ts";
import type { FindingDetails, Severity } from "../../base/findings.ts";
import type { Ingress } from "../../base/objects.ts";
import type { ProfileName } from "../../settings/profiles.ts";
import type { Host } from "../../sources/ingress/hosts.ts";
import type { IngressView } from "../../sources/ingress/view.ts";
import type { Cluster } from "../cluster.ts";

export interface ClassPlan {
  name: string;
  /** The profile that mirrors the controller that has the class now, if that is known. */
  from?: ProfileName;
  profile: ProfileName;
}

/** An Ingress on its way to hawser. */
export interface Moved {
  /** As it would be after the move. */
  cluster: Cluster;
  ingress: Ingress;
  view: IngressView;
  plan: ClassPlan;
  /** An earlier release of hawser may serve it today. */
  isHawsers: boolean;
  /** Whether it would be served without naming a class, whatever IngressClass is the default. */
  isClassCertain: boolean;
  /** Whether the original's command line was read. */
  areFlagsKnown: boolean;
}

/** What an affected Ingress is told. An error blocks the move. With `isKept` nothing changes, but it easily could. */
export type Affected = FindingDetails & { view: IngressView; severity?: Severity; isKept?: true };

/** One way in which hawser does not do what the original controller did. */
export type Difference = {
  code: FindingCode;
  /** What it is about, and what hawser does, as the manual says it. */
  topic: string;
  summary: string;
  /** Left out, it is a difference from every controller. */
  original?: string;
} & (
  | { affects(moved: readonly Moved[]): Affected[] }
  | { affectsKey(name: string, configMap: Readonly<Record<string, string>>, isHawsers: boolean): string | undefined }
  /** The test stands beside the declaration, and is a part of every verdict. */
  | { isInVerdict: true }
  /** Every route has it, and no manifest shows it. */
  | { affectsAll: true }
);

/** A test that looks at each Ingress alone, and gives what it is told. */
export function each(test: (one: Moved) => string | readonly string[] | undefined) {
  return (moved: readonly Moved[]): Affected[] =>
    moved.flatMap((one) => [test(one) ?? []].flat().map((cause) => ({ view: one.view, cause })));
}

export function fromNginx(moved: readonly Moved[]): IngressView[] {
  return moved.flatMap(({ plan, view }) => (plan.from === "ingress-nginx" ? view : []));
}

/** The hosts of the Ingresses that come from ingress-nginx, each once. */
export function nginxHostsOf(moved: readonly Moved[]): Host[] {
  const names = new Set(fromNginx(moved).flatMap(({ hosts }) => hosts));
  return [...names].flatMap((name) => moved[0]?.cluster.ingresses.hosts.get(name) ?? []);
}

/** Equal for two policies that ask for the same. */
export function fingerprint(policy: unknown): string {
  return JSON.stringify(policy, (_, value) => {
    if (value instanceof Map || value instanceof Set) return [...value];
    return typeof value === "bigint" ? String(value) : value;
  });
}
