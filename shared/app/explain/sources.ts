import { translateAnnotations } from "../../annotations/translate.ts";
import { describeObject, isError } from "../../base/findings.ts";
import { policiesFor } from "../../governance/enforce.ts";
import { type Annotations, differingFields, fieldsOf, leavesOf, overlaps } from "../../governance/fields.ts";
import type { IngressView } from "../../sources/ingress/view.ts";
import type { Cluster } from "../cluster.ts";

/** Where a value came from. */
export interface Source {
  type: "annotation" | "policy-default" | "config-map" | "profile" | "setting";
  /** The object, policy or profile, in words. */
  from: string;
  key?: string;
  value?: string;
}

/** Finds the inputs behind the fields of an Ingress's policy, by translating it without each of them. */
export function sourcesIn(cluster: Cluster, view: IngressView): (...fields: string[]) => Source[] {
  const { settings, configMap } = cluster.configuration.get();
  const { annotations, profile, ref } = view;
  const ingress = cluster.objects.Ingress.get(view.key) ?? { kind: "Ingress", metadata: ref };
  const translate = (own: Annotations, keys: Annotations) => {
    const changed = { ...ingress, metadata: { ...ingress.metadata, annotations: own } };
    return leavesOf(translateAnnotations({ ingress: changed, profile, settings, configMap: keys }).policy);
  };
  const without = (all: Annotations, key: string): Annotations =>
    Object.fromEntries(Object.entries(all).filter(([name]) => name !== key));
  const whole = translate(annotations, configMap);

  const written = Object.entries(annotations).map(([key, value]) => {
    const policy = policiesFor(cluster, ingress).find(({ defaults }) => defaults[key] === value);
    const source: Source = policy
      ? { type: "policy-default", from: `policy ${policy.name}`, key, value }
      : { type: "annotation", from: describeObject(ref), key, value };
    const isSkipped = view.findings.some((one) => one.annotation === key && (isError(one) || one.code === "NoEffect"));
    // One that only repeats the default changes nothing when it is left out.
    const usual = isSkipped ? [] : fieldsOf(key);
    return { source, fields: [...usual, ...differingFields([whole, translate(without(annotations, key), configMap)])] };
  });
  const inherited = Object.entries(configMap).map(([key, value]) => ({
    source: { type: "config-map", from: `ConfigMap ${cluster.options.configMap}`, key, value } satisfies Source,
    fields: differingFields([whole, translate(annotations, without(configMap, key))]),
  }));
  const [name] = Object.entries(settings.profiles).find(([, values]) => values === profile) ?? [];

  return (...wanted) => {
    const found = [...written, ...inherited].filter(({ fields }) =>
      fields.some((field) => wanted.some((one) => overlaps(field, one))),
    );
    return found.length > 0 ? found.map(({ source }) => source) : [{ type: "profile", from: `profile ${name}` }];
  };
}
