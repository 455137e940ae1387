// The report on a whole move: each release's objects, the installations themselves, and what no release would serve.
import { DIFFERENCES } from "../../shared/app/differences/index.ts";
import { byText } from "../../shared/base/digest.ts";
import { describeObject, type Finding } from "../../shared/base/findings.ts";
import { matchesAny } from "../../shared/base/globs.ts";
import { type AnyObject, type Ingress, keyOf, refOf } from "../../shared/base/objects.ts";
import type { LocatedFinding } from "../inputs.ts";
import { assess, type Draft, type Migration } from "./assess.ts";
import { leaversOf, leavingNote, serves, takesToday } from "./continuity.ts";
import { resourcesLeftOver } from "./custom-resources/uses.ts";
import { noteOf } from "./entries.ts";
import { isHaproxytech } from "./installations/haproxytech.ts";
import type { Original } from "./installations/original.ts";
import { ORIGINALS, originalFor } from "./installations/originals.ts";
import { checkInstalled } from "./installed/check.ts";
import { planMove } from "./plan.ts";
import { buildRelease, type Release } from "./releases.ts";
import { gravest, type ObjectReport, type Report, tally, VERDICTS } from "./report.ts";
import type { Source } from "./source.ts";

const EMPTY = { hosts: [], annotations: [], notes: [], otherAnnotations: [] };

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

/** The installation's workload, ConfigMaps, Services and custom resources. */
function partDrafts({ handover, unserved, name }: Release, { objects, placeOf }: Source): Draft[] {
  return [...(handover?.parts ?? []), ...unserved].map((part) => {
    const object = objects.find(({ kind, metadata }) => kind === part.kind && keyOf(metadata) === keyOf(part));
    return { ...EMPTY, ...part, ...(object && placeOf(object)), release: name };
  });
}

/** Every release reads the same Services, so each stands once, with its gravest outcome. An Ingress stands for each. */
function eachOnce(drafts: readonly Draft[]): ObjectReport[] {
  const reports = new Map<string, ObjectReport>();
  for (const draft of drafts) {
    const report = { ...draft, verdict: gravest([...draft.annotations, ...draft.notes]) };
    const id = `${draft.release} ${describeObject(draft)}`;
    const known = reports.get(id);
    if (!known || byGravity(report, known) < 0) reports.set(id, report);
  }
  return [...reports.values()].sort(byGravity);
}

function whySkipped(ingress: Ingress, { classes, releases }: Migration): string {
  const name = classes.nameOf(ingress);
  const holder = releases.find((one) => one.classes.has(name));
  if (holder?.cluster.covers(ingress.metadata.namespace ?? "") === false)
    return `class ${name} is not watched in its namespace`;
  if (holder)
    return `no controller takes an Ingress without a class; give it one, or exclude it with --exclude ${name}`;
  if (classes.hawsers.has(name))
    return `class ${name} is hawser's, but its release was not found; name its ConfigMap with --configmap`;
  const ways = `exclude it with --exclude ${name}, or include it with --class ${name}=`;
  const { profile } = ORIGINALS.find((one) => classes.of(one.profile).includes(name)) ?? {};
  if (profile)
    return `no ${profile} that was found has class ${name}; add its Deployment to the inputs, ${ways}${profile}`;
  // Two products have this class by default.
  if (name.includes("haproxy") && !classes.declared.has(name))
    return `nothing tells whose class ${name} is; add its controller to the inputs, ${ways}haproxytech`;
  return `class ${name} is another controller's; ${ways}standard`;
}

/** The Ingresses that none of the selected releases would serve. */
function unserved(selected: readonly Release[], migration: Migration): Pick<Report, "skipped"> & { lost: Draft[] } {
  const { source, classes, releases, objects } = migration;
  const [skipped, lost]: [Report["skipped"], Draft[]] = [[], []];
  for (const ingress of objects.filter((one) => one.kind === "Ingress")) {
    if (selected.some((one) => serves(one, ingress))) continue;
    const [ref, name] = [refOf(ingress), classes.nameOf(ingress)];
    const other = releases.find((one) => serves(one, ingress));
    const leavers = leaversOf(selected, ingress, classes.defaultClass);
    // Another controller's class does not excuse an Ingress that the installation serves today.
    const isOfOwnClass = leavers.every(({ installation }) => installation?.classes.includes(name));
    const isExcluded = matchesAny(source.options.exclude ?? [], keyOf(ref), ...(isOfOwnClass ? [name] : []));
    const isKept = other !== undefined && takesToday(other, ingress, classes.defaultClass);
    if (isExcluded) skipped.push({ ...ref, reason: "excluded", isExcluded });
    else if (leavers.length > 0 && !isKept)
      lost.push({
        ...EMPTY,
        ...ref,
        ...source.placeOf(ingress),
        class: name,
        notes: leavers.map((one) => leavingNote(one, ingress, false)),
      });
    else if (other)
      skipped.push({ ...ref, reason: `class ${name} goes to the release ${other.name}`, isExcluded: true });
    else skipped.push({ ...ref, reason: whySkipped(ingress, migration), isExcluded });
  }
  return { skipped, lost };
}

function remarksOn(release: Release): string[] {
  const { name, installation, own, selector, classes } = release;
  const served = [...classes.keys()].join(", ");
  const settings = own
    ? `Its settings are those of ConfigMap ${keyOf(own.metadata)}.`
    : `Its settings are those that --print-values ${installation?.original.selectorFlag} ${selector} gives.`;
  if (!installation) return own ? [`The release ${name} is installed. ${settings}`] : [];
  const what = served ? `with the classes ${served}` : "whose classes are unknown; name them with --class";
  return [`The release ${name} replaces ${describeObject(installation.ref)}, ${what}. ${settings}`];
}

function remarksOnAll(selected: readonly Release[]): string[] {
  const plans = selected.flatMap(({ classes }) => [...classes.values()]);
  const isMovedFrom = (original?: string): boolean =>
    plans.some(({ from, profile }) => !original || (originalFor(original)?.profile ?? original) === (from ?? profile));
  const isUnseen = (original: Original): boolean =>
    selected.some(({ installation, classes }) =>
      installation
        ? installation.original === original && !installation.controller
        : [...classes.values()].some(({ from }) => from === original.profile),
    );
  return [
    ...selected.flatMap(remarksOn),
    ...ORIGINALS.filter(isUnseen).map(
      ({ title, unseenFlags }) =>
        `${title}'s Deployment or DaemonSet was not seen, so its flags are unknown: ${unseenFlags}`,
    ),
    ...DIFFERENCES.flatMap((one) => ("affectsAll" in one && isMovedFrom(one.original) ? one.summary : [])),
  ];
}

export function audit(source: Source): Report {
  const { options } = source;
  const plan = planMove(source);
  const releases = plan.releases.map((one) => buildRelease(source, plan, one));
  const selected = releases.filter((_, position) => plan.selected.some((one) => one === plan.releases[position]));
  for (const release of selected) checkInstalled(release, plan, source);

  const isWanted = ({ namespace }: { namespace?: string }): boolean =>
    !options.namespace || namespace === options.namespace;
  const parts = new Set(releases.flatMap(({ handover }) => handover?.parts.map(describeObject) ?? []));
  const isJudged = (object: AnyObject): boolean =>
    isWanted(object.metadata) && !parts.has(describeObject(refOf(object)));
  const objects = source.objects.filter(isJudged);
  const faults = new Map(objects.map((object): [string, Finding[]] => [describeObject(refOf(object)), []]));
  const unread = source.faults
    .filter(({ object }) => !object.kind || isWanted(object))
    .filter((fault) => !faults.get(describeObject(fault.object))?.push(fault));
  const migration = { source, classes: plan.classes, releases, objects, faults };
  const { skipped, lost } = unserved(selected, migration);
  // They are no concern of a report that leaves that controller out.
  const isLeftOut =
    plan.installations.some(isHaproxytech) && !selected.some(({ installation }) => isHaproxytech(installation));
  const leftOver = isLeftOut
    ? []
    : resourcesLeftOver(
        source,
        releases.flatMap((one) => one.unserved),
      );

  const reports = eachOnce([
    ...faultDrafts(unread),
    ...selected.flatMap((release) => [...partDrafts(release, source).filter(isWanted), ...assess(release, migration)]),
    ...lost,
    ...leftOver.filter(isWanted).map((part) => ({ ...EMPTY, ...part })),
  ]);
  return {
    origin: source.origin,
    summary: { objects: tally(reports), annotations: tally(reports.flatMap(({ annotations }) => annotations)) },
    classes: [...new Map(selected.flatMap(({ classes }) => [...classes])).values()],
    releases: selected.map(({ name, namespace, classes, installation, selector }) => ({
      name,
      namespace,
      classes: [...classes.keys()],
      replaces: installation?.ref,
      selector,
    })),
    remarks: [...source.remarks, ...remarksOnAll(selected)],
    objects: reports,
    skipped,
  };
}
