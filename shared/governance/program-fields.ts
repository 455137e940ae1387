import { matchesGlob } from "../base/globs.ts";
import { FIELD_NAMES, FIELDS, type FieldPath } from "../routing/fields.ts";
import { type Block, blocksOf, type HeaderChange, type Step } from "../routing/program.ts";

/* A snippet can do the work of an annotation without setting its field, as by writing the same header. */

export function headerFields(changes: HeaderChange[], direction: "request" | "response"): string[] {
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
