import { digest } from "../../base/digest.ts";
import type { Reference } from "../../base/gateway-objects.ts";
import { keyOf, type NamespacedName, type ObjectRef } from "../../base/objects.ts";
import { unmetGuard } from "../../governance/routes.ts";
import { servicePortOf } from "../../routing/backends/endpoints.ts";
import { portProtocol } from "../../routing/backends/port-protocol.ts";
import type { BackendDefaults, ServiceTarget } from "../../routing/model.ts";
import type { Policy, Protocol } from "../../routing/policy.ts";
import type { Context } from "./context.ts";
import { type Fault, type Field, isFault } from "./faults.ts";
import type { Reading } from "./reading.ts";

/** A route on its way through one Gateway. */
export interface Compilation {
  context: Context;
  ref: ObjectRef;
  reading: Reading;
  defaults: BackendDefaults;
  /** The Gateway's, for pods that ask for one. */
  clientCertificate?: NamespacedName | Fault;
  /** Collects the keys of its Services that a BackendTLSPolicy names. */
  securedServices: Set<string>;
}

/** `own` is what sets the backend apart from the route's others to that port. */
export function backendName({ kind, namespace, name }: ObjectRef, target: ServiceTarget, own: object = {}): string {
  const service = target.namespace === namespace ? target.name : `${target.namespace}:${target.name}`;
  const suffix = Object.keys(own).length > 0 ? `:${digest(own).slice(0, 12)}` : "";
  return `${namespace}_${name}_${kind.toLowerCase()}_${service}_${target.port ?? 0}${suffix}`;
}

function noteUse({ context, securedServices }: Compilation, service: NamespacedName): void {
  if (context.backendTls.names(service)) securedServices.add(keyOf(service));
}

function targetAt(compilation: Compilation, reference: Reference & { port?: number }, field: Field) {
  const { context, ref, reading } = compilation;
  const { cluster, references } = context;
  const found = references.resolve(ref, reference, field, { kinds: ["Service"], wrongKind: "InvalidKind" });
  if (isFault(found)) return found;
  const { namespace, name } = found;
  const unresolved = (reason: string, cause: string, rest?: Partial<Fault>): Fault => {
    return { type: "ResolvedRefs", reason, field, cause, ...rest };
  };
  const guard = namespace !== ref.namespace && unmetGuard(cluster, reading.ingress, namespace);
  if (guard) {
    const cause = `the admin has fixed ${guard} for the routes to Services in ${namespace}, and this one lacks or weakens it`;
    return unresolved("RefNotPermitted", cause, {
      remedy: "Give it the same value and nothing that lifts it, or move the route there.",
    });
  }
  if (reference.port === undefined) return unresolved("BackendNotFound", "names no port");
  const target = { namespace, name, port: reference.port };
  const stored = cluster.enforcedServices.get(keyOf(target))?.object;
  if (stored && servicePortOf(stored, target.port)) return target;
  noteUse(compilation, target);
  const cause = `Service ${keyOf(target)} ${stored ? `has no TCP port ${target.port}` : "does not exist"}`;
  return unresolved("BackendNotFound", cause, { reads: stored ? undefined : "Service" });
}

/** How a BackendTLSPolicy has the route speak to the port. `asked` is the protocol that it would speak without. */
export function tlsTo(compilation: Compilation, target: ServiceTarget, asked?: Protocol): Policy | undefined {
  const { context, clientCertificate } = compilation;
  noteUse(compilation, target);
  const tls = context.backendTls.policyFor(target);
  if (!tls) return undefined;
  const spoken = asked ?? portProtocol(context.cluster, target, true);
  const identity =
    clientCertificate && isFault(clientCertificate)
      ? { obstacle: `the Gateway's client certificate is not usable: ${clientCertificate.cause}` }
      : clientCertificate && { secret: clientCertificate };
  return { backendTls: { ...identity, ...tls }, protocol: spoken === "h2" || spoken === "h2c" ? "h2" : "https" };
}

/** The Service that a reference names, and what Gateway API says of the way there. */
export function backendAt(
  compilation: Compilation,
  reference: Reference & { port?: number },
  field: Field,
): { target: ServiceTarget; policy: Policy } | Fault {
  const target = targetAt(compilation, reference, field);
  if (isFault(target)) return target;
  const [{ kind }, asked] = [compilation.ref, compilation.reading.policy.protocol];
  // What a relayed connection carries is not HAProxy's to speak.
  if (kind !== "GRPCRoute")
    return { target, policy: tlsTo(compilation, target, kind === "HTTPRoute" ? asked : "https") ?? {} };
  const protocol = asked === "https" || asked === "h2" ? "h2" : "h2c";
  return { target, policy: tlsTo(compilation, target, protocol) ?? { protocol } };
}
