// Whether the same Ingresses are served, at the same entrances, before and after the move.
import { classNamedBy } from "../../shared/annotations/classes.ts";
import { describeObject } from "../../shared/base/findings.ts";
import { CLASS_ANNOTATION, type Ingress, keyOf } from "../../shared/base/objects.ts";
import { cannotMove, differs } from "./handover/handover.ts";
import { isRunning, watches } from "./installations/installation.ts";
import type { Release } from "./releases.ts";
import type { Note } from "./report.ts";

/** Undefined where the flags were not seen. Otherwise `why` says what keeps the installation from taking it. */
function today(release: Release, ingress: Ingress, defaultClass?: string): { why?: string } | undefined {
  const { installation, cluster } = release;
  const { namespace = "" } = ingress.metadata;
  if (!isRunning(installation)) return undefined;
  if (!watches(installation, namespace, cluster.objects.Namespace.get(namespace)))
    return { why: "it does not watch this namespace" };
  return { why: installation.original.classMismatch(installation, ingress, defaultClass) };
}

export function serves({ cluster }: Release, { metadata }: Ingress): boolean {
  return cluster.ingresses.views.get(keyOf(metadata)) !== undefined;
}

export function takesToday(release: Release, ingress: Ingress, defaultClass?: string): boolean {
  const before = today(release, ingress, defaultClass);
  return before !== undefined && !before.why;
}

/** The releases whose installations take the Ingress today, and that would not. */
export function leaversOf(releases: readonly Release[], ingress: Ingress, defaultClass?: string): Release[] {
  return releases.filter((one) => takesToday(one, ingress, defaultClass) && !serves(one, ingress));
}

function nameOf({ installation }: Release): string {
  return installation ? describeObject(installation.ref) : "";
}

/** `isKept` says that another installation serves it today, whose release goes on with that. */
export function leavingNote(leaver: Release, ingress: Ingress, isKept: boolean): Note {
  const [first] = leaver.classes.keys();
  const mend = leaver.cluster.covers(ingress.metadata.namespace ?? "")
    ? `Set spec.ingressClassName to ${first ?? "one of its classes"}, and remove ${CLASS_ANNOTATION}.`
    : "Let that release watch this namespace.";
  const remedy = isKept ? "Check that its DNS records point to the other." : mend;
  const message = `${nameOf(leaver)} serves it today${isKept ? " too" : ""}, and the release ${leaver.name} would not. ${remedy}`;
  return { verdict: isKept ? "differs" : "blocking", code: "NoLongerServed", message };
}

/** For an Ingress that the release would serve. */
export function continuityNotes(
  release: Release,
  all: readonly Release[],
  ingress: Ingress,
  defaultClass?: string,
): Note[] {
  const { installation } = release;
  const isKept = takesToday(release, ingress, defaultClass);
  const notes = leaversOf(all, ingress, defaultClass).map((one) => leavingNote(one, ingress, isKept));
  if (!isRunning(installation)) return notes;
  const { original } = installation;
  const isOfItsClasses = installation.classes.includes(
    classNamedBy(ingress) ?? defaultClass ?? installation.classes[0] ?? "",
  );
  if (!isOfItsClasses) return notes;
  const why = today(release, ingress, defaultClass)?.why ?? original.refusalOf?.(installation, ingress);
  const { policy } = release.cluster.ingresses.views.get(keyOf(ingress.metadata)) ?? {};
  if (why && !policy?.closed) {
    const message = `${nameOf(release)} does not serve it today, since ${why}. The release ${release.name} would. Mend or delete it first.`;
    notes.push({ verdict: "blocking", code: "NewlyServed", message });
  }
  const misreadings = original.misreadingsOf(installation, ingress);
  return [...notes, ...misreadings.map(({ message, mayGuard }) => (mayGuard ? cannotMove : differs)(message))];
}
