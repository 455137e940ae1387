import { DECLARATIONS, DIALECTS, isReadOn } from "../../shared/annotations/catalog.ts";
import { parseKey } from "../../shared/annotations/custom/scope.ts";
import { snippets } from "../../shared/annotations/nginx/snippets/feature.ts";
import { translate } from "../../shared/annotations/translate.ts";
import type { Cluster } from "../../shared/app/cluster.ts";
import { fingerprint } from "../../shared/app/differences/difference.ts";
import { isSnippetKey, NOT_SHOWN, withoutUrlCredentials } from "../../shared/base/confidential.ts";
import { type Finding, oneLine, quote } from "../../shared/base/findings.ts";
import type { AnyObject, Service } from "../../shared/base/objects.ts";
import { canRefuse } from "../../shared/routing/program.ts";
import type { Settings } from "../../shared/settings/schema.ts";
import { type Entry, gravest, type Note, type Verdict } from "./report.ts";

const WITHOUT_EFFECT = /^(NoEffect|UnknownAnnotation|AnnotationOutOfScope|CanaryAnnotationIgnored|HostSettingIgnored)$/;

/** Probably a mistake, but one with the same outcome under the original controller. */
const ADVICE =
  /^(AliasIgnored|AmbiguousClass|CanaryWithoutMain|ConstantHashKey|DefaultApplies|DuplicatePath|LiteralPath|MissingCapture|Deprecated.*)$/;

function verdictOf({ severity, code, isKept }: Finding & { isKept?: true }): Verdict {
  if (isKept) return "unchanged";
  if (severity === "error") return "blocking";
  if (code === "NotServed") return severity === "info" ? "unchanged" : "blocking";
  if (WITHOUT_EFFECT.test(code)) return "dropped";
  return ADVICE.test(code) ? "unchanged" : "differs";
}

export function noteOf(finding: Finding): Note {
  return { verdict: verdictOf(finding), code: finding.code, message: finding.message };
}

/** The entry shows the key and the value, so its notes need not repeat them. */
export function entryOf(key: string, value: string, notes: readonly Note[], subject = key): Entry {
  const prefixes = [`${subject} = ${quote(value)}:`, `${subject}:`].map(oneLine);
  const shortened = notes.map((note) => {
    const prefix = prefixes.find((candidate) => note.message.startsWith(candidate)) ?? "";
    return { ...note, message: note.message.slice(prefix.length).trimStart() };
  });
  const shown = isSnippetKey(key) ? NOT_SHOWN : withoutUrlCredentials(value);
  return { key, value: shown, verdict: gravest(notes), notes: shortened };
}

function policyOf(cluster: Cluster, object: AnyObject): unknown {
  if (object.kind === "Ingress") return cluster.ingresses.view(object)?.policy;
  return object.kind === "Service" ? translate(object, cluster.configuration.get()).policy : undefined;
}

/** An empty list or group asks for nothing. */
function withoutBlanks(value: unknown): unknown {
  if (typeof value !== "object" || value === null || value instanceof Map || value instanceof Set) return value;
  const fields = Object.entries(value).map(([name, inner]) => [name, withoutBlanks(inner)]);
  const kept = fields.filter(([, inner]) => inner !== undefined);
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}

/** A finding may be about one line or one list entry, while the rest of the value works. */
function takesEffect(cluster: Cluster, object: AnyObject, annotation: string): boolean {
  const { [annotation]: _value, ...annotations } = object.metadata.annotations ?? {};
  const without = { ...object, metadata: { ...object.metadata, annotations } };
  const [before, after] = [object, without].map((one) => fingerprint(withoutBlanks(policyOf(cluster, one))));
  return before !== after;
}

function notesOn(cluster: Cluster, object: AnyObject, annotation: string, findings: readonly Finding[]): Note[] {
  const notes = findings.map(noteOf);
  const { key, feature } = DECLARATIONS.get(annotation) ?? {};
  if (!key || key.noEffect) return notes;
  const idle = notes.filter(({ code }) => code === "NoEffect");
  if (idle.length > 0 && takesEffect(cluster, object, annotation)) for (const note of idle) note.verdict = "differs";
  const program =
    key === snippets.keys.server && object.kind === "Ingress" && cluster.ingresses.view(object)?.policy.host?.program;
  // An outranked server-snippet keeps its refusals.
  if (program && canRefuse(program)) for (const note of notes) if (note.verdict === "dropped") note.verdict = "differs";
  if (key.extension && gravest(notes) === "unchanged" && takesEffect(cluster, object, annotation)) {
    const message = `takes effect here, though ${feature?.dialect.original} ignores this annotation. Remove it to keep today's behaviour.`;
    notes.push({ verdict: "differs", code: "NewlyInEffect", message });
  }
  return notes;
}

function isRead(cluster: Cluster, object: AnyObject, annotation: string): boolean {
  if (!DECLARATIONS.has(annotation)) return parseKey(annotation) !== undefined;
  return isReadOn(object, annotation, cluster.configuration.get().settings);
}

/** The controller that goes on serving a Service whose annotations hawser only checks. */
export function keeperOf(service: Service, settings: Settings): string | undefined {
  return DIALECTS.find((one) => one.readsService?.(service, settings) && one.leavesToOriginal?.(service, settings))
    ?.original;
}

/** The verdict on each annotation, from its declaration and the findings on its real value. */
export function assessAnnotations(
  cluster: Cluster,
  object: AnyObject,
  findings: readonly Finding[],
): { annotations: Entry[]; notes: Note[]; otherAnnotations: string[] } {
  const written = object.metadata.annotations ?? {};
  const [annotations, otherAnnotations]: [Entry[], string[]] = [[], []];
  for (const [annotation, value] of Object.entries(written)) {
    const own = findings.filter((finding) => finding.annotation === annotation);
    if (own.length > 0 || isRead(cluster, object, annotation)) {
      annotations.push(entryOf(annotation, value, notesOn(cluster, object, annotation, own)));
    } else if (!/^(kubectl\.kubernetes\.io\/|kubernetes\.io\/ingress\.class$)/.test(annotation)) {
      otherAnnotations.push(annotation);
    }
  }
  const notes = findings.filter(({ annotation = "" }) => !Object.hasOwn(written, annotation)).map(noteOf);
  const keeper = object.kind === "Service" && keeperOf(object, cluster.configuration.get().settings);
  if (keeper) {
    const message = `It stays with ${keeper}, and hawser only checks it. --load-balancers shows what moving it would change.`;
    notes.push({ verdict: "unchanged", code: "NotMoved", message });
  }
  return { annotations, notes, otherAnnotations };
}
