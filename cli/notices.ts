import type { Cluster } from "../shared/app/cluster.ts";
import { ROUTE_KINDS, type Route } from "../shared/base/gateway-objects.ts";
import { needsLabels } from "../shared/governance/match.ts";
import type { JudgingOptions } from "./options.ts";
import { warningsOnFile } from "./settings-file.ts";
import { absentObjects, classesOf } from "./unjudged.ts";
import { counted, visible } from "./visible.ts";

function passedOver(cluster: Cluster): string[] {
  const others = cluster.objects.Ingress.entries().filter(([, ingress]) => !cluster.profileOf(ingress));
  const unwatched = others.filter(([, { metadata }]) => !cluster.covers(metadata.namespace ?? "")).length;
  const classes = classesOf(cluster).join(", ");
  const reasons: [number, string][] = [
    [others.length - unwatched, `outside the classes ${classes}. The setting \`classes\` names others.`],
    [unwatched, "outside the namespaces of the value `watch`."],
  ];
  return reasons.flatMap(([count, reason]) => (count > 0 ? `passed over ${counted(count, "Ingress")} ${reason}` : []));
}

function routesIn({ objects }: Cluster): [string, Route][] {
  return ROUTE_KINDS.flatMap((kind): [string, Route][] => objects[kind].entries());
}

function routeNotices(cluster: Cluster): string[] {
  const views = routesIn(cluster).map(([, route]) => cluster.gateways.view(route));
  const others = views.filter((view) => !view).length;
  const assumed = views.filter((view) => view?.parents.length === 0).length;
  const { enabled } = cluster.configuration.get().settings.gateways;
  const reason = enabled ? "without a Gateway of hawser's" : "as the setting `gateways.enabled` is off";
  return [
    ...(others > 0 ? [`passed over ${counted(others, "route")} ${reason}.`] : []),
    ...(assumed > 0
      ? [`judged ${counted(assumed, "route")} as hawser's, without listeners. Add the Gateways to the inputs.`]
      : []),
  ];
}

function unknownLabels(cluster: Cluster): string[] {
  const { objects, configuration } = cluster;
  const byLabel = configuration.get().settings.policies.filter((one) => needsLabels(one.namespaceSelector));
  if (byLabel.length === 0) return [];
  const judged = [...objects.Ingress.entries(), ...objects.Service.entries(), ...routesIn(cluster)];
  const namespaces = new Set(judged.map(([, { metadata }]) => metadata.namespace ?? ""));
  const [first, ...others] = [...namespaces].filter((name) => !objects.Namespace.get(name));
  if (first === undefined) return [];
  const more = others.length > 0 ? ` and ${others.length} more` : "";
  return byLabel.map(
    ({ name }) =>
      `policy ${name} selects by label, and namespace ${first}${more} counted as having none. Add the Namespaces to the inputs.`,
  );
}

/** A clean result must not hide what was not looked at. */
export function noticesOn(cluster: Cluster, options: JudgingOptions): string[] {
  return [
    ...(options.settings === undefined ? [] : warningsOnFile(options.settings)),
    ...absentObjects(cluster, options).map(({ message }) => message),
    ...unknownLabels(cluster),
    ...passedOver(cluster),
    ...routeNotices(cluster),
  ].map((notice) => `hawser: ${visible(notice)}`);
}
