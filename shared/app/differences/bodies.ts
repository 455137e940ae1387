import { PLUGIN_FOLDER } from "../../base/modsecurity/paths.ts";
import { pluginIn } from "../../base/modsecurity/vet.ts";
import { formatSize } from "../../base/quantities.ts";
import { bodyMeasuring } from "../../routing/body-measuring.ts";
import { type Difference, each, type Moved } from "./difference.ts";

function unmeasuredBodies({ cluster, view: { policy } }: Moved): string | undefined {
  const { largeBodies, requestBuffering } = cluster.configuration.get().settings;
  const measuring = bodyMeasuring(policy);
  const isMeasured = measuring === "always" || (measuring && (policy.requestBuffering ?? requestBuffering.enabled));
  const largest = Math.floor(largeBodies.maxSpooled / 2);
  if (!isMeasured || (policy.bodyLimit && policy.bodyLimit <= largest)) return undefined;
  const fate = policy.protocol === "fastcgi" ? "gets 411" : "reaches the pod in chunks, without a Content-Length";
  return `A body of unknown length ${fate} if it is larger than ${formatSize(largest)}. The setting largeBodies.maxSpooled is twice that size.`;
}

function includedPlugins({ view: { policy } }: Moved): string | undefined {
  const names = policy.waf?.rules.split("\n").flatMap((line) => pluginIn(line) ?? []) ?? [];
  if (names.length === 0) return undefined;
  return `Its WAF rules include the plugins ${names.join(", ")}. Mount their volume at ${PLUGIN_FOLDER} in hawser's WAF sidecar, with the chart's waf.extraVolumeMounts and haproxy.extraVolumes.`;
}

export const BODIES: readonly Difference[] = [
  {
    code: "BehaviourDiffers",
    topic: "Very large bodies of unknown length",
    summary:
      "They are spooled to disk within the setting `largeBodies.maxSpooled`, and one body may take half of what is free. Past that, it goes on in chunks, or gets 411 on a FastCGI route.",
    original: "ingress-nginx",
    affects: each(unmeasuredBodies),
  },
  {
    code: "BehaviourDiffers",
    topic: "Core Rule Set plugins",
    summary: "Their files must be mounted in the `hawser waf` sidecar. Rules that name a missing file do not load.",
    original: "ingress-nginx",
    affects: each(includedPlugins),
  },
];
