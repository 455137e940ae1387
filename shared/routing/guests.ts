import type { Finding } from "../base/findings.ts";
import type { Ingress, NamespacedName, ObjectRef } from "../base/objects.ts";
import type { Profile } from "../settings/profiles.ts";
import type { Conditions, PathMatch, Rule } from "./model.ts";
import type { Policy } from "./policy.ts";
import type { TracedPolicy } from "./setters.ts";

/* How another source's objects share the main address with Ingresses, under the same rules of ownership. */

/** What an Ingress's annotations ask for, as far as the admin's policies allow. */
export interface IngressReading extends TracedPolicy {
  /** With the policies' defaults, and without what they deny. */
  ingress: Ingress;
  /** Those that it may have. */
  hosts: string[];
  findings: Finding[];
}

/** The rules for one match, which take its requests between them. */
export interface GuestPath extends PathMatch {
  conditions?: Conditions;
  field: NonNullable<Finding["field"]>;
  rules: Rule[];
}

export interface Guest {
  ref: ObjectRef;
  created: string;
  profile: Profile;
  reading: IngressReading;
  hosts: {
    /** A wildcard stands for any number of labels. */
    name: string;
    paths: GuestPath[];
    /** Left out where the guest asks for no TLS. */
    certificates?: NamespacedName[];
    /** For the requests that no path of the host takes. */
    otherwise?: Rule;
  }[];
}

export interface SharedHosts {
  /** Reads an Ingress that stands for a guest. */
  read(ingress: Ingress, profile: Profile): IngressReading;
  /** What a guest would run into on its hosts, in place of its stored version. */
  judge(guest: Guest): Finding[];
  /** For a host of the guest's own source: the paths with more guards that a pattern leaves alone, as it would here. */
  yields(paths: readonly (PathMatch & { ingress: { policy: Policy } })[]): Map<object, PathMatch[]>;
  /** What has come of a stored guest on one of its hosts. */
  outcomeOn(name: string, guest: ObjectRef): { isServed: boolean; findings: Finding[] };
}

/** Among rules for one path: a method first, then the most headers, then the most query arguments. */
export function byConditions(a: { conditions?: Conditions }, b: { conditions?: Conditions }): number {
  const [{ conditions: first = {} }, { conditions: second = {} }] = [a, b];
  const lead = (count: (conditions: Conditions) => number): number => count(second) - count(first);
  return (
    lead(({ method }) => (method ? 1 : 0)) ||
    lead(({ headers = [] }) => headers.length) ||
    lead(({ query = [] }) => query.length)
  );
}

/** For a gRPC method of any service, or a pattern of methods. Its host must try its rules in order. */
export function isCallPattern({ match, owner }: Rule): boolean {
  return match === "regex" && owner.kind === "GRPCRoute";
}

/** A gRPC method's pattern comes after a whole service, and before the rule for all. */
export function stageOf(rule: Rule, arePatternsFirst = true): number {
  if (isCallPattern(rule)) return 2;
  if (rule.match === "regex") return arePatternsFirst ? 0 : 1;
  return rule.path === "/" || rule.match === "unmatched" ? 3 : 1;
}
