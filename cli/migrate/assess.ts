import { classNamedBy } from "../../shared/annotations/classes.ts";
import type { Cluster } from "../../shared/app/cluster.ts";
import { byText } from "../../shared/base/digest.ts";
import { describeObject, type Finding, finding } from "../../shared/base/findings.ts";
import { type AnyObject, type ConfigMap, type Ingress, keyOf, refOf } from "../../shared/base/objects.ts";
import { impliedClass } from "../../shared/settings/profiles.ts";
import type { LocatedFinding } from "../inputs.ts";
import { judgeOf } from "../verdicts.ts";
import type { Classes } from "./classes.ts";
import { assessAnnotations, noteOf } from "./entries.ts";
import { neighbourNotes } from "./neighbours.ts";
import type { Conversion } from "./nginx-config-map.ts";
import { profileNotes } from "./profile-changes.ts";
import { gravest, type Note, type ObjectReport, type Report, tally, VERDICTS } from "./report.ts";
import { saferDefaultNotes, saferKeyMessage } from "./safer-defaults.ts";
import { sharedHostFindings } from "./shared-hosts.ts";

export interface Migration {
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

function ingressNotes({ cluster, classes }: Migration, ingress: Ingress, findings: readonly Finding[]): Note[] {
  const [view, plan] = [cluster.ingresses.get(keyOf(ingress.metadata)), classes.planOf(ingress)];
  if (!view || !plan) return [];
  const notes = profileNotes(cluster, ingress, view, plan);
  if (view.policy.closed || view.policy.host?.closed) {
    const scope = view.policy.closed ? "its routes" : "all routes of its hosts";
    const cause = findings.some(({ annotation }) => annotation) ? "A guard is broken" : "It is refused";
    notes.push({ verdict: "blocking", code: "RoutesClosed", message: `${cause}, so ${scope} would answer 503.` });
  }
  notes.push(...saferDefaultNotes({ cluster, ingress, view, plan, isHawsers: classes.hawsers.has(plan.name) }));
  if (!classNamedBy(ingress) && !classes.defaultClass && impliedClass(classes.setting) !== plan.name) {
    const message =
      "It names no class, so hawser serves it only while one of hawser's IngressClasses is the default, or defaultClass is set. Set spec.ingressClassName.";
    notes.push({ verdict: "differs", code: "NoClass", message });
  }
  return notes;
}

function saferKeyFindings(own: ConfigMap): Finding[] {
  const { data = {} } = own;
  return Object.keys(data).flatMap((key) => {
    const cause = saferKeyMessage(key, data, true);
    return cause ? [finding("info", "SaferDefault", refOf(own), { field: ["data", key], cause })] : [];
  });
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
  const fromNginx = cluster.objects.Ingress.entries()
    .filter(([, ingress]) => classes.planOf(ingress)?.from === "ingress-nginx")
    .flatMap(([key]) => cluster.ingresses.get(key) ?? []);
  const neighbours = neighbourNotes(cluster, fromNginx);
  const onSharedHosts = sharedHostFindings(cluster, fromNginx);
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
    if (object === migration.own) findings.push(...saferKeyFindings(object));
    if (object.kind === "Ingress")
      findings.push(...[migration.grants, onSharedHosts].flatMap((told) => told.get(keyOf(head)) ?? []));
    const assessed = assessAnnotations(cluster, object, findings);
    if (object.kind !== "Ingress") {
      if (findings.length > 0 || assessed.annotations.length > 0) drafts.push({ ...head, hosts: [], ...assessed });
      continue;
    }
    const [name, view] = [classes.nameOf(object), cluster.ingresses.get(keyOf(head))];
    if (view) {
      const notes = [
        ...assessed.notes,
        ...ingressNotes(migration, object, findings),
        ...(neighbours.get(view.key) ?? []),
      ];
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
  return { summary, classes: [...classes.plans.values()], remarks, objects, skipped };
}
