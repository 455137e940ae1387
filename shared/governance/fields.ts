import { DECLARATIONS } from "../annotations/catalog.ts";
import { type AnyFeature, annotationsOf, type Key } from "../annotations/declare.ts";
import { snippets } from "../annotations/nginx/snippets/feature.ts";
import { FeatureReading } from "../annotations/reading.ts";
import { spellingsOf } from "../annotations/spellings.ts";
import type { Ingress, Service } from "../base/objects.ts";
import { tryParse } from "../base/parser.ts";
import type { Profile } from "../settings/profiles.ts";
import { DEFAULT_SETTINGS } from "../settings/schema.ts";

/*
 * Which fields of the dialect-neutral policy an annotation sets. This is found by translating sample values, so it
 * needs no list of its own and holds for a key from the moment that it is declared.
 */

export type Annotations = Readonly<Record<string, string>>;

/** A policy's values by their dotted paths, such as `timeouts.server`. */
export type Leaves = Map<string, string>;

const SAMPLES = [
  ...["true", "false", "80", "7", "404", "307", "200", "5s", "9s", "/one", "/two", "one", "two", "HIGH", "MEDIUM"],
  ...["10.0.0.0/8", "11.0.0.0/8", "https://one.example.com", "https://two.example.com", "TLSv1.2", "TLSv1.3", "$host"],
  ...["200 5m", "404 1m"],
];

/** A Service's policy keeps some values by port, or for its own listeners. They are the same features. */
const SERVICE_SPELLINGS = /^(listeners|listenerUpstream)\.|(?<=^protocol)s(?=\.)|\.\d+(?=\.|$)/g;

export function leavesOf(value: unknown, path = "", leaves: Leaves = new Map()): Leaves {
  if (value?.constructor === Object) {
    for (const [name, inner] of Object.entries(value)) leavesOf(inner, path ? `${path}.${name}` : name, leaves);
  } else if (value !== undefined) {
    leaves.set(path.replace(SERVICE_SPELLINGS, ""), JSON.stringify(value instanceof Map ? [...value] : value));
  }
  return leaves;
}

export function differingFields(all: readonly Leaves[]): string[] {
  const fields = new Set(all.flatMap((leaves) => [...leaves.keys()]));
  return [...fields].filter((field) => new Set(all.map((leaves) => leaves.get(field))).size > 1);
}

/** Whether two fields are the same, or one holds the other. */
export function overlaps(a: string, b: string): boolean {
  return `${a}.`.startsWith(`${b}.`) || `${b}.`.startsWith(`${a}.`);
}

/** What one feature makes of these annotations on a typical object. `peeked` collects the other keys that it reads. */
export function translateSample(
  feature: AnyFeature,
  annotations: Annotations,
  profile: Profile,
  peeked = new Set<Key<unknown>>(),
): object {
  const metadata = { name: "sample", namespace: "default", annotations };
  const rule = { host: "example.com", http: { paths: [{ path: "/" }] } };
  const ingress: Ingress = { kind: "Ingress", metadata, spec: { rules: [rule], tls: [{ hosts: [rule.host] }] } };
  const service: Service = { kind: "Service", metadata, spec: { type: "LoadBalancer", ports: [{ port: 80 }] } };
  const object = feature.on === "Service" ? service : ingress;
  const input = { object, settings: DEFAULT_SETTINGS, configMap: {}, spellings: spellingsOf(object) };
  const reading = new FeatureReading(input, feature);
  const peek = reading.peek.bind(reading);
  reading.peek = (other) => (peeked.add(other) ? peek(other) : undefined);
  const context = Object.assign(reading, { ingress, service, profile });
  return reading.translate((values) => feature.translate?.(values, context));
}

/** Up to `most` of the samples that the key takes, and the choices that its parser names. */
function samplesFor({ parser }: Key<unknown>, most = 4): string[] {
  const isValid = (text: string): boolean => tryParse(parser, text) !== undefined;
  const named = isValid("one") ? [] : (parser.accepts.match(/[\w*][\w.*-]*(=[\w.-]+)?/g) ?? []);
  return [...new Set([...SAMPLES.filter(isValid).slice(0, most), ...named.filter(isValid)])];
}

/** The annotations that a key may need beside it: none, then each one that its feature reads, then all of them. */
function* companionsOf(feature: AnyFeature, own: Key<unknown>, profile: Profile): Generator<Annotations> {
  yield {};
  const keys = new Set(Object.values(feature.keys));
  translateSample(feature, { [annotationsOf(feature, own)[0] ?? ""]: samplesFor(own)[0] ?? "" }, profile, keys);
  const others = [...DECLARATIONS.values()].filter(({ key, aliasOf }) => keys.has(key) && key !== own && !aliasOf);
  for (const { annotation, key } of others) for (const value of samplesFor(key, 1)) yield { [annotation]: value };
  yield Object.fromEntries(others.map(({ annotation, key }) => [annotation, samplesFor(key)[0] ?? ""]));
}

function probe(feature: AnyFeature, key: Key<unknown>, profile: Profile): string[] {
  const [[annotation = ""], values] = [annotationsOf(feature, key), samplesFor(key)];
  for (const companions of companionsOf(feature, key, profile)) {
    const translate = (own: Annotations): Leaves =>
      leavesOf(translateSample(feature, { ...companions, ...own }, profile));
    const [without, all] = [translate({}), values.map((value) => translate({ [annotation]: value }))];
    const sound = all.filter((leaves) => !leaves.has("closed") && !leaves.has("host.closed"));
    // What follows the value is the key's own. What merely comes with it, such as a neighbour's default, is not.
    const following = differingFields(sound);
    const fields = following.length > 0 ? following : differingFields([without, ...sound]);
    const own = fields.filter((field) => !/(^|\.)closed$/.test(field));
    if (own.length > 0) return own;
  }
  return [];
}

function probeProfiles(feature: AnyFeature, key: Key<unknown>): string[] {
  const { standard, "ingress-nginx": dropIn } = DEFAULT_SETTINGS.profiles;
  return [...new Set([standard, dropIn].flatMap((profile) => probe(feature, key, profile)))];
}

const known = new Map<Key<unknown>, readonly string[]>();

/** None for a key that is unknown, has no effect or holds a program. */
export function fieldsOf(annotation: string): readonly string[] {
  const { feature, key } = DECLARATIONS.get(annotation) ?? {};
  if (!feature || !key || key.noEffect || key.parser.countsLines) return [];
  const fields = known.get(key) ?? probeProfiles(feature, key);
  known.set(key, fields);
  return fields;
}

/** For a Service's key that holds pairs, each of them a feature of its own: the fields that this value sets. */
export function fieldsOfPairs(annotation: string, value: string): string[] {
  const { feature } = DECLARATIONS.get(annotation) ?? {};
  if (feature?.on !== "Service" || !value.includes("=") || fieldsOf(annotation).length > 0) return [];
  const { standard } = DEFAULT_SETTINGS.profiles;
  return differingFields([{}, { [annotation]: value }].map((own) => leavesOf(translateSample(feature, own, standard))));
}

/** The first of these annotations that sets the field. */
export function setterOf(field: string, annotations: Annotations): string | undefined {
  return Object.keys(annotations).find((annotation) =>
    field === "host.program"
      ? DECLARATIONS.get(annotation)?.key === snippets.keys.server
      : fieldsOf(annotation).some((set) => overlaps(field, set)),
  );
}
