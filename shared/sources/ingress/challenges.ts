import { type Finding, isError } from "../../base/findings.ts";
import type { Settings } from "../../settings/schema.ts";
import { type Host, hostConflict } from "./hosts.ts";
import type { Route } from "./routes.ts";
import { inSameNamespace, isInvited, mayJoin } from "./sharing.ts";
import type { IngressView } from "./view.ts";

/** Whoever answers a challenge gets a certificate for the name, so it takes what a rule for that name would. */
function refusalsOf(name: string, solver: IngressView, holder: Host | undefined, settings: Settings): Finding[] {
  const [oldest] = holder?.owners ?? [];
  if (holder?.owners.some((owner) => inSameNamespace(owner, solver) && !owner.policy.closed)) return [];
  const mayAdd = (owner: IngressView): boolean =>
    holder?.name === name
      ? mayJoin(settings, name, owner, solver)
      : inSameNamespace(owner, solver) || isInvited(settings, name, solver) || !settings.security.exclusiveWildcards;
  return oldest && !mayAdd(oldest) ? [hostConflict(name, solver, oldest)] : (solver.challengeDoubts ?? []);
}

/** `solvers` are oldest first, and `holder` is the host or the wildcard that serves the name. */
export function resolveChallenges(
  name: string,
  solvers: readonly IngressView[],
  holder: Host | undefined,
  settings: Settings,
): { challenges: Route[]; findings: Finding[] } {
  const [routes, findings] = [new Map<string, Route>(), [] as Finding[]];
  for (const solver of solvers) {
    const refusals = refusalsOf(name, solver, holder, settings);
    findings.push(...refusals);
    if (refusals.some(isError)) continue;
    const policy = { answersChallenge: true, viaClusterIp: solver.policy.viaClusterIp };
    const ingress = { ...solver, annotations: {}, policy, setBy: [] };
    for (const { host, path, target } of solver.challenges ?? []) {
      if (host === name && !routes.has(path)) routes.set(path, { ingress, path, match: "exact", target });
    }
  }
  return { challenges: [...routes.values()], findings };
}
