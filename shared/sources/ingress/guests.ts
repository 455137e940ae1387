import { type Finding, isError } from "../../base/findings.ts";
import type { Ingress, ObjectRef } from "../../base/objects.ts";
import { enforce } from "../../governance/enforce.ts";
import type { GovernedCluster } from "../../governance/governed-cluster.ts";
import type { Guest, IngressReading, SharedHosts } from "../../routing/guests.ts";
import { ANY_HOST } from "../../routing/model.ts";
import type { Profile } from "../../settings/profiles.ts";
import { viewWithinPolicies } from "./admin-policies.ts";
import { hostFindings } from "./dry-run.ts";
import { exceptionsFor, yieldsAmong } from "./guarded-paths.ts";
import type { IngressSource } from "./source.ts";
import { withinReach } from "./targets.ts";
import { type IngressView, viewKeyOf } from "./view.ts";

/** The guest's own source judges its paths, hosts and backends. */
const OF_THE_SHAPE = ["InvalidHost", "InvalidPath", "UnsupportedBackend"];

/** The stand-in's fields are not the guest's. */
function withoutField({ field, ...rest }: Finding): Finding {
  return field ? { ...rest, message: rest.message.replace(`${field.join(".")}: `, "") } : rest;
}

function read(cluster: GovernedCluster, ingress: Ingress, profile: Profile): IngressReading {
  const view = withinReach(cluster, viewWithinPolicies(cluster, ingress, profile));
  const findings = view.findings.filter(({ code }) => !OF_THE_SHAPE.includes(code)).map(withoutField);
  const { policy, setBy, challenges = [], challengeDoubts: doubts } = view;
  const hosts = [...new Set([...view.hosts, ...challenges.map(({ host }) => host)])];
  const reading = { ingress: enforce(cluster, ingress).object, policy, setBy, hosts, findings };
  if (!doubts) return reading;
  // A solver is spared the policies, so it gets what an Ingress's gets: a challenge, and nothing else.
  const names = doubts.some(isError) ? [] : hosts;
  return {
    ...reading,
    policy: { answersChallenge: true },
    setBy: [],
    hosts: names,
    findings: [...findings, ...doubts],
  };
}

/** A guest among the Ingresses of its hosts. Its findings are told by its own source. */
export function viewOfGuest({ ref, created, profile, reading, hosts }: Guest): IngressView {
  const paths = hosts.flatMap(({ name: host, paths }) =>
    paths.map((guest) => {
      const { path, match, reading, field, rules } = guest;
      const type = match === "exact" ? ("exact" as const) : ("prefix" as const);
      return { host, path, type, reading, field, target: rules[0]?.backends[0]?.target, guest };
    }),
  );
  const isSolver = reading.policy.answersChallenge === true;
  return {
    key: viewKeyOf(ref),
    ref,
    created,
    annotations: reading.ingress.metadata.annotations ?? {},
    profile,
    policy: isSolver ? {} : reading.policy,
    setBy: reading.setBy,
    hosts: isSolver ? [] : hosts.map(({ name }) => name),
    paths: isSolver ? [] : paths,
    otherwise: new Map(hosts.map(({ name, otherwise }) => [name, otherwise])),
    ...(isSolver && { challenges: paths }),
    tls: hosts.flatMap(({ name, certificates }) => {
      const names = name === ANY_HOST ? [] : [name];
      if (!certificates || isSolver) return [];
      const entries = certificates.map((one) => ({
        hosts: names,
        secretName: one.name,
        secretNamespace: one.namespace,
      }));
      return entries.length > 0 ? entries : [{ hosts: names }];
    }),
    findings: [],
  };
}

/** The source is made after its guests' tables, which it reads, and so is given late. */
export function sharedHostsOf(cluster: GovernedCluster, source: () => IngressSource): SharedHosts {
  return {
    read: (ingress, profile) => read(cluster, ingress, profile),
    judge: (guest) => hostFindings(source(), viewOfGuest(guest)),
    yields: (paths) => new Map(yieldsAmong(paths, {}).map(([pattern, spared]) => [pattern, exceptionsFor(spared)])),
    outcomeOn(name, guest: ObjectRef) {
      const { owners = [], closedFor = [], challenges = [], findings = [] } = source().hosts.get(name) ?? {};
      const key = viewKeyOf(guest);
      const serving = [...owners, ...challenges.map(({ ingress }) => ingress)];
      return {
        isServed: serving.some((one) => one.key === key) && !closedFor.includes(key),
        findings: findings.filter(({ object }) => viewKeyOf(object) === key),
      };
    },
  };
}
