import { type Finding, finding } from "../model/findings.ts";
import { nearest } from "../model/nearest.ts";
import type { ObjectRef } from "../model/objects.ts";
import { InvalidValue, LONGEST_VALUE, NO_NOTES, tryParse } from "../model/parser.ts";
import { type GlobalPolicy, mergePolicies } from "../model/policy.ts";
import { INGRESS_FEATURES } from "./catalog.ts";
import type { Key } from "./declare.ts";

type Data = Readonly<Record<string, string>>;

/** The ingress-nginx keys that the controller ConfigMap may hold. */
export const CONFIG_MAP_KEYS: ReadonlyMap<string, Key<unknown>> = new Map(
  INGRESS_FEATURES.flatMap(({ keys }) => Object.values(keys)).flatMap((key) =>
    key.configMapDefault ? [[key.configMapDefault, key] as const] : [],
  ),
);

export function configMapValue<T>(key: Key<T>, data: Data): T | undefined {
  const text = key.configMapDefault && data[key.configMapDefault]?.trim();
  return text === undefined || (text === "" && !key.keepsEmpty) ? undefined : tryParse(key.parser, text);
}

export function translateConfigMap(data: Data): GlobalPolicy {
  const policies = INGRESS_FEATURES.map((feature) => {
    const values = Object.entries(feature.keys).map(([field, key]) => [field, configMapValue(key, data)]);
    return feature.translateGlobal?.(Object.fromEntries(values)) ?? {};
  });
  return mergePolicies(policies);
}

/** A ConfigMap copied from ingress-nginx holds many keys that only tune nginx, so unknown ones are warnings. */
export function checkConfigMapKeys(data: Data, object: ObjectRef): Finding[] {
  return Object.entries(data).flatMap(([name, value]) => {
    const place = { field: ["data", name], value };
    const key = CONFIG_MAP_KEYS.get(name);
    if (!key) {
      const meant = nearest(name, [...CONFIG_MAP_KEYS.keys(), "settings.yaml"]);
      const remedy = meant ? `Did you mean ${meant}?` : "Remove it.";
      // Its value is no part of the fault, and may be a secret.
      const details = { field: place.field, cause: "hawser does not read this key", remedy };
      return [finding("warning", "NoEffect", object, details)];
    }
    if (key.noEffect) {
      if (value.trim().toLowerCase() === key.alreadySo) return [];
      const { reason, alternative } = key.noEffect;
      return [
        finding("warning", "NoEffect", object, { ...place, cause: `has no effect. ${reason}`, remedy: alternative }),
      ];
    }
    try {
      if (value.length > LONGEST_VALUE)
        throw new InvalidValue(`is longer than ${LONGEST_VALUE} characters`, "Shorten it.");
      if (value.trim() !== "") key.parser.parse(value.trim(), NO_NOTES);
      return [];
    } catch (error) {
      if (!(error instanceof InvalidValue)) throw error;
      const remedy = error.remedy ?? `Use ${key.parser.accepts}.`;
      return [finding("error", "InvalidSettings", object, { ...place, cause: error.message, remedy })];
    }
  });
}
