// What becomes of each Ingress of one release.
import { classNamedBy } from "../../../shared/annotations/classes.ts";
import type { Cluster } from "../../../shared/app/cluster.ts";
import { matchesAny } from "../../../shared/base/globs.ts";
import { type Ingress, keyOf, type NamespacedName } from "../../../shared/base/objects.ts";
import { isOwnGatewayClass, profileOfClass } from "../../../shared/sources/gateway/classes.ts";
import { type IngressView, nameOf } from "../../../shared/sources/ingress/view.ts";
import { differencesOf } from "./differences.ts";
import { type FilterUse, filtersFor } from "./filters.ts";
import { unseenCertificates } from "./listeners.ts";
import { type Manifest, manifestsOf, type Parent } from "./manifests.ts";
import { originOf, toolNotes } from "./metadata.ts";
import { errorsOf, obstaclesOf } from "./obstacles.ts";
import { partsOf } from "./parts.ts";
import { rulesOn } from "./rules.ts";
import { blocking, note, type Remark, type Subject, servedByIngress } from "./subject.ts";
import { verify } from "./verify.ts";

export interface Outcome {
  /** The Ingress's. */
  key: string;
  manifests: Manifest[];
  remarks: Remark[];
}

export interface Wishes {
  gateway?: NamespacedName;
  exact?: boolean;
  isLive: boolean;
  /** Whether an object has the name, or another Ingress has the first right to it. */
  isTaken(kind: Manifest["kind"], key: string, ingress: string): boolean;
}

export function isBlocked({ remarks }: Pick<Outcome, "remarks">): boolean {
  return remarks.some(({ verdict }) => verdict === "blocking");
}

function parentFor({ cluster, ingress, view }: Subject, existing?: NamespacedName): Parent {
  if (existing) return { existing };
  const { settings } = cluster.configuration.get();
  const names = [classNamedBy(ingress) ?? settings.defaultClass ?? "", ...Object.keys(settings.classes)].filter(
    (name) => Object.hasOwn(settings.classes, name) && profileOfClass(settings, name) === view.profile,
  );
  const usable = names.filter((name) => isOwnGatewayClass(cluster, name));
  const className = usable.find((name) => cluster.objects.GatewayClass.get(name)) ?? usable[0] ?? names[0] ?? "";
  const mayJoin = matchesAny(settings.gateways.joiningNamespaces, view.ref.namespace);
  return { className, namespace: mayJoin ? view.ref.namespace : cluster.ownNamespace };
}

function store(cluster: Cluster, objects: readonly Manifest[], isThere: boolean): void {
  for (const one of objects) cluster.set(one.kind, keyOf(one.metadata), isThere ? one : undefined);
  cluster.graph.settle();
}

function attempt(subject: Subject, use: FilterUse, wishes: Wishes): Omit<Outcome, "key"> {
  const { cluster, view, served } = subject;
  const [filters, parent] = [filtersFor(subject, use), parentFor(subject, wishes.gateway)];
  const parts = partsOf(new Map(served.map((one) => [one.host.name, rulesOn(subject, one, filters, use !== "none")])));
  const written = manifestsOf(subject, parts, {
    parent,
    replaced: filters.fields,
    isTaken: (kind, key) => wishes.isTaken(kind, key, view.key),
  });
  store(cluster, written.groundwork, true);
  const remarks = [
    ...verify(subject, written, filters.fields),
    ...filters.remarks,
    ...differencesOf(subject, parts, use !== "none"),
    ...parts.flatMap(({ hosts }) => unseenCertificates(subject, hosts)),
    ...toolNotes(subject, "namespace" in parent && parent.namespace === view.ref.namespace),
  ];
  store(cluster, written.groundwork, false);
  return { manifests: [...written.groundwork, ...written.routes.map(({ route }) => route)], remarks };
}

function canariesOf({ served }: Subject): IngressView[] {
  return [...new Set(served.flatMap(({ routes }) => routes.flatMap(({ canary }) => canary?.ingress ?? [])))];
}

function canaryErrors(subject: Subject): Remark[] {
  const { cluster } = subject;
  return canariesOf(subject).flatMap((canary) => {
    const ingress = cluster.ingresses.stored.get(canary.key);
    const isBroken = ingress && errorsOf({ cluster, ingress }).length > 0;
    return isBroken ? blocking("CanaryBroken", `its canary ${nameOf(canary)} has an error`, "Fix that first.") : [];
  });
}

function moveOne(subject: Subject, wishes: Wishes): Omit<Outcome, "key"> {
  const errors = errorsOf(subject);
  const obstacles = errors.length > 0 ? errors : [...obstaclesOf(subject), ...canaryErrors(subject)];
  if (isBlocked({ remarks: obstacles })) return { manifests: [], remarks: obstacles };
  // A policy may refuse a filter, or ask for the annotation that it replaces.
  const first = attempt(subject, wishes.exact ? "exact" : "close", wishes);
  const exact = isBlocked(first) && !wishes.exact ? attempt(subject, "exact", wishes) : first;
  const { manifests, remarks } = isBlocked(exact) ? attempt(subject, "none", wishes) : exact;
  return isBlocked({ remarks })
    ? { manifests: [], remarks: exact.remarks }
    : { manifests, remarks: [...obstacles, ...remarks] };
}

function canaryRemarks(mains: readonly Outcome[]): Remark[] {
  const stuck = mains.find(isBlocked);
  if (mains.length === 0)
    return [
      blocking(
        "CanaryWithoutMain",
        "it is the canary of no Ingress that moves",
        "Move it with its main, or remove it.",
      ),
    ];
  if (stuck) return [blocking("MainNotWritten", `its main Ingress ${stuck.key} is not written`, "See why there.")];
  const names = mains.map(({ key }) => key).join(", ");
  return [
    note("Canary", `it is part of the routes for ${names}`, "Delete it last, and let a rollout tool edit the route."),
  ];
}

/** What an earlier run wrote for these Ingresses would stand in the way of the same again. */
function forgetEarlierRuns(cluster: Cluster, keys: ReadonlySet<string>): void {
  const { Gateway, HTTPRoute, ReferenceGrant } = cluster.objects;
  const stored = [Gateway, HTTPRoute, ReferenceGrant].flatMap((table): [string, Manifest][] => table.entries());
  const earlier = stored.map(([, object]) => object).filter((object) => keys.has(originOf(object) ?? ""));
  store(cluster, earlier, false);
}

/** `ingresses` are of the cluster's classes. Each outcome is given out before the next is made. */
export function* moveAll(cluster: Cluster, ingresses: readonly Ingress[], wishes: Wishes): Generator<Outcome> {
  forgetEarlierRuns(cluster, new Set(ingresses.map(({ metadata }) => keyOf(metadata))));
  const served = servedByIngress(cluster);
  const subjects = ingresses.flatMap((ingress): Subject | [] => {
    const view = cluster.ingresses.views.get(keyOf(ingress.metadata));
    return view ? { cluster, ingress, view, served: served.get(view.key) ?? [], isLive: wishes.isLive } : [];
  });
  const mains: [Subject, Outcome][] = [];
  for (const subject of subjects.filter(({ view }) => !view.policy.canary)) {
    const { key, challenges, hosts } = subject.view;
    if (challenges && hosts.length === 0) {
      yield {
        key,
        manifests: [],
        remarks: [note("Solver", "it answers an ACME challenge", "Leave it to cert-manager.")],
      };
      continue;
    }
    const outcome = { key, ...moveOne(subject, wishes) };
    mains.push([subject, outcome]);
    yield outcome;
  }
  for (const { view } of subjects.filter(({ view }) => view.policy.canary)) {
    const own = mains.filter(([main]) => canariesOf(main).some(({ key }) => key === view.key));
    yield { key: view.key, manifests: [], remarks: canaryRemarks(own.map(([, outcome]) => outcome)) };
  }
}
