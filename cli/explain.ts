import { describeRuntime, type ListenOptions } from "../agent/runtime.ts";
import { KINDS } from "../shared/api/kinds.ts";
import { Desired } from "../shared/app/desired.ts";
import { explain as explainRequest } from "../shared/app/explain.ts";
import type { Explanation } from "../shared/app/explanation/verdicts.ts";
import { isSnippetKey, NOT_SHOWN, withoutUrlCredentials } from "../shared/base/confidential.ts";
import { parseRequest } from "../shared/haproxy/explain/request.ts";
import { DYNAMIC_BACKENDS } from "../shared/haproxy/runtime.ts";
import { doubtsOn } from "./explanation-doubts.ts";
import { explanationText, type Report } from "./explanation-text.ts";
import { loadOffline } from "./offline.ts";
import { COULD_NOT_RUN, type JudgingOptions, type LiveOptions } from "./options.ts";
import { textLine } from "./reports.ts";
import { detailsOf } from "./request-flags.ts";
import { assumedSettings, type Sight, sightOfFiles, unreadSettings } from "./unread.ts";

export interface ExplainOptions extends JudgingOptions, LiveOptions, ListenOptions {
  stateDir: string;
  format: "text" | "json";
  method?: string;
  header?: string[];
  gateway?: string;
}

async function load(inputs: string[], options: ExplainOptions): Promise<Sight> {
  // Secrets too, since a route whose Secret is missing or bad is closed.
  if (inputs.length === 0) return (await import("./live.ts")).loadLive(options, KINDS);
  const offline = await loadOffline(inputs, options);
  const sight = sightOfFiles(offline, options);
  for (const notice of assumedSettings(sight)) console.error(`hawser: ${notice}`);
  const mended = offline.findings.filter((one) => one.code === "InvalidManifest" && !sight.faults.includes(one));
  for (const finding of mended) console.error(textLine(finding));
  return sight;
}

/** For `JSON.stringify`: a source names its key, and holds that key's whole value. */
function withoutSecrets(this: { key?: unknown }, field: string, value: unknown): unknown {
  if (typeof value !== "string") return value;
  return field === "value" && isSnippetKey(String(this.key)) ? NOT_SHOWN : withoutUrlCredentials(value);
}

/** Without the settings not even the route is known, since they give each class its meaning. */
function reportOn(sight: Sight, explanation: Explanation, host: string): Report {
  const { method, url, route, guards } = explanation;
  const nothing = { method, url, guards: [], rewrites: [], unevaluated: [], alternatives: [], findings: [] };
  const outcome = { action: "unknown" } as const;
  const ofSettings = unreadSettings(sight);
  if (ofSettings.length > 0) return { unknown: ofSettings, ...nothing, outcome };
  const unknown = doubtsOn(sight, explanation, host);
  return unknown.length > 0
    ? { unknown, ...nothing, host: explanation.host, route, guards, outcome }
    : { unknown, ...explanation };
}

export async function explain(url: string, inputs: string[], options: ExplainOptions): Promise<void> {
  const request = parseRequest(url, detailsOf(options));
  const [sight, runtime] = await Promise.all([load(inputs, options), describeRuntime(options, options.stateDir)]);
  const desired = new Desired(sight.cluster, { ...runtime, version: DYNAMIC_BACKENDS });
  desired.settle();
  const json = JSON.stringify(
    reportOn(sight, explainRequest(desired, request, options.gateway), request.host),
    withoutSecrets,
    2,
  );
  console.log(options.format === "json" ? json : explanationText(JSON.parse(json)));
  if (sight.isLive && options.configmap && !sight.cluster.objects.ConfigMap.get(options.configmap))
    process.exitCode = COULD_NOT_RUN;
}
