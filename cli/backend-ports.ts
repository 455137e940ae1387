import type { Cluster } from "../shared/app/cluster.ts";
import { type Finding, finding, quote } from "../shared/base/findings.ts";
import { type AnyObject, keyOf, refOf } from "../shared/base/objects.ts";
import { servicePortOf } from "../shared/routing/backends/endpoints.ts";
import type { ServiceTarget } from "../shared/routing/model.ts";

type Use = { target?: ServiceTarget; field: Finding["field"] };

function backendsOf(cluster: Cluster, object: AnyObject): Use[] {
  const key = keyOf(object.metadata);
  if (object.kind === "ConfigMap") {
    const tables = cluster.sources.flatMap(({ portClaims }) => portClaims?.entries() ?? []);
    const claims = tables.flatMap(([, { owner, claims }]) =>
      owner.kind === object.kind && keyOf(owner) === key ? claims : [],
    );
    return claims.map(({ field, listener }) => ({ field, target: listener?.backend.target }));
  }
  const view = object.kind === "Ingress" ? cluster.ingresses.views.get(key) : undefined;
  if (!view) return [];
  const port = ["service", "port"];
  return [
    ...view.paths.map(({ target, field }) => ({ target, field: [...field.slice(0, -1), "backend", ...port] })),
    { target: view.defaultBackend, field: ["spec", "defaultBackend", ...port] },
  ];
}

/** The webhook cannot say this, since the Service may be applied next. Files hold both as they will be. */
export function missingPorts(cluster: Cluster, object: AnyObject): Finding[] {
  return backendsOf(cluster, object).flatMap(({ target, field }) => {
    const service = target && cluster.enforcedServices.get(keyOf(target))?.object;
    if (!service || servicePortOf(service, target.port)) return [];
    const offered = (service.spec?.ports ?? [])
      .filter(({ protocol = "TCP" }) => protocol === "TCP")
      .map(({ name, port }) => (name ? `${port} (${name})` : port));
    const cause = `Service ${keyOf(target)} has no TCP port ${quote(String(target.port ?? ""))}, so its requests fail`;
    const remedy = offered.length > 0 ? `Use ${offered.join(" or ")}, or add the port.` : "Add the port.";
    return finding("warning", "ServiceNotFound", refOf(object), { field, cause, remedy });
  });
}
