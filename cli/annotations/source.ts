// Where the offer comes from: files, the webhook, or the admin's own objects.
import manifest from "../../package.json" with { type: "json" };
import type { Cluster } from "../../shared/app/cluster.ts";
import { offerTo } from "../../shared/app/offer/offer.ts";
import type { Offer } from "../../shared/app/offer/schema.ts";
import { clientFor, loadLive, namespaceFor, unreachable } from "../live.ts";
import { loadOffline } from "../offline.ts";
import type { JudgingOptions, LiveOptions } from "../options.ts";
import { assumedSettings, type Sight, sightOfFiles, unreadInputs, unreadRules, unreadSettings } from "../unread.ts";
import { visible } from "../visible.ts";
import { askWebhook } from "./ask.ts";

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

async function fromFiles(options: SourceOptions): Promise<Offer> {
  const { from = [], namespace = "default" } = options;
  // Without a file, the classes that `check` assumes would count as served.
  const sight = sightOfFiles(await loadOffline(from, { settings: "", ...options }), options);
  const doubts = doubtsOn(sight);
  if (doubts.length > 0) throw unknown(namespace, doubts);
  checkServed(sight.cluster, namespace, options.class);
  for (const notice of assumedSettings(sight)) console.error(`hawser: ${notice}`);
  return offerTo(sight.cluster, namespace);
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
  return offerTo(sight.cluster, namespace);
}

export function findOffer(options: SourceOptions): Promise<Offer> {
  return options.from || options.settings !== undefined ? fromFiles(options) : fromCluster(options);
}
