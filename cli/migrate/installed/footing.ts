// What a release has beside its ConfigMap, as its objects or the values in `--settings` tell.
import { type ConfigMap, keyOf } from "../../../shared/base/objects.ts";
import { readValues } from "../../chart-values.ts";
import { releaseIn } from "../../settings-file.ts";
import { flagsIn, workloadsAmong } from "../installations/controller.ts";
import { instanceOf } from "../installations/find.ts";
import { scopeIn } from "../installations/installation.ts";
import type { Scope } from "../installations/original.ts";
import type { Source } from "../source.ts";
import { type Opening, openingsAmong, openingsInValues } from "./openings.ts";

/** Undefined if its pods were not seen. */
export function footingOf(
  own: ConfigMap,
  { options, objects, workloads }: Source,
): { scope: Scope; openings: Opening[]; readsIngresses?: boolean } | undefined {
  const values = options.settings === undefined ? undefined : readValues(options.settings)?.values;
  if (values) {
    const { watchNamespace, watchNamespaceSelector } = releaseIn(options)?.options ?? {};
    return { scope: { watchNamespace, watchNamespaceSelector }, openings: openingsInValues(values.haproxy) };
  }
  const isBeside = ({ metadata }: { metadata: { namespace?: string } }): boolean =>
    metadata.namespace === own.metadata.namespace;
  const flags = workloadsAmong(workloads)
    .filter(isBeside)
    .flatMap(({ spec }) => spec.template.spec.containers.filter(({ args }) => args.includes("agent")))
    .map(({ args }) => new Map(flagsIn(args, /^(enable|disable)-/)))
    .find((one) => one.get("configmap") === keyOf(own.metadata));
  if (!flags) return undefined;
  const services = objects
    .filter((one) => one.kind === "Service")
    .filter((one) => isBeside(one) && instanceOf(one) === instanceOf(own));
  const readsIngresses = flags.get("enable-custom-annotations-on-ingress") === "true";
  return { scope: scopeIn(flags), openings: openingsAmong(services), readsIngresses };
}
