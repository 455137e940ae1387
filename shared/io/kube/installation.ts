import { type LastGood, lastGoodSchema } from "../../app/last-good.ts";
import { OWNERS_SUFFIX } from "../../app/owners-record.ts";
import { attempt } from "../../base/attempt.ts";
import type { ConfigMap, NamespacedName } from "../../base/objects.ts";
import type { ClusterOptions } from "../../routing/cluster-reader.ts";
import type { KubeClient } from "./client.ts";
import { placeOf } from "./resources.ts";

export const LAST_GOOD_KEY = "last-good.json";

/** The names that the replicas of one hawser share. They follow from its ConfigMap's, so two installations differ. */
export interface Installation {
  namespace: string;
  lease: NamespacedName;
  /** The ConfigMap that holds the last good configuration. */
  lastGood: NamespacedName;
  /** The ConfigMap that records who holds which host. */
  owners: NamespacedName;
  /** The ConfigMap that records which pod ports Gateways have had. */
  gatewayPorts: NamespacedName;
  /** The name from which the others are made. */
  name: string;
  fieldManager: string;
}

export function installationOf(options: ClusterOptions, client: KubeClient): Installation {
  const own = placeOf(options.configMap ?? options.customValidationRules ?? "hawser");
  const choices = [own.namespace, process.env.POD_NAMESPACE, client.credentials.namespace, options.watchNamespace?.[0]];
  const namespace = choices.find(Boolean) ?? "default";
  return {
    namespace,
    lease: { namespace, name: `${own.name}-leader` },
    lastGood: { namespace, name: `${own.name}-last-good` },
    owners: { namespace, name: own.name + OWNERS_SUFFIX },
    gatewayPorts: { namespace, name: `${own.name}-gateway-ports` },
    name: own.name,
    fieldManager: `hawser:${namespace}/${own.name}`.slice(0, 120),
  };
}

export function storedLastGood(configMap: ConfigMap | undefined): LastGood | undefined {
  return attempt(() => lastGoodSchema.parse(JSON.parse(configMap?.data?.[LAST_GOOD_KEY] ?? "")));
}
