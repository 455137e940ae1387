import type { Finding } from "../base/findings.ts";
import { fromAll, isExclusion, matchesAny, matchesGlob } from "../base/globs.ts";
import type { ObjectRef } from "../base/objects.ts";
import { ANY_HOST } from "../routing/model.ts";
import type { AdminPolicy } from "../settings/policies.ts";
import { allowedHosts } from "./allowances.ts";
import { violation } from "./enforce.ts";

/** A pattern could match any host, whatever its text ends in, and a wildcard would serve an excluded name below it. */
export function allowsHost(policy: AdminPolicy, name: string): boolean {
  const [hosts, reach] = [fromAll(policy.hosts), name.startsWith("~") ? ANY_HOST : name];
  return matchesAny(hosts, reach) && !hosts.some((glob) => isExclusion(glob) && matchesGlob(reach, glob.slice(1)));
}

export function hostViolations(policy: AdminPolicy, object: ObjectRef, names: readonly string[]): Finding[] {
  const allowed = allowedHosts(policy);
  return names
    .filter((name) => !allowsHost(policy, name))
    .map((name) =>
      violation(policy, object, {
        cause: `policy ${policy.name} does not allow ${name === ANY_HOST ? "serving every host" : `the host ${name}`}`,
        remedy: allowed ? `Use a host that matches ${allowed}.` : "It allows no host, so ask the cluster's admin.",
      }),
    );
}
