import { type Source, sourcesIn } from "../../app/explain/sources.ts";
import type { Host } from "../../sources/ingress/hosts.ts";
import type { Route } from "../../sources/ingress/routes.ts";
import { inOwnerNamespace } from "../../sources/ingress/sharing.ts";
import type { RenderInputs } from "../builders/builder.ts";
import { RouteBuilder } from "../builders/route.ts";
import { buildHost, buildRoute } from "../render-host.ts";

/** A route as the agent builds it, so that what is explained is what HAProxy is given. */
export class BuiltRoute extends RouteBuilder {
  /** What its scripts would read, by name. */
  readonly scripted = new Map<string, unknown>();
  readonly sources = sourcesIn(this.cluster, this.route.ingress);

  static of(inputs: RenderInputs, host: Host, route: Route): BuiltRoute {
    const built = new BuiltRoute(buildHost(inputs, host, host.owners[0]?.ref ?? route.ingress.ref), route);
    buildRoute(built);
    return built;
  }

  override data(name: string, value: unknown): void {
    this.scripted.set(name, value);
    super.data(name, value);
  }

  /** Where a host-wide field came from, which may be another Ingress. */
  hostSources(field: string): Source[] {
    const { host } = this.host;
    const owners = this.cluster.hosts.get(host.ruleHost)?.owners ?? host.owners;
    const setter = inOwnerNamespace(owners).find(({ policy }) => Object(policy.host)[field] !== undefined);
    return (setter ? sourcesIn(this.cluster, setter) : this.sources)(`host.${field}`);
  }
}
