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
export function authorityAt(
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
  const found = validation.caCertificateRefs.map((reference, position) =>
    authorityAt(
      context,
      view.own.ref,
      reference,
      [...field, "caCertificateRefs", position],
      "InvalidCACertificateKind",
    ),
  );
  const [faults, authorities] = [found.filter(isFault), found.map((one) => (isFault(one) ? "" : one.pem)).join("")];
  const isRequired = validation.mode !== "AllowInsecureFallback";
  if (authorities) return { faults, clientCertificates: { authorities, isRequired } };
  const cause = `names no usable authority, so HTTPS is not served on port ${port}`;
  const { reads } = faults.find((fault) => fault.reads) ?? {};
  return { faults: [...faults, { type: "Accepted", reason: "NoValidCACertificate", field, cause, reads }] };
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
