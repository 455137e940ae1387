// What the move would do to each object that one release reads.
import { classNamedBy } from "../../shared/annotations/classes.ts";
import type { Cluster } from "../../shared/app/cluster.ts";
import type { Moved } from "../../shared/app/differences/difference.ts";
import { differencesOn, differencesOnKey } from "../../shared/app/differences/index.ts";
import { describeObject, type Finding, finding } from "../../shared/base/findings.ts";
import { type AnyObject, type ConfigMap, type Ingress, keyOf, refOf } from "../../shared/base/objects.ts";
import { impliedClass } from "../../shared/settings/profiles.ts";
import type { IngressView } from "../../shared/sources/ingress/view.ts";
import { baseSettings } from "../assemble.ts";
import { judgeOf } from "../verdicts.ts";
import type { Classes } from "./classes.ts";
import { continuityNotes } from "./continuity.ts";
import { assessAnnotations } from "./entries.ts";
import { grantFindings } from "./grants.ts";
import type { Handover } from "./handover/handover.ts";
import type { Release } from "./releases.ts";
import type { Entry, Note, ObjectReport } from "./report.ts";
import type { Source } from "./source.ts";

export type Draft = Omit<ObjectReport, "verdict">;

export interface Migration {
  source: Source;
  classes: Classes;
  /** All of them, also those that are not reported on. */
  releases: readonly Release[];
  /** The objects to report on. */
  objects: readonly AnyObject[];
  /** What is wrong with the text of each, by its description. */
  faults: ReadonlyMap<string, Finding[]>;
}

function closureNotes({ policy }: IngressView, findings: readonly Finding[]): Note[] {
  if (!policy.closed && !policy.host?.closed) return [];
  const scope = policy.closed ? "its routes" : "all routes of its hosts";
  const cause = findings.some(({ annotation }) => annotation) ? "A guard is broken" : "It is refused";
  return [{ verdict: "blocking", code: "RoutesClosed", message: `${cause}, so ${scope} would answer 503.` }];
}

function classOf(ingress: Ingress, { cluster }: Release, classes: Classes): string {
  return classNamedBy(ingress) ?? classes.defaultClass ?? cluster.configuration.get().settings.defaultClass ?? "";
}

function movedIn(release: Release, classes: Classes): Moved[] {
  const { cluster } = release;
  const implied = impliedClass(cluster.configuration.get().settings.classes);
  const areFlagsKnown = release.installation?.controller !== undefined;
  return cluster.objects.Ingress.entries().flatMap(([key, ingress]) => {
    const [view, plan] = [cluster.ingresses.views.get(key), release.classes.get(classOf(ingress, release, classes))];
    if (!view || !plan) return [];
    const isClassCertain = !!classNamedBy(ingress) || !!classes.defaultClass || areFlagsKnown || implied === plan.name;
    return { cluster, ingress, view, plan, isHawsers: classes.hawsers.has(plan.name), isClassCertain, areFlagsKnown };
  });
}

function keyFindings(own: ConfigMap): Finding[] {
  const { data = {} } = own;
  return Object.keys(data).flatMap((key) =>
    differencesOnKey(key, data, true).map(({ code, message }) =>
      finding("info", code, refOf(own), { field: ["data", key], cause: message }),
    ),
  );
}

/** An annotation that the installation has turned off does nothing, before the move as after it. */
function markDormant(entries: readonly Entry[], { ways, installation }: Handover, cluster: Cluster): void {
  for (const entry of entries) {
    const message = ways.dormancyOf(entry, installation, cluster.configuration.get().settings);
    if (message)
      Object.assign(entry, { verdict: "dropped", notes: [{ verdict: "dropped", code: "Dormant", message }] });
  }
}

export function assess(release: Release, { source, classes, releases, objects, faults }: Migration): Draft[] {
  const { cluster, handover } = release;
  const told = [grantFindings(release.needs, release.isAssumed), differencesOn(movedIn(release, classes))];
  const judge = judgeOf(cluster, objects, baseSettings(source.options));

  return objects.flatMap((object): Draft[] => {
    const head = { ...refOf(object), ...source.placeOf(object) };
    const view = object.kind === "Ingress" ? cluster.ingresses.views.get(keyOf(head)) : undefined;
    if (object.kind === "Ingress" && !view) return [];
    const findings = [...(faults.get(describeObject(head)) ?? []), ...judge(object)];
    if (object === release.own) findings.push(...keyFindings(object));
    if (view) findings.push(...told.flatMap((byIngress) => byIngress.get(view.key) ?? []));
    const assessed = assessAnnotations(cluster, object, findings);
    if (handover && (view || object.kind === "Service")) markDormant(assessed.annotations, handover, cluster);
    if (object.kind !== "Ingress" || !view)
      return findings.length > 0 || assessed.annotations.length > 0 ? [{ ...head, hosts: [], ...assessed }] : [];
    const notes = [
      ...assessed.notes,
      ...closureNotes(view, findings),
      ...continuityNotes(release, releases, object, classes.defaultClass),
    ];
    return [
      {
        ...head,
        class: classOf(object, release, classes),
        release: release.name,
        hosts: view.hosts,
        ...assessed,
        notes,
      },
    ];
  });
}
