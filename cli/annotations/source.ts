// Where the offer comes from: files, the webhook, or the admin's own objects.
import manifest from "../../package.json" with { type: "json" };
import type { Cluster } from "../../shared/app/cluster.ts";
import { offerTo } from "../../shared/app/offer/offer.ts";
import type { Offer } from "../../shared/app/offer/schema.ts";
import { clientFor, loadLive, namespaceFor, unreachable } from "../live.ts";
import { loadOffline } from "../offline.ts";
import type { JudgingOptions, LiveOptions } from "../options.ts";
import {
  assumedSettings,
  type Sight,
  sightOfFiles,
  unreadIngressFlag,
  unreadInputs,
  unreadRules,
  unreadSettings,
} from "../unread.ts";
import { counted, visible } from "../visible.ts";
import { askWebhook } from "./ask.ts";

export type Source = "files" | "cluster";

export interface SourceOptions extends JudgingOptions, LiveOptions {
  from?: string[];
  class?: string;
}

function unknown(namespace: string, reasons: readonly string[]): Error {
  const lines = reasons.map((reason) => `- ${visible(reason)}`);
  return new Error([`What namespace ${namespace} may use is not known.`, ...lines].join("\n"));
}

function doubtsOn(sight: Sight): string[] {
  return [...unreadSettings(sight), ...unreadRules(sight), ...unreadInputs(sight)];
}

function checkServed(cluster: Cluster, namespace: string, className?: string): void {
  const { classes } = cluster.configuration.get().settings;
  if (className && !Object.hasOwn(classes, className)) throw new Error(`These settings have no class ${className}.`);
  if (!cluster.covers(namespace))
    throw unknown(namespace, ["The value `watch` leaves it out, or selects by labels that are not known."]);
}

/** Whoever names no namespace may take the answer for that of all. */
function leftOut({ configuration, customRules }: Cluster, offer: Offer): string[] {
  const policies = configuration.get().settings.policies.length - offer.policies.length;
  const rules = [...customRules.get().rules.values()].filter(({ scope }) => scope.section !== "frontend");
  const custom = rules.length - offer.custom.length;
  const parts = [
    policies > 0 && `${policies} ${policies === 1 ? "policy" : "policies"}`,
    custom > 0 && counted(custom, "custom annotation"),
  ].filter(Boolean);
  if (parts.length === 0) return [];
  return [`this is for namespace ${offer.namespace}, which leaves out ${parts.join(" and ")}. Name another with -n.`];
}

async function fromFiles(options: SourceOptions): Promise<Offer> {
  const { from = [], namespace = "default" } = options;
  // Without a file, the classes that `check` assumes would count as served.
  const offline = await loadOffline(from, { settings: "", ...options });
  if (offline.hasEmptyInput && offline.manifests.length === 0) throw unknown(namespace, ["The inputs are empty."]);
  const sight = sightOfFiles(offline, options);
  const doubts = doubtsOn(sight);
  if (doubts.length > 0) throw unknown(namespace, doubts);
  checkServed(sight.cluster, namespace, options.class);
  const offer = offerTo(sight.cluster, namespace);
  const notices = [...assumedSettings(sight), ...(options.namespace ? [] : leftOut(sight.cluster, offer))];
  for (const notice of notices) console.error(`hawser: ${notice}`);
  return offer;
}

/** The webhook knows what is in force and how it was started, so it comes first unless the flags name the objects. */
async function fromCluster(options: SourceOptions): Promise<Offer> {
  const client = clientFor(options);
  const namespace = namespaceFor(options, client);
  const ask = () =>
    askWebhook(client, namespace, options.class).catch((error) => {
      throw unreachable(client, error);
    });
  const answer = options.configmap || options.customValidationRules ? undefined : await ask();
  if (typeof answer === "object") {
    if (answer.version !== manifest.version)
      console.error(
        `hawser: the cluster runs ${visible(answer.version)}, and the built-in annotations are those of ${manifest.version}.`,
      );
    return answer;
  }
  const sight = await loadLive(options, ["Namespace", "ValidationRules"], client);
  const doubts = doubtsOn(sight);
  if (doubts.length > 0) throw unknown(namespace, [...(answer ? [answer] : []), ...doubts]);
  checkServed(sight.cluster, namespace, options.class);
  const offer = offerTo(sight.cluster, namespace);
  if (offer.custom.length > 0) for (const notice of unreadIngressFlag(sight)) console.error(`hawser: ${notice}`);
  return offer;
}

export function findOffer(options: SourceOptions, source: Source): Promise<Offer> {
  return source === "files" ? fromFiles(options) : fromCluster(options);
}
