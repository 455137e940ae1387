// Mistakes that leave a valid object, though not the one that was meant.

import { z } from "zod";
import type { FindingCode } from "../base/finding-codes.ts";
import { nearest } from "../base/nearest.ts";
import type { Place } from "../base/yaml/documents.ts";
import { gatewayShapeOf } from "./gateway-shapes.ts";
import { isGatewayKind } from "./kinds.ts";

export interface Oddity {
  code: FindingCode;
  at: number;
  message: string;
  annotation?: string;
}

/** A field without an entry here may hold anything. Lists are passed through. */
interface Fields {
  [name: string]: Fields | true;
}

const anything = (names: string): Fields => Object.fromEntries(names.split(" ").map((name) => [name, true]));

const BACKEND: Fields = { service: { name: true, port: anything("name number") }, resource: true };
const OBJECT: Fields = {
  ...anything("apiVersion kind spec status"),
  metadata: anything(
    "name generateName namespace labels annotations uid resourceVersion generation creationTimestamp " +
      "deletionTimestamp deletionGracePeriodSeconds ownerReferences finalizers managedFields selfLink",
  ),
};

const FIELDS: Record<string, Fields> = {
  Service: OBJECT,
  Ingress: {
    ...OBJECT,
    spec: {
      ingressClassName: true,
      defaultBackend: BACKEND,
      tls: anything("hosts secretName"),
      rules: { host: true, http: { paths: { path: true, pathType: true, backend: BACKEND } } },
    },
  },
};

function fieldsOf(schema: z.core.$ZodType): Fields | true {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodArray) return fieldsOf(schema.unwrap());
  if (!(schema instanceof z.ZodObject)) return true;
  return Object.fromEntries(Object.entries(schema.shape).map(([name, part]) => [name, fieldsOf(part)]));
}

function remedyFor(key: string, fields: Fields): string {
  if (key === "annotations") return "Move it under metadata.";
  if (key.includes("/")) return "Indent it under metadata.annotations.";
  if (/^service(Name|Port)$/.test(key)) return "Write service: {name, port: {number}}.";
  const meant = nearest(key, Object.keys(fields));
  return meant ? `Did you mean ${meant}?` : "Check its indentation, or remove it.";
}

function unknownFields({ children = [] }: Place, fields: Fields, path: string): Oddity[] {
  return children.flatMap((child): Oddity[] => {
    const { key, keyStart: at } = child;
    if (key === undefined || key === "<<") return unknownFields(child, fields, path);
    const known = Object.hasOwn(fields, key) ? fields[key] : undefined;
    if (known) return known === true ? [] : unknownFields(child, known, `${path}${key}.`);
    const message = `${path}${key}: unknown field, which kubectl refuses and Helm drops. ${remedyFor(key, fields)}`;
    return [{ code: "UnknownField", at, message }];
  });
}

function annotationOddities({ children = [] }: Place, text: string): Oddity[] {
  const seen = new Set<string>();
  return children.flatMap(({ key: annotation = "", keyStart: at, start }): Oddity[] => {
    const found = (code: FindingCode, cause: string): Oddity[] => [
      { code, at, annotation, message: `${annotation}: ${cause}` },
    ];
    if (seen.has(annotation) && annotation !== "<<")
      return found("DuplicateKey", "stands twice, and only this one counts. Remove one.");
    seen.add(annotation);
    if (!/[“”„‘’]/.test(text[start] ?? "")) return [];
    return found("TypographicQuotes", 'the typographic quotes are part of the value. Type " in their place.');
  });
}

export function odditiesOf(kind: string, object: Place, annotations: Place, text: string): Oddity[] {
  if (isGatewayKind(kind)) FIELDS[kind] ??= Object.assign({ ...OBJECT }, fieldsOf(gatewayShapeOf(kind)));
  const fields = FIELDS[kind];
  return [
    ...(fields ? unknownFields(object, fields, "") : []),
    ...(annotations.key === "annotations" ? annotationOddities(annotations, text) : []),
  ];
}

/** Two objects without a separator become one, and the first is lost. */
export function missingSeparator({ children = [] }: Place): Oddity[] {
  const [first, second] = children.filter(({ key }) => key === "kind");
  if (!first || !second) return [];
  const at = children.filter(({ key }) => key === children[0]?.key)[1]?.keyStart ?? second.keyStart;
  return [
    { code: "DuplicateKey", at, message: "a second object begins here and replaces the first. Put --- between them." },
  ];
}
