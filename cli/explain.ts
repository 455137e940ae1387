import { describeRuntime, type ListenOptions } from "../agent/runtime.ts";
import { KINDS } from "../shared/api/kinds.ts";
import type { Cluster } from "../shared/app/cluster.ts";
import { Desired } from "../shared/app/desired.ts";
import { explain as explainRequest } from "../shared/app/explain.ts";
import { isSnippetKey, NOT_SHOWN, withoutUrlCredentials } from "../shared/base/confidential.ts";
import { parseRequest } from "../shared/haproxy/explain/request.ts";
import { DYNAMIC_BACKENDS } from "../shared/haproxy/runtime.ts";
import { explanationText } from "./explanation-text.ts";
import { loadOffline } from "./offline.ts";
import type { JudgingOptions, LiveOptions } from "./options.ts";
import { textLine } from "./reports.ts";

export interface ExplainOptions extends JudgingOptions, LiveOptions, ListenOptions {
  stateDir: string;
  format: "text" | "json";
}

async function load(inputs: string[], options: ExplainOptions): Promise<Cluster> {
  // Secrets too, since a route whose Secret is missing or bad is closed.
  if (inputs.length === 0) return (await import("./live.ts")).loadLive(options, KINDS);
  const { cluster, findings } = await loadOffline(inputs, options);
  // The route could be in the part that was not read.
  for (const finding of findings.filter(({ code }) => code === "InvalidManifest")) console.error(textLine(finding));
  return cluster;
}

/** For `JSON.stringify`: a source names its key, and holds that key's whole value. */
function withoutSecrets(this: { key?: unknown }, field: string, value: unknown): unknown {
  if (typeof value !== "string") return value;
  return field === "value" && isSnippetKey(String(this.key)) ? NOT_SHOWN : withoutUrlCredentials(value);
}

export async function explain(url: string, inputs: string[], options: ExplainOptions): Promise<void> {
  const request = parseRequest(url);
  const [cluster, runtime] = await Promise.all([load(inputs, options), describeRuntime(options, options.stateDir)]);
  const desired = new Desired(cluster, { ...runtime, version: DYNAMIC_BACKENDS });
  desired.settle();
  const json = JSON.stringify(explainRequest(desired, request), withoutSecrets, 2);
  console.log(options.format === "json" ? json : explanationText(JSON.parse(json)));
}
