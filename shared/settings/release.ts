import manifest from "../../package.json" with { type: "json" };
import type { KubeObject } from "../base/objects.ts";

function partsOf(text: string | undefined): number[] | undefined {
  return /(?:^|-)v?(\d+)\.(\d+)\.(\d+)/
    .exec(text ?? "")
    ?.slice(1)
    .map(Number);
}

/** During an upgrade, the new chart's settings reach the old pods first. */
export function isForNewerRelease(object: KubeObject | undefined): boolean {
  const own = partsOf(manifest.version) ?? [];
  return ["helm.sh/chart", "app.kubernetes.io/version"].some((label) => {
    const differences = partsOf(object?.metadata.labels?.[label])?.map((part, index) => part - (own[index] ?? 0));
    return (differences?.find((difference) => difference !== 0) ?? 0) > 0;
  });
}
