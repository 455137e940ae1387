import { setTimeout as sleep } from "node:timers/promises";
import type { Cluster } from "../shared/app/cluster.ts";
import { wildcardOver } from "../shared/base/addresses.ts";
import { isRoute } from "../shared/base/gateway-objects.ts";
import { type AnyObject, keyOf } from "../shared/base/objects.ts";
import { namesOf } from "../shared/sources/ingress/claims.ts";

/** An admitted object may never be stored: a later admission step can still refuse it. */
const LONGEST_WAIT_MS = 500;
const POLL_MS = 5;
/** Stands for all that routes attach to. No host has this name. */
const PARENTS = "Gateways and ListenerSets";

/** The admitted objects that the watches have yet to bring. The next object of the same apply may depend on them. */
export class PendingWrites {
  /** The hosts that each object affects. Settings and rules have none, and affect everything. */
  readonly #awaited = new Map<string, { hosts?: Set<string> }>();

  constructor(readonly cluster: Cluster) {}

  expect(object: AnyObject): void {
    if (object.kind === "Service" && !object.spec?.loadBalancerClass) return;
    const id = `${object.kind} ${keyOf(object.metadata)}`;
    const claims = this.#claimsOf(object);
    const entry = { hosts: claims && new Set(claims) };
    this.#awaited.set(id, entry);
    setTimeout(() => this.#awaited.get(id) === entry && this.#awaited.delete(id), LONGEST_WAIT_MS).unref();
  }

  arrived(kind: string, key: string): void {
    this.#awaited.delete(`${kind} ${key}`);
  }

  /** Runs `decide` as soon as no pending write affects the object, with no other review in between. */
  async whenCurrent<T>(object: AnyObject, decide: () => T): Promise<T> {
    const { namespace } = object.metadata;
    const { options, objects } = this.cluster;
    // A review also waits for its Namespace, which may be brand new, and whose labels select the policies.
    const isNamespaceUnknown = () =>
      namespace !== undefined && !options.watchNamespace && !objects.Namespace.get(namespace);
    // Finding the object's hosts means translating it, so skip that if there is nothing to wait for.
    if (this.#awaited.size === 0 && !isNamespaceUnknown()) return decide();
    const names = [...(this.#claimsOf(object) ?? []), ...(isRoute(object) ? [PARENTS] : [])];
    const [own, deadline] = [[...names, ...names.map(wildcardOver)], performance.now() + LONGEST_WAIT_MS];
    const hasPendingWrite = () =>
      [...this.#awaited.values()].some(({ hosts }) => !hosts || own.some((one) => hosts.has(one)));
    while ((hasPendingWrite() || isNamespaceUnknown()) && performance.now() < deadline) await sleep(POLL_MS);
    return decide();
  }

  /** The object's hosts, or a load balancer's ports. Undefined for the settings and the rules. */
  #claimsOf(object: AnyObject): string[] | undefined {
    if (object.kind === "Ingress") {
      const view = this.cluster.ingresses.view(object);
      return view ? namesOf(view) : [];
    }
    if (isRoute(object)) return object.spec?.hostnames ?? [""];
    if (object.kind === "Gateway" || object.kind === "ListenerSet") {
      return [PARENTS, ...(object.spec?.listeners ?? []).flatMap(({ hostname }) => hostname ?? [])];
    }
    if (object.kind === "BackendTLSPolicy") return [];
    if (object.kind !== "Service") return undefined;
    return object.spec?.loadBalancerClass ? (object.spec.ports ?? []).map(({ port }) => `:${port}`) : [];
  }
}
