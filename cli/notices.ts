import type { Cluster } from "../shared/app/cluster.ts";
import { NAMESPACE_NAME_LABEL } from "../shared/base/objects.ts";
import type { JudgingOptions } from "./options.ts";
import { warningsOnFile } from "./settings-file.ts";
import { counted, visible } from "./visible.ts";

function otherClasses(cluster: Cluster): string[] {
  const count = cluster.objects.Ingress.entries().filter(([, ingress]) => !cluster.profileOf(ingress)).length;
  if (count === 0) return [];
  const classes = Object.keys(cluster.configuration.get().settings.classes).join(", ");
  return [
    `passed over ${counted(count, "Ingress")} outside the classes ${classes}. The setting \`classes\` names others.`,
  ];
}

function absentObjects({ objects }: Cluster, { configmap, customValidationRules: rules }: JudgingOptions): string[] {
  return [
    ...(configmap && !objects.ConfigMap.get(configmap) ? [`ConfigMap ${configmap}`] : []),
    ...(rules && !objects.ValidationRules.get(rules) ? [`ValidationRules ${rules}`] : []),
  ].map((name) => `${name} is not among the inputs, so it was not used.`);
}

function unknownLabels({ objects, configuration }: Cluster): string[] {
  const byLabel = configuration.get().settings.policies.filter(({ namespaceSelector }) => {
    const { matchLabels = {}, matchExpressions = [] } = namespaceSelector ?? {};
    const keys = [...Object.keys(matchLabels), ...matchExpressions.map(({ key }) => key)];
    return keys.some((key) => key !== NAMESPACE_NAME_LABEL);
  });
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
    ...absentObjects(cluster, options),
    ...unknownLabels(cluster),
    ...otherClasses(cluster),
  ].map((notice) => `hawser: ${visible(notice)}`);
}
