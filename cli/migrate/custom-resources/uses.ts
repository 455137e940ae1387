// Which custom resources are in effect today, and so keep a release from taking over.

import type { Cluster } from "../../../shared/app/cluster.ts";
import { carrierOf } from "../../../shared/app/custom-annotations/rules.ts";
import { describeObject } from "../../../shared/base/findings.ts";
import { type AnyObject, type ObjectRef, refOf } from "../../../shared/base/objects.ts";
import { someOf } from "../../report/sheet.ts";
import type { Handover, Part } from "../handover/handover.ts";
import { HAPROXYTECH, keyNameOf } from "../installations/haproxytech.ts";
import { isRunning, watches } from "../installations/installation.ts";
import type { ReleasePlan } from "../plan.ts";
import type { Note } from "../report.ts";
import type { Source } from "../source.ts";
import { alternativeTo } from "./alternatives.ts";
import type { CustomResource, UnservedKind } from "./resource.ts";

type Successor = ReleasePlan & { handover?: Handover };

const KINDS_BY_KEY: ReadonlyMap<string, UnservedKind> = new Map([
  ["cr-backend", "Backend"],
  ["cr-defaults", "Defaults"],
  ["cr-global", "Global"],
  ["cr-frontend-http", "Frontend"],
  ["cr-frontend-https", "Frontend"],
  ["cr-frontend-stats", "Frontend"],
]);

/** The Ingresses of a release that takes over from that controller, and the Services that it sends to. */
function routedBy(cluster: Cluster, { classes, handover }: Successor): AnyObject[] {
  if (![...classes.values()].some(({ from }) => from === HAPROXYTECH.profile)) return [];
  const ingresses = cluster.objects.Ingress.entries().flatMap(([key, one]) =>
    cluster.ingresses.views.get(key) ? one : [],
  );
  const keys = ingresses.flatMap((one) =>
    carrierOf(one)
      .services()
      .map((name) => `${one.metadata.namespace}/${name}`),
  );
  const relayed = Object.values(Object(handover?.values.tcpServices)).map((entry) => String(entry).replace(/:.*/, ""));
  keys.push(...relayed, cluster.configuration.get().settings.nginx.defaultBackendService ?? "");
  return [...ingresses, ...[...new Set(keys)].flatMap((key) => cluster.objects.Service.get(key) ?? [])];
}

/** What refers to each resource, by its description. */
function referrersIn(cluster: Cluster, plan: Successor): Map<string, { ref: ObjectRef; users: string[] }> {
  const referrers = new Map<string, { ref: ObjectRef; users: string[] }>();
  const add = (holder: AnyObject, key: string, kind: UnservedKind | undefined, value: string, home = ""): void => {
    const [name, namespace = home] = value.trim().split("/").reverse();
    if (!kind || !name) return;
    const ref = { kind, namespace, name };
    const known = referrers.get(describeObject(ref)) ?? { ref, users: [] };
    known.users.push(`${key} of ${describeObject(refOf(holder))}`);
    referrers.set(describeObject(ref), known);
  };
  const { configMap, ref, original } = plan.installation ?? {};
  if (configMap && original === HAPROXYTECH)
    for (const [key, value] of Object.entries(configMap.data ?? {}))
      add(configMap, key, KINDS_BY_KEY.get(key), value, ref?.namespace);
  for (const holder of routedBy(cluster, plan))
    for (const [key, value] of Object.entries(holder.metadata.annotations ?? {}))
      if (keyNameOf(key) === "cr-backend") add(holder, key, "Backend", value, holder.metadata.namespace);
  return referrers;
}

/** Nothing refers to a TCP. It goes by its class, which counted for nothing before v3.1. */
function isRelayedBy(
  { installation, classes }: Successor,
  { className, namespace }: CustomResource,
  { defaultClass, cluster }: { defaultClass?: string; cluster: Cluster },
): boolean {
  const name = className ?? defaultClass;
  if (!isRunning(installation))
    return [...classes.values()].some((one) => one.from === HAPROXYTECH.profile && one.name === (name ?? one.name));
  const { original, controller, accepted } = installation;
  if (original !== HAPROXYTECH || !watches(installation, namespace, cluster.objects.Namespace.get(namespace)))
    return false;
  if ((controller.version ?? 301) < 301 || (!className && original.takesClassless(controller))) return true;
  return name !== undefined && (accepted.includes(name) || name === controller.flags.get("ingress.class"));
}

function partOf(resource: CustomResource, verdict: Note["verdict"], use: string): Part {
  const { kind, namespace, name, group, file, line } = resource;
  const message = `hawser does not serve ${kind} of ${group}. ${use} ${alternativeTo(resource)}`;
  return { kind, namespace, name, file, line, annotations: [], notes: [{ verdict, code: "NotServed", message }] };
}

/** Those that the release would have to serve. Each may hold a guard, so each blocks. */
export function resourcesInUse({ unserved }: Source, plan: Successor, cluster: Cluster, defaultClass?: string): Part[] {
  const referrers = referrersIn(cluster, plan);
  const seen = unserved.flatMap((resource) => {
    const { users } = referrers.get(describeObject(resource)) ?? {};
    if (users) return partOf(resource, "blocking", `It is named by ${someOf(users)}.`);
    const isRelayed = resource.kind === "TCP" && isRelayedBy(plan, resource, { defaultClass, cluster });
    return isRelayed ? partOf(resource, "blocking", "Its ports would close.") : [];
  });
  for (const part of seen) referrers.delete(describeObject(part));
  const unseen = [...referrers.values()].map(({ ref, users }): Part => {
    const message = `hawser does not serve ${ref.kind}. It is named by ${someOf(users)}, and was not found. Add it to the inputs, or remove what names it.`;
    return { ...ref, annotations: [], notes: [{ verdict: "blocking", code: "NotSeen", message }] };
  });
  return [...seen, ...unseen];
}

export function resourcesLeftOver({ unserved }: Source, inUse: readonly Part[]): Part[] {
  const used = new Set(inUse.map(describeObject));
  return unserved
    .filter((resource) => !used.has(describeObject(resource)))
    .map((resource) => partOf(resource, "dropped", "Nothing that moves was seen to use it."));
}
