// Which of an Ingress's labels and annotations go where.
import { CLASS_ANNOTATIONS, fieldsOf } from "../../../shared/annotations/catalog.ts";
import { byText, digest } from "../../../shared/base/digest.ts";
import { type KubeObject, keyOf, type Metadata } from "../../../shared/base/objects.ts";
import { defaultsFor, policiesFor } from "../../../shared/governance/enforce.ts";
import { type FieldName, fieldOf } from "../../../shared/routing/fields.ts";
import { note, type Remark, type Subject } from "./subject.ts";

/** Tells what an earlier run has written from an object that must not be overwritten. */
export const ORIGIN_ANNOTATION = "hawser.dev/from-ingress";

/** The rules, the hostnames and the listeners say these. */
export const IN_THE_SPEC: readonly FieldName[] = [
  ...["canary", "isIdleCanary", "regexPaths", "aliases", "certificateNamespace"],
  ...["unmatchedPathsService", "websocketPaths", "host.wwwRedirect"],
] as FieldName[];

/** A tool that finds its own mark on an object takes it for its own, and may prune it. */
const BOOKKEEPING = [
  /^(kubectl\.kubernetes\.io|(meta\.)?helm\.sh|argocd\.argoproj\.io|\w+\.toolkit\.fluxcd\.io|kapp\.k14s\.io)\//,
  /^(config\.k(ubernete|8)s\.io|applyset\.kubernetes\.io|(field|objectset\.rio)\.cattle\.io)\//,
  /^(app\.kubernetes\.io\/(managed-by|instance)|heritage|acme\.cert-manager\.io\/http01-edit-in-place)$/,
];
const CERT_MANAGER = /^((acme\.)?cert-manager\.io\/|kubernetes\.io\/tls-acme$)/;
const EXTERNAL_DNS = /^external-dns\.(alpha\.)?kubernetes\.io\//;
const LONGEST_NAME = 253;

type Entry = [key: string, value: string];

function isForGateway(key: string): boolean {
  return CERT_MANAGER.test(key) || key.replace(EXTERNAL_DNS, "/") === "/target";
}

function carried(values: Metadata["labels"] = {}): Entry[] {
  return Object.entries(values).filter(([key]) => !BOOKKEEPING.some((form) => form.test(key)));
}

function sorted(entries: readonly Entry[]): Metadata["labels"] {
  return entries.length > 0 ? Object.fromEntries(entries.toSorted(([a], [b]) => byText(a, b))) : undefined;
}

export function withinNameLimit(name: string): string {
  if (name.length <= LONGEST_NAME) return name;
  return `${name.slice(0, LONGEST_NAME - 9).replace(/[.-]+$/, "")}-${digest(name).slice(0, 8)}`;
}

export function metadataOf(
  { ingress, view }: Subject,
  name: string,
  namespace: string,
  annotations: Entry[],
): Metadata {
  const labels = sorted(carried(ingress.metadata.labels));
  return { name, namespace, labels, annotations: sorted([...annotations, [ORIGIN_ANNOTATION, view.key]]) };
}

export function originOf({ metadata }: KubeObject): string | undefined {
  return metadata.annotations?.[ORIGIN_ANNOTATION];
}

/** `replaced` are the fields that a filter sets, or that the route must not have. */
export function routeAnnotations({ cluster, ingress }: Subject, replaced: readonly FieldName[]): Entry[] {
  const { annotations, uid } = ingress.metadata;
  const isSaid = (key: string): boolean => {
    const fields = fieldsOf(key).map(fieldOf);
    return fields.length > 0 && fields.every((field) => IN_THE_SPEC.includes(field) || replaced.includes(field));
  };
  // On a stored Ingress the mutating webhook has written them, and a copy would outlive the admin's next change.
  const policies = uid ? policiesFor(cluster, ingress) : [];
  return carried(annotations).filter(
    ([key, value]) =>
      !CLASS_ANNOTATIONS.includes(key) &&
      !isForGateway(key) &&
      !isSaid(key) &&
      !defaultsFor(policies, key).includes(value),
  );
}

export function gatewayAnnotations({ ingress }: Subject, isBesideSecrets: boolean): Entry[] {
  return carried(ingress.metadata.annotations).filter(
    ([key]) => isForGateway(key) && (isBesideSecrets || !CERT_MANAGER.test(key)),
  );
}

function ownerOf(metadata: Metadata & { ownerReferences?: { kind: string; name: string }[] }): string | undefined {
  const [owner] = metadata.ownerReferences ?? [];
  const release = metadata.annotations?.["meta.helm.sh/release-name"];
  return owner ? `${owner.kind} ${keyOf({ ...metadata, name: owner.name })}` : release && `the Helm release ${release}`;
}

/** `hasOwnGateway` holds if a Gateway is written into the Ingress's namespace. */
export function toolNotes({ ingress: { metadata } }: Subject, hasOwnGateway: boolean): Remark[] {
  const has = (form: RegExp): boolean => Object.keys(metadata.annotations ?? {}).some((key) => form.test(key));
  const owner = ownerOf(metadata);
  const renewal = hasOwnGateway
    ? "Its annotations are on the Gateway: turn on cert-manager's Gateway API support."
    : "Write a Certificate for each Secret, since cert-manager reads only a Gateway in the Secret's namespace.";
  const sources = "Give it --source=gateway-httproute first. It reads a target only on the Gateway.";
  return [
    has(CERT_MANAGER) && note("CertManager", "cert-manager's Certificate goes with the Ingress", renewal),
    has(EXTERNAL_DNS) && note("ExternalDns", "external-dns may delete the records with the Ingress", sources),
    owner && note("Managed", `${owner} would create the Ingress again`, "Turn it off there, in place of deleting it."),
  ].flatMap((one) => one || []);
}
