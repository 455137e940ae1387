import { digest } from "../../base/digest.ts";
import type { FindingDetails } from "../../base/findings.ts";
import type { ObjectRef } from "../../base/objects.ts";
import { fitsMap } from "../../base/printer.ts";
import type { Policy } from "../../routing/policy.ts";
import { bindText, type Text } from "../../routing/text.ts";
import type { Route } from "../../sources/ingress/routes.ts";
import type { ServiceTarget } from "../../sources/ingress/view.ts";
import { Builder } from "./builder.ts";
import type { HostBuilder } from "./host.ts";

export const NOT_FOUND_BACKEND = "default_backend";

/** Kubernetes names hold no underscore, so no two Ingresses can spell the same name. */
export function backendName(ingress: ObjectRef, { namespace, name, port }: ServiceTarget): string {
  const service = namespace === ingress.namespace ? name : `${namespace}:${name}`;
  return `${ingress.namespace}_${ingress.name}_svc_${service}_${port ?? 0}`;
}

export class RouteBuilder extends Builder {
  /** The value of `txn.route`, and the key of the route's values. */
  readonly key: string;
  readonly policy: Policy;
  readonly flags = new Set<string>();
  /** The value of `txn.backend_name`. */
  backend = NOT_FOUND_BACKEND;
  isClosed: boolean;

  constructor(
    readonly host: HostBuilder,
    readonly route: Route,
  ) {
    super(host.inputs, route.ingress.ref);
    const { ingress, match, reading, path, target } = route;
    this.key = `${ingress.ref.namespace}_${ingress.ref.name}_${digest([host.host.name, reading ? `${match} ${reading}` : match, path]).slice(0, 16)}`;
    this.policy = ingress.policy;
    const isHostClosed = host.isClosed || host.host.closedFor.includes(ingress.key);
    this.isClosed = isHostClosed || this.policy.closed === true || (!target && match !== "unmatched");
    if (target === undefined) return;
    if (target === this.policy.unmatchedPathsService) this.backend = this.requestDefaultBackend(target);
    else {
      const name = backendName(ingress.ref, target) + (this.policy.answersChallenge ? ":challenge" : "");
      this.backend = this.requestBackend({ name, target, ingress, profile: ingress.profile, policy: this.policy });
    }
  }

  /** The backend of the Ingress's default Service, which speaks plain HTTP whatever the route's own Service does. */
  requestDefaultBackend(target: ServiceTarget): string {
    const { ingress } = this.route;
    const name = backendName(ingress.ref, target);
    const policy = { timeouts: this.policy.timeouts };
    return this.requestBackend({ name, target, ingress, profile: ingress.profile, policy });
  }

  flag(name: string): void {
    this.flags.add(name);
  }

  /** Stores a value that rules read with `routeValue` or `routeNumber`. */
  value(map: string, value: string | number): void {
    this.entry(map, this.key, value);
  }

  /** Stores a value that rules read with `backendValue`. False if it is too long, or other Ingresses share the backend. */
  backendValue(map: string, value: string | number): boolean {
    const isOwn = this.backend.startsWith(`${this.object.namespace}_${this.object.name}_svc_`);
    const isStored = isOwn && fitsMap(this.backend, String(value));
    if (isStored) this.entry(map, this.backend, value);
    return isStored;
  }

  /** Stores a value that Lua reads with `hawser.data(txn, name)`. */
  data(name: string, value: unknown): void {
    this.flag("route_scripted");
    this.luaValue(`${this.key}|${name}`, value);
  }

  /** Fills in the variables that are known for this route. */
  bind(text: Text): Text {
    const { ingress, target, path } = this.route;
    return bindText(text, {
      namespace: ingress.ref.namespace,
      ingressName: ingress.ref.name,
      serviceName: target?.name ?? "",
      servicePort: String(target?.port ?? ""),
      routePath: path,
      routeHost: this.host.host.ruleHost,
    });
  }

  /** For a guard that cannot be put in place: the route answers 503. */
  close(code: string, details: FindingDetails): void {
    this.isClosed = true;
    this.report("error", code, { ...details, cause: `${details.cause}, so the route answers 503` });
  }
}
