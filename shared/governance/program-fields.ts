import { matchesGlob } from "../base/globs.ts";
import { type Directive, isRefusal, matchesIn } from "../routing/directives.ts";
import { FIELD_NAMES, FIELDS, type FieldPath } from "../routing/fields.ts";
import type { Policy } from "../routing/policy.ts";
import { type Block, blocksOf, type HeaderChange, type Step } from "../routing/program.ts";

/* A snippet can do the work of an annotation without setting its field, as by writing the same header. */

export function headerFields(changes: Pick<HeaderChange, "name">[], direction: "request" | "response"): string[] {
  const names = changes.map(({ name }) => name.toLowerCase());
  const isChanged = (header: string): boolean => names.some((name) => matchesGlob(name, header.toLowerCase()));
  return FIELD_NAMES.flatMap((field) => {
    const { header } = FIELDS[field];
    if (header?.in !== direction) return [];
    if (typeof header.name === "string") return isChanged(header.name) ? [field] : [];
    return Object.entries<string>(header.name).flatMap(([part, name]) => (isChanged(name) ? `${field}.${part}` : []));
  });
}

function stepFields(step: Step): FieldPath[] {
  if (step.action === "rewrite") return [step.redirect ? "redirect.location" : "rewrite.target"];
  return step.action === "respond" && step.location ? ["redirect.location"] : [];
}

/** The fields whose work a program does in its own way. */
export function fieldsDoneBy(program: Block): string[] {
  return blocksOf(program).flatMap((block) => {
    const { steps, lastStep, passesOn, access, requestHeaders, responseHeaders, addedHeaders, isUnlogged } = block;
    const answers = [...responseHeaders, ...addedHeaders];
    const fields = [...steps, ...(lastStep ? [lastStep] : [])].flatMap(stepFields);
    if (passesOn?.rewrite) fields.push("rewrite.target");
    if (block.bodyLimit !== undefined) fields.push("bodyLimit");
    if (block.errorPages) fields.push("errorPages");
    if (block.errorPages?.some(({ page }) => "url" in page)) fields.push("redirect.location");
    if (block.alternates?.some(({ protocol = "http" }) => protocol !== "http")) fields.push("protocol");
    for (const { allows, network } of access) if (network) fields.push(allows ? "allowedSources" : "deniedSources");
    if (answers.some(({ value }) => value)) fields.push("headerSources", "responseHeaders");
    if (requestHeaders.length > 0) fields.push("requestHeaders");
    if (isUnlogged !== undefined) fields.push("isUnlogged");
    return [...fields, ...headerFields(requestHeaders, "request"), ...headerFields(answers, "response")];
  });
}

function directiveFields(directive: Directive): string[] {
  const direction = directive.phase === "request" ? "request" : "response";
  if ("name" in directive && directive.action !== "assign")
    return [
      `${direction}Headers`,
      ...(direction === "response" ? ["headerSources"] : []),
      ...headerFields([directive], direction),
    ];
  if (directive.action === "rewrite") return ["rewrite.target"];
  if (directive.action === "respond" && directive.location) return ["redirect.location"];
  const goesByAddress = matchesIn(directive.condition).some(({ networks }) => networks);
  return isRefusal(directive) && goesByAddress ? ["allowedSources", "deniedSources"] : [];
}

/** The other fields whose work is done by what this one holds. */
export function fieldsDoneWith(policy: Policy, field: FieldPath): string[] {
  if (field === "requestHeaders") return headerFields(policy.requestHeaders ?? [], "request");
  if (field === "responseHeaders") return headerFields(policy.responseHeaders ?? [], "response");
  return field === "directives" ? (policy.directives ?? []).flatMap(directiveFields) : [];
}
