import { looksSecret } from "../base/confidential.ts";
import type { FindingCode } from "../base/finding-codes.ts";
import { GATEWAY_GROUP } from "../base/gateway-objects.ts";
import { nearest } from "../base/nearest.ts";
import type { AnyObject, ObjectRef } from "../base/objects.ts";
import { documentsIn, type Place, type YamlDocument } from "../base/yaml/documents.ts";
import { offsetOf, type Path, placeAt, positionsIn, type Position as TextPosition } from "../base/yaml/places.ts";
import { findSlip, slipIn } from "../base/yaml/slips.ts";
import {
  API_RESOURCES,
  apiGroupOf,
  CLUSTER_SCOPED,
  GATEWAY_KINDS,
  isUnserved,
  KINDS,
  WORKLOAD_RESOURCES,
} from "./kinds.ts";
import { helmSource, kustomizeSource } from "./manifest-sources.ts";
import { missingSeparator, type Oddity, odditiesOf } from "./manifest-warnings.ts";
import { shapeFaults } from "./shapes.ts";

/** The line and the column are always those of the text that was read. */
export interface Position extends TextPosition {
  /** The file that Helm or Kustomize made this part from. */
  source?: string;
}

export interface Manifest {
  object: AnyObject;
  /** Where a field's key stands, or the nearest one above it. With `line`, that line of a block of text. */
  locate(path: Path, line?: number): Position;
}

interface ManifestFault extends Position {
  message: string;
  /** The object, if it could be named. Its last good version stays in force. */
  object?: ObjectRef;
  annotation?: string;
}

export interface Manifests {
  manifests: Manifest[];
  /** As they were written, and not checked. */
  workloads: object[];
  /** Likewise, each with the line of its name. */
  unserved: { record: object; line: number }[];
  faults: ManifestFault[];
  warnings: (ManifestFault & { code: FindingCode })[];
}

export interface ManifestOptions {
  /** An object that only lacks quotes around annotations is given too, so that all its faults can be told at once. */
  mendsQuotes?: boolean;
  /** Of the objects that name none. */
  namespace?: string;
}

type Fields = Record<string, unknown>;

/** The API server reads a null field as an absent one, and a null annotation as an empty one. */
export function withoutNulls(value: unknown, field?: string): unknown {
  if (Array.isArray(value)) return value.map((item) => withoutNulls(item));
  if (typeof value !== "object" || value === null) return value;
  const fields: [string, unknown][] = [];
  for (const [name, inner] of Object.entries(value)) {
    if (inner !== null) fields.push([name, withoutNulls(inner, name)]);
    else if (field === "annotations") fields.push([name, ""]);
  }
  return Object.fromEntries(fields);
}

function objectsIn(value: unknown, place: Place, inherited?: Fields): [Fields, Place][] {
  if (Array.isArray(value)) return value.flatMap((item, index) => objectsIn(item, placeAt(place, [index]), inherited));
  if (typeof value !== "object" || value === null) return [];
  const record: Fields = { ...inherited, ...value };
  const { apiVersion, kind, items } = record;
  if (typeof kind !== "string" || !kind.endsWith("List") || !Array.isArray(items)) return [[record, place]];
  // The API server's own lists name the kind once, for all their items.
  return objectsIn(
    items,
    placeAt(place, ["items"]),
    kind === "List" ? undefined : { apiVersion, kind: kind.slice(0, -4) },
  );
}

/** Other projects have kinds of the same names. An Ingress in no such project's group is Kubernetes' own, mistyped. */
function isWatched({ kind, apiVersion }: Fields): boolean {
  const known = KINDS.find((one) => one === kind);
  if (!known) return false;
  const group = apiGroupOf(String(apiVersion));
  if (kind === "Ingress" && /^[^.]*$|k8s\.io$/.test(group)) return true;
  return apiVersion === undefined || group === apiGroupOf(API_RESOURCES[known].apiVersion);
}

/** Passing over what was meant as an Ingress would report it as clean. */
function kindFault({ kind, apiVersion }: Fields): string | undefined {
  if (apiGroupOf(String(apiVersion)) === GATEWAY_GROUP) {
    const meant = GATEWAY_KINDS.find((one) => one.toLowerCase() === String(kind).toLowerCase());
    return kind === undefined ? "the object has no kind." : meant && `kind: no such kind. Did you mean ${meant}?`;
  }
  if (apiVersion !== "networking.k8s.io/v1") return undefined;
  if (kind === undefined) return "the object has no kind. Add kind: Ingress.";
  return nearest(String(kind).normalize("NFKC"), ["Ingress"]) && "kind: no such kind. Did you mean Ingress?";
}

class ManifestReader {
  readonly result: Manifests = { manifests: [], workloads: [], unserved: [], faults: [], warnings: [] };
  readonly #positionOf: (offset: number) => Position;
  /** Helm names a file of several documents only once. */
  #template: string | undefined;
  /** Of the object that is being read. */
  #origin: Pick<Position, "source"> = {};

  constructor(
    input: string,
    readonly options: ManifestOptions,
  ) {
    this.#positionOf = positionsIn(input);
  }

  read(document: YamlDocument): void {
    const { text } = document;
    this.#template = helmSource(text) ?? this.#template;
    this.#comesFrom(this.#template);
    if ("fault" in document) {
      this.#fault(document, document.fault);
      return;
    }
    const { value, place } = document;
    if (typeof value === "string") {
      const message =
        "this is plain text, where an object should stand. Begin a comment with #, or give kubectl -o yaml.";
      this.#fault(document, findSlip(text, place.start) ?? { at: place.start, message });
    }
    this.#warn(document, missingSeparator(place));
    for (const [record, own] of objectsIn(value, place)) {
      this.#comesFrom(kustomizeSource(record) ?? this.#template);
      const message = isWatched(record) ? undefined : kindFault(record);
      if (message) this.#fault(document, slipIn(text, own) ?? { at: placeAt(own, ["kind"]).keyStart, message });
      else if (isWatched(record)) this.#take(document, withoutNulls(record) as Fields, own);
      else if (Object.hasOwn(WORKLOAD_RESOURCES, String(record.kind))) this.result.workloads.push(record);
      else if (isUnserved(record)) {
        const { line } = this.#positionOf(document.offset + placeAt(own, ["metadata", "name"]).keyStart);
        this.result.unserved.push({ record, line });
      }
    }
  }

  #take(document: YamlDocument, record: Fields, place: Place): void {
    const { offset, text } = document;
    const metadata: Fields = Object(record.metadata);
    if (CLUSTER_SCOPED.some((kind) => kind === record.kind)) delete metadata.namespace;
    else metadata.namespace ||= this.options.namespace ?? "default";
    if (typeof metadata.generateName === "string")
      metadata.name ??= `${metadata.generateName}${this.result.manifests.length}`;
    const textOf = (field: unknown): string => (typeof field === "object" ? "" : String(field ?? ""));
    const object = { kind: String(record.kind), namespace: textOf(metadata.namespace), name: textOf(metadata.name) };

    const found = shapeFaults(record);
    const oddities = odditiesOf(object.kind, place, placeAt(place, ["metadata", "annotations"]), text);
    const slip = found.length + oddities.length > 0 ? slipIn(text, place) : undefined;
    if (slip && found.length > 0) {
      this.#fault(document, slip, object);
      return;
    }
    this.#warn(document, slip ? [{ ...slip, code: "UnknownField" }] : oddities, object);
    let isSound = true;
    for (const { path, message, annotation, needsQuotes } of found) {
      const { keyStart: at, start, end } = placeAt(place, path);
      const isSecret = object.kind === "Secret" || (path[0] === "data" && looksSecret(String(path[1])));
      const written = needsQuotes && !isSecret ? text.slice(start, end).trim() : "";
      const advice = /^[\w.+-]+$/.test(written) ? ` Write "${written}".` : "";
      this.#fault(document, { at, message: message + advice, ...(annotation && { annotation }) }, object);
      if (annotation && advice && this.options.mendsQuotes) Object(metadata.annotations)[annotation] = written;
      else isSound = false;
    }
    const origin = this.#origin;
    const locate = (path: Path, line?: number): Position => ({
      ...this.#positionOf(offset + offsetOf(placeAt(place, path), text, line)),
      ...origin,
    });
    if (isSound) this.result.manifests.push({ object: record as unknown as AnyObject, locate });
  }

  #comesFrom(source: string | undefined): void {
    this.#origin = source ? { source } : {};
  }

  #fault({ offset }: YamlDocument, { at, ...fault }: Omit<Oddity, "code">, object?: ObjectRef): void {
    this.result.faults.push({ ...this.#positionOf(offset + at), ...this.#origin, ...fault, ...(object && { object }) });
  }

  #warn({ offset }: YamlDocument, oddities: readonly Oddity[], object?: ObjectRef): void {
    for (const { at, ...oddity } of oddities) {
      this.result.warnings.push({
        ...this.#positionOf(offset + at),
        ...this.#origin,
        ...oddity,
        ...(object && { object }),
      });
    }
  }
}

/** The objects of hawser's kinds in YAML or JSON text, read as kubectl reads them. Other kinds are passed over. */
export function readManifests(text: string, options: ManifestOptions = {}): Manifests {
  const reader = new ManifestReader(text, options);
  for (const document of documentsIn(text)) reader.read(document);
  return reader.result;
}
