import type { BackendSummary, Explanation } from "../shared/app/explanation/verdicts.ts";
import { describeObject, oneLine, quote } from "../shared/base/findings.ts";
import type { Outcome, Provenance, TraceStep } from "../shared/haproxy/explain/trace.ts";

export interface Report extends Omit<Explanation, "outcome"> {
  /** What could not be read, and might change the result. With any of these there is none. */
  unknown: string[];
  outcome: Outcome | { action: "unknown" };
}

const LABEL_WIDTH = 10;

function entry(label: string, text: string, sources: readonly Provenance[] = []): string[] {
  const origins = sources.map(({ from, key, value }) =>
    oneLine(`from ${from}${key ? `: ${key}` : ""}${value === undefined ? "" : ` = ${quote(value)}`}`),
  );
  return [label.padEnd(LABEL_WIDTH) + oneLine(text), ...origins.map((line) => " ".repeat(LABEL_WIDTH + 2) + line)];
}

function steps(label: string, all: readonly TraceStep[]): string[] {
  return all.flatMap(({ name, detail, sources }) => entry(label, `${name}: ${detail}`, sources));
}

function hostText({ name, role, ruleHost }: NonNullable<Explanation["host"]>): string {
  if (name === "*") return "the rules without a host";
  return role === "rule" ? name : `${name}, ${role === "www" ? "the www counterpart" : "an alias"} of ${ruleHost}`;
}

function backendText({ service, port, name, readyEndpoints }: BackendSummary): string {
  const pods = readyEndpoints === 1 ? "1 ready endpoint" : `${readyEndpoints || "no"} ready endpoints`;
  return `Service ${service}${port === undefined ? "" : ` port ${port}`}, with ${pods} (${name})`;
}

function outcomeLines(outcome: Report["outcome"]): string[] {
  if (outcome.action === "unknown") return entry("Result", "unknown, since what could not be read may change it");
  if (outcome.action === "forward") return entry("Result", `forwarded as ${outcome.uri}`);
  if (outcome.action === "pass-through") return entry("Result", "the connection is passed through, whatever the path");
  if (outcome.action === "refuse") return entry("Result", `the connection is closed: ${outcome.reason}`);
  const text = outcome.action === "redirect" ? `to ${outcome.location}` : `from HAProxy: ${outcome.reason}`;
  return entry("Result", `${outcome.status} ${text}`, outcome.sources);
}

export function explanationText(explanation: Report): string {
  const { url, host, route, guards, rewrites, unevaluated, outcome, backend, alternatives, findings } = explanation;
  const { gateway } = explanation;
  return [
    ...explanation.unknown.flatMap((reason) => entry("Unknown", reason)),
    ...entry("Request", `${explanation.method} ${url}`),
    ...(gateway
      ? entry(
          "Gateway",
          `${gateway.name}, port ${gateway.port}${gateway.listener ? `, listener for ${gateway.listener}` : ""}`,
        )
      : []),
    ...(host ? entry("Host", hostText(host)) : []),
    ...(route ? entry(route.kind, route.ingress) : []),
    ...(route
      ? entry("Path", route.match === "unmatched" ? "what no path matches" : `${route.path} (${route.match})`)
      : []),
    ...steps("Guard", guards),
    ...steps("Rewrite", rewrites),
    ...steps("Not run", unevaluated),
    ...(backend ? entry("Backend", backendText(backend)) : []),
    ...alternatives.flatMap((other) => entry("Or", `${backendText(other)}, ${other.when}`, other.sources)),
    ...outcomeLines(outcome),
    ...findings.flatMap(({ severity, object, message, code }) =>
      entry(severity === "error" ? "Error" : "Warning", `${describeObject(object)}: ${message} [${code}]`),
    ),
  ].join("\n");
}
