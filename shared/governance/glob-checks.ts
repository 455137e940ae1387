import { quote } from "../base/findings.ts";
import { fromAll, isExclusion, matchesGlob } from "../base/globs.ts";
import type { SettingsProblem } from "../settings/read.ts";
import type { Settings } from "../settings/schema.ts";

/* A policy whose glob can match nothing enforces nothing, and nobody would hear of it. */

interface Names {
  what: string;
  /** What a glob must look like, with `*` standing for a letter. */
  shape: RegExp;
}

const DNS_NAME = /^(?=.{1,253}$)[a-z0-9*]([a-z0-9*-]*[a-z0-9*])?(\.[a-z0-9*]([a-z0-9*-]*[a-z0-9*])?)*$/;

const NAMESPACES: Names = { what: "namespace", shape: /^[a-z0-9*]([a-z0-9*-]{0,62}[a-z0-9*])?$/ };
const OBJECTS: Names = { what: "object's name", shape: DNS_NAME };
const HOSTS: Names = { what: "host", shape: DNS_NAME };
const ANNOTATIONS: Names = {
  what: "annotation",
  shape: /^([a-z0-9*][a-z0-9*.-]*\/)?[A-Za-z0-9*]([\w*.-]*[A-Za-z0-9*])?$/,
};

type List = [path: PropertyKey[], globs: readonly string[] | undefined, Names];

function listsOf({ policies, security, loadBalancers }: Settings): List[] {
  return [
    ...policies.flatMap((policy, at): List[] => [
      [["policies", at, "namespaces"], fromAll(policy.namespaces), NAMESPACES],
      [["policies", at, "names"], fromAll(policy.names), OBJECTS],
      [["policies", at, "hosts"], fromAll(policy.hosts), HOSTS],
      [["policies", at, "denyAnnotations"], policy.denyAnnotations, ANNOTATIONS],
      [["policies", at, "allowAnnotations"], policy.allowAnnotations, ANNOTATIONS],
    ]),
    ...security.referenceGrants.flatMap((grant, at): List[] => [
      [["security", "referenceGrants", at, "from"], grant.from, NAMESPACES],
      [["security", "referenceGrants", at, "to"], grant.to, NAMESPACES],
      [["security", "referenceGrants", at, "names"], grant.names, OBJECTS],
      [["security", "referenceGrants", at, "annotations"], grant.annotations, ANNOTATIONS],
    ]),
    ...security.sharedHosts.flatMap((shared, at): List[] => [
      [["security", "sharedHosts", at, "hosts"], shared.hosts, HOSTS],
      [["security", "sharedHosts", at, "namespaces"], shared.namespaces, NAMESPACES],
    ]),
    ...loadBalancers.grants.map(
      ({ namespaces }, at): List => [["loadBalancers", "grants", at, "namespaces"], namespaces, NAMESPACES],
    ),
    ...Object.entries(loadBalancers.certificates).map(
      ([arn, { namespaces }]): List => [["loadBalancers", "certificates", arn, "namespaces"], namespaces, NAMESPACES],
    ),
  ];
}

function problemsOf([path, globs = [], { what, shape }]: List): SettingsProblem[] {
  const malformed = globs.filter((glob) => !shape.test(glob.replace(/^!/, "")));
  if (malformed.length > 0) {
    const remedy = "Only * and a leading ! have a meaning. Give each name an entry of its own.";
    return malformed.map((glob) => ({ path, cause: `no ${what} can match ${quote(glob)}`, remedy }));
  }
  const exclusions = globs.filter(isExclusion).map((glob) => glob.slice(1));
  const isLeft = (glob: string): boolean => !isExclusion(glob) && !exclusions.some((other) => matchesGlob(other, glob));
  if (exclusions.length === 0 || globs.some(isLeft)) return [];
  const remedy = 'Add what they are exclusions from, such as "*".';
  return [{ path, cause: `its exclusions leave no ${what}`, remedy }];
}

export function checkGlobs(settings: Settings): SettingsProblem[] {
  return listsOf(settings).flatMap(problemsOf);
}
