// What a release has beside its ConfigMap, as its objects or the values in `--settings` tell.
import { type ConfigMap, keyOf } from "../../../shared/base/objects.ts";
import { readValues } from "../../chart-values.ts";
import { releaseIn } from "../../settings-file.ts";
import { addressesOf, type Entrance, hasPublicAddress } from "../handover/privacy.ts";
import { flagsIn, workloadsAmong } from "../installations/controller.ts";
import { instanceOf } from "../installations/find.ts";
import { type Scope, scopeIn } from "../installations/installation.ts";
import type { Source } from "../source.ts";

export interface InstalledEntrance extends Entrance {
  /** Its load balancer has an address outside the private networks. */
  isPublic?: boolean;
}

/** Those of the chart's values under `haproxy` that lead in from outside the cluster. */
export function entrancesIn(haproxy: unknown): Entrance[] {
  const { service = {}, extraServices = {} } = Object(haproxy);
  return [service, ...Object.values(extraServices)].filter(
    ({ enabled, type }) => enabled !== false && type !== "ClusterIP",
  );
}

/** Undefined if its pods were not seen. */
export function footingOf(
  own: ConfigMap,
  { options, objects, workloads }: Source,
): { scope: Scope; entrances: InstalledEntrance[] } | undefined {
  const values = options.settings === undefined ? undefined : readValues(options.settings)?.values;
  if (values) {
    const { watchNamespace, watchNamespaceSelector } = releaseIn(options)?.options ?? {};
    return { scope: { watchNamespace, watchNamespaceSelector }, entrances: entrancesIn(values.haproxy) };
  }
  const isBeside = ({ metadata }: { metadata: { namespace?: string } }): boolean =>
    metadata.namespace === own.metadata.namespace;
  const flags = workloadsAmong(workloads)
    .filter(isBeside)
    .flatMap(({ spec }) => spec.template.spec.containers.filter(({ args }) => args.includes("agent")))
    .map(({ args }) => flagsIn(args))
    .find((one) => one.get("configmap") === keyOf(own.metadata));
  if (!flags) return undefined;
  const entrances = objects
    .filter((one) => one.kind === "Service")
    .filter(
      (one) => isBeside(one) && instanceOf(one) === instanceOf(own) && (one.spec?.type ?? "ClusterIP") !== "ClusterIP",
    )
    .map((one) => ({
      ...one.spec,
      annotations: one.metadata.annotations,
      isPublic: hasPublicAddress(addressesOf(one)),
    }));
  return { scope: scopeIn(flags), entrances };
}
