import { snippets } from "../annotations/nginx/snippets/feature.ts";
import type { Policy } from "../routing/policy.ts";
import { type Block, blocksOf, type HeaderChange, type Step } from "../routing/program.ts";
import { DEFAULT_SETTINGS } from "../settings/schema.ts";
import { type Annotations, leavesOf, translateSample } from "./fields.ts";

const REQUEST_HEADERS = { host: "upstreamHost", "x-forwarded-prefix": "forwardedPrefix" };

const RESPONSE_HEADERS = {
  "access-control-allow-origin": "cors.origins",
  "access-control-allow-methods": "cors.methods",
  "access-control-allow-headers": "cors.headers",
  "access-control-allow-credentials": "cors.credentials",
  "access-control-expose-headers": "cors.exposedHeaders",
  "access-control-max-age": "cors.maxAge",
  "strict-transport-security": "hsts",
};

function headerFields(changes: HeaderChange[], fields: Record<string, string>): string[] {
  const names = changes.map(({ name }) => name.toLowerCase());
  const isChanged = (header: string): boolean =>
    names.some((name) => (name.endsWith("*") ? header.startsWith(name.slice(0, -1)) : name === header));
  return Object.entries(fields).flatMap(([header, field]) => (isChanged(header) ? [field] : []));
}

function stepFields(step: Step): string[] {
  if (step.action === "rewrite") return [step.redirect ? "redirect.location" : "rewrite.target"];
  return step.action === "respond" && step.location ? ["redirect.location"] : [];
}

/** The fields whose work a block does in its own way. */
function blockFields({ steps, access, requestHeaders, responseHeaders, addedHeaders, isUnlogged }: Block): string[] {
  const answers = [...responseHeaders, ...addedHeaders];
  return [
    ...steps.flatMap(stepFields),
    ...access.flatMap(({ allows, network }) => (network ? [allows ? "allowedSources" : "deniedSources"] : [])),
    ...headerFields(requestHeaders, REQUEST_HEADERS),
    ...headerFields(answers, RESPONSE_HEADERS),
    ...(answers.some(({ value }) => value) ? ["headerSources", "responseHeaders"] : []),
    ...(requestHeaders.length > 0 ? ["requestHeaders"] : []),
    ...(isUnlogged === undefined ? [] : ["isUnlogged"]),
  ];
}

/**
 * The fields that one snippet sets, or does the work of. `annotations` may hold the other snippet, whose variables
 * this one can read.
 */
export function snippetFields(annotation: string, annotations: Annotations): string[] {
  const policyOf = (some: Annotations): Policy => translateSample(snippets, some, DEFAULT_SETTINGS.profiles.standard);
  const [both, other] = [policyOf(annotations), policyOf({ ...annotations, [annotation]: "" })];
  const alone = policyOf({ [annotation]: annotations[annotation] ?? "" });
  const program = annotation.endsWith(snippets.keys.server.name) ? both.host?.program : both.program;
  const [own, others] = [leavesOf(alone), leavesOf(other)];
  const options = [...leavesOf(both).keys()].filter((field) => own.has(field) || !others.has(field));
  return [...options, ...(program ? blocksOf(program).flatMap(blockFields) : [])];
}
