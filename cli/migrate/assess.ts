import { classNamedBy } from "../../shared/annotations/classes.ts";
import type { Cluster } from "../../shared/app/cluster.ts";
import type { Moved } from "../../shared/app/differences/difference.ts";
import { differencesOn, differencesOnKey } from "../../shared/app/differences/index.ts";
import { byText } from "../../shared/base/digest.ts";
import { describeObject, type Finding, finding } from "../../shared/base/findings.ts";
import { type AnyObject, type ConfigMap, keyOf, refOf } from "../../shared/base/objects.ts";
import { impliedClass } from "../../shared/settings/profiles.ts";
import type { IngressView } from "../../shared/sources/ingress/view.ts";
import type { LocatedFinding } from "../inputs.ts";
import { judgeOf } from "../verdicts.ts";
import type { Classes } from "./classes.ts";
import { assessAnnotations, noteOf } from "./entries.ts";
import type { Conversion } from "./nginx-config-map.ts";
import { gravest, type Note, type ObjectReport, type Report, tally, VERDICTS } from "./report.ts";
import type { Origin } from "./source.ts";

export interface Migration {
  origin: Origin;
  /** As it would be after the move. */
  cluster: Cluster;
  classes: Classes;
  /** The objects to report on. */
  objects: readonly AnyObject[];
  placeOf(object: AnyObject): Pick<ObjectReport, "file" | "line">;
  /** What could not be read as an object. */
  faults: readonly LocatedFinding[];
  conversion?: Conversion;
  /** hawser's controller ConfigMap, if it has one. */
  own?: ConfigMap;
  /** The grants that each Ingress needs, by its key. */
  grants: ReadonlyMap<string, Finding[]>;
  /** The settings below the controller ConfigMap. */
  base: string;
  remarks: string[];
}

type Draft = Omit<ObjectReport, "verdict">;

const EMPTY = { hosts: [], annotations: [], notes: [], otherAnnotations: [] };

function closureNotes({ policy }: IngressView, findings: readonly Finding[]): Note[] {
  if (!policy.closed && !policy.host?.closed) return [];
  const scope = policy.closed ? "its routes" : "all routes of its hosts";
  const cause = findings.some(({ annotation }) => annotation) ? "A guard is broken" : "It is refused";
  return [{ verdict: "blocking", code: "RoutesClosed", message: `${cause}, so ${scope} would answer 503.` }];
}

function movedIn({ cluster, classes }: Migration): Moved[] {
  return cluster.objects.Ingress.entries().flatMap(([key, ingress]) => {
    const [view, plan] = [cluster.ingresses.views.get(key), classes.planOf(ingress)];
    if (!view || !plan) return [];
    const isClassCertain =
      !!classNamedBy(ingress) || !!classes.defaultClass || impliedClass(classes.setting) === plan.name;
    return { cluster, ingress, view, plan, isHawsers: classes.hawsers.has(plan.name), isClassCertain };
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

function faultDrafts(faults: readonly LocatedFinding[]): Draft[] {
  const drafts = new Map<string, Draft>();
  for (const fault of faults) {
    const { file, line } = fault;
    const object = fault.object.kind ? fault.object : { kind: "File", namespace: "", name: file };
    const draft = drafts.get(describeObject(object)) ?? { ...object, file, line, ...EMPTY, notes: [] };
    draft.notes.push(noteOf({ ...fault, message: `line ${line}: ${fault.message}` }));
    drafts.set(describeObject(object), draft);
  }
  return [...drafts.values()];
}

function byGravity(a: ObjectReport, b: ObjectReport): number {
  return VERDICTS.indexOf(a.verdict) - VERDICTS.indexOf(b.verdict) || byText(describeObject(a), describeObject(b));
}

/** What the move would do to each object. */
export function assess(migration: Migration): Report {
  const { cluster, classes, conversion, placeOf, base, remarks } = migration;
  const differences = differencesOn(movedIn(migration));
  const faults = new Map(migration.objects.map((object): [string, Finding[]] => [describeObject(refOf(object)), []]));
  const drafts = faultDrafts(
    migration.faults.filter((fault) => !faults.get(describeObject(fault.object))?.push(fault)),
  );
  const judge = judgeOf(cluster, migration.objects, base);
  const skipped: Report["skipped"] = [];

  for (const object of migration.objects) {
    const head = { ...refOf(object), ...placeOf(object) };
    if (object === conversion?.source) {
      drafts.push({ ...head, ...EMPTY, annotations: conversion.entries });
      continue;
    }
    const findings = [...(faults.get(describeObject(head)) ?? []), ...judge(object)];
    if (object === migration.own) findings.push(...keyFindings(object));
    if (object.kind === "Ingress")
      findings.push(...[migration.grants, differences].flatMap((told) => told.get(keyOf(head)) ?? []));
    const assessed = assessAnnotations(cluster, object, findings);
    if (object.kind !== "Ingress") {
      if (findings.length > 0 || assessed.annotations.length > 0) drafts.push({ ...head, hosts: [], ...assessed });
      continue;
    }
    const [name, view] = [classes.nameOf(object), cluster.ingresses.views.get(keyOf(head))];
    if (view) {
      const notes = [...assessed.notes, ...closureNotes(view, findings)];
      drafts.push({ ...head, class: name, hosts: view.hosts, ...assessed, notes });
    } else {
      const reason = classes.plans.has(name)
        ? "its namespace is not watched"
        : `class ${name} is another controller's; --class ${name}=standard includes it`;
      skipped.push({ ...refOf(object), reason });
    }
  }

  const objects = drafts
    .map((draft) => ({ ...draft, verdict: gravest([...draft.annotations, ...draft.notes]) }))
    .sort(byGravity);
  const summary = { objects: tally(objects), annotations: tally(objects.flatMap(({ annotations }) => annotations)) };
  return { origin: migration.origin, summary, classes: [...classes.plans.values()], remarks, objects, skipped };
}
