import type { FrontendTls, Reference } from "../../base/gateway-objects.ts";
import { keyOf, type NamespacedName, type ObjectRef, secretText } from "../../base/objects.ts";
import type { GatewayPort } from "../../routing/model.ts";
import { keyPairOf, parseCertificates } from "../../routing/secrets/certificates.ts";
import type { Context } from "./context.ts";
import { type Fault, type Field, isFault } from "./faults.ts";
import type { GatewayView } from "./gateways.ts";
import type { Listener } from "./listeners.ts";

/** A Secret with a usable certificate and key. `reason` is for any other. */
export function keyPairAt(
  { cluster, references }: Context,
  from: ObjectRef,
  reference: Reference,
  field: Field,
  reason: string,
): NamespacedName | Fault {
  const secret = references.resolve(from, reference, field, { kinds: ["Secret"], wrongKind: reason });
  if (isFault(secret)) return secret;
  const pair = keyPairOf(cluster.objects.Secret.get(keyOf(secret)));
  if (!("fault" in pair)) return { namespace: secret.namespace, name: secret.name };
  return { type: "ResolvedRefs", reason, field, cause: `Secret ${keyOf(secret)} ${pair.fault}`, reads: "Secret" };
}

/** The certificates under `ca.crt`, as PEM. */
function authorityAt(
  { cluster, references }: Context,
  from: ObjectRef,
  reference: Reference,
  field: Field,
  wrongKind: string,
): { pem: string } | Fault {
  const source = references.resolve(from, reference, field, { kinds: ["ConfigMap", "Secret"], wrongKind });
  if (isFault(source)) return source;
  const stored = cluster.objects[source.kind].get(keyOf(source));
  const text = stored?.kind === "Secret" ? secretText(stored, "ca.crt") : stored?.data?.["ca.crt"];
  const certificates = parseCertificates(text ?? "");
  if (!("fault" in certificates)) return { pem: certificates.join("") };
  const cause = `${source.kind} ${keyOf(source)} ${stored ? `${certificates.fault} under ca.crt` : "does not exist"}`;
  return { type: "ResolvedRefs", reason: "InvalidCACertificateRef", field, cause, reads: source.kind };
}

/** The usable authorities among some, as PEM. Without any, the last fault is the one that `lack` describes. */
export function authoritiesAt(
  context: Context,
  from: ObjectRef,
  references: readonly Reference[],
  wrongKind: string,
  list: Field,
  lack: Pick<Fault, "field" | "cause">,
): { pem: string; faults: Fault[] } {
  const found = references.map((one, position) => authorityAt(context, from, one, [...list, position], wrongKind));
  const [faults, pem] = [found.filter(isFault), found.map((one) => (isFault(one) ? "" : one.pem)).join("")];
  if (pem) return { pem, faults };
  const { reads } = faults.find((fault) => fault.reads) ?? {};
  return { pem, faults: [...faults, { type: "Accepted", reason: "NoValidCACertificate", ...lack, reads }] };
}

function frontendOf({ object }: GatewayView, port: number): [FrontendTls | undefined, Field] {
  const { default: usual, perPort = [] } = object.spec?.tls?.frontend ?? {};
  const position = perPort.findIndex((one) => one.port === port);
  const place = position < 0 ? ["default"] : ["perPort", position, "tls"];
  return [perPort[position]?.tls ?? usual, ["spec", "tls", "frontend", ...place, "validation"]];
}

export interface ListenerTls extends Pick<GatewayPort, "clientCertificates"> {
  certificates: NamespacedName[];
  faults: Fault[];
}

function clientCertificatesOf(context: Context, view: GatewayView, port: number): Omit<ListenerTls, "certificates"> {
  const [{ validation } = {}, field] = frontendOf(view, port);
  if (!validation) return { faults: [] };
  const [{ caCertificateRefs, mode }, list] = [validation, [...field, "caCertificateRefs"]];
  const lack = { field, cause: `names no usable authority, so HTTPS is not served on port ${port}` };
  const { pem, faults } = authoritiesAt(
    context,
    view.own.ref,
    caCertificateRefs,
    "InvalidCACertificateKind",
    list,
    lack,
  );
  const isRequired = mode !== "AllowInsecureFallback";
  return pem ? { faults, clientCertificates: { authorities: pem, isRequired } } : { faults };
}

/** The listener's usable certificates. */
export function certificatesOf(context: Context, listener: Listener): Omit<ListenerTls, "clientCertificates"> {
  const { owner, mode, certificateRefs, certificateOption } = listener;
  if (certificateOption || (mode !== "https" && mode !== "terminate")) return { certificates: [], faults: [] };
  const [field, reason] = [[...listener.field, "tls", "certificateRefs"], "InvalidCertificateRef"];
  if (certificateRefs.length === 0)
    return { certificates: [], faults: [{ type: "ResolvedRefs", reason, field, cause: "names no certificate" }] };
  const found = certificateRefs.map((one, position) => keyPairAt(context, owner, one, [...field, position], reason));
  return { certificates: found.flatMap((one) => (isFault(one) ? [] : [one])), faults: found.filter(isFault) };
}

export function tlsOf(context: Context, view: GatewayView, listener: Listener): ListenerTls {
  const own = certificatesOf(context, listener);
  if (listener.mode !== "https") return own;
  const { faults, clientCertificates } = clientCertificatesOf(context, view, listener.port);
  return { certificates: own.certificates, clientCertificates, faults: [...own.faults, ...faults] };
}

/** What the Gateway shows to pods that ask for a certificate. */
export function clientCertificateOf(context: Context, gateway: NamespacedName, reference: Reference) {
  const field = ["spec", "tls", "backend", "clientCertificateRef"];
  return keyPairAt(context, { kind: "Gateway", ...gateway }, reference, field, "InvalidClientCertificateRef");
}
