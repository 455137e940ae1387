import type { Cluster } from "../shared/app/cluster.ts";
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

function unknownLabels({ objects, configuration }: Cluster): string[] {
  const byLabel = configuration.get().settings.policies.filter((one) => needsLabels(one.namespaceSelector));
  if (byLabel.length === 0) return [];
  const judged = [...objects.Ingress.entries(), ...objects.Service.entries()];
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
  ].map((notice) => `hawser: ${visible(notice)}`);
}
