import { describeObject, type Finding, finding } from "../../base/findings.ts";
import { type AnyObject, type ObjectRef, refOf } from "../../base/objects.ts";
import { Rejection, TemplateError } from "../../base/template/values.ts";
import type { SettingsProblem } from "../../settings/read.ts";
import type { Settings } from "../../settings/schema.ts";
import { remedyForExtraValue } from "../../settings/spellings.ts";
import { BadLine } from "./map-lines.ts";
import { BACKEND_DIRECTIVES, meantPrefix, pointOf } from "./points.ts";
import { Rendering, SNIPPET_STEPS, templateOf } from "./render.ts";
import { adminSourcesOf, type Definition } from "./sources.ts";

/** Ends a trial without a verdict: objects come in any order, so admission cannot go by those that exist. */
class NeedsCluster extends TemplateError {}

function needsCluster(): never {
  throw new NeedsCluster("");
}

function faultOf(attempt: () => unknown): TemplateError | undefined {
  try {
    attempt();
    return undefined;
  } catch (error) {
    if (!(error instanceof TemplateError)) throw error;
    return error instanceof NeedsCluster ? undefined : error;
  }
}

/** Renders a snippet as far as it goes with no object but the candidate. `hasRead` tells whether it read that. */
function trial(settings: Settings, name: string, definition: Definition, candidate?: AnyObject) {
  const only = (kind: string): AnyObject => (candidate?.kind === kind ? candidate : needsCluster());
  const rendering = new Rendering(
    adminSourcesOf(settings),
    { list: (kind) => [only(kind)], get: needsCluster, endpoints: needsCluster, addresses: needsCluster },
    SNIPPET_STEPS / 10,
    name.startsWith(BACKEND_DIRECTIVES)
      ? {
          backend: () => (candidate ? "backend-name" : needsCluster()),
          ingress: () => only("Ingress"),
          service: () => only("Service"),
        }
      : undefined,
  );
  const isRendered = pointOf(name)?.prints !== "for-others";
  const fault = faultOf(() => (isRendered ? rendering.render(name, definition) : templateOf(definition)));
  return { fault, hasRead: rendering.objects.size > 0 };
}

/** The lines that a snippet prints whatever the cluster holds can be checked without one. */
function fixedLineFault(settings: Settings, name: string, definition: Definition): TemplateError | undefined {
  const nothing = { list: () => [], get: () => undefined, endpoints: () => [], addresses: () => [] };
  const context = { backend: () => "backend-name", ingress: needsCluster, service: needsCluster };
  const rendering = new Rendering(adminSourcesOf(settings), nothing, SNIPPET_STEPS / 10, context);
  const fault = faultOf(() => rendering.render(name, definition));
  return fault instanceof BadLine && definition.template.includes(fault.text) ? fault : undefined;
}

function lineOf(fault: TemplateError, { template }: Definition): number | undefined {
  const position = fault instanceof BadLine ? template.split("\n").findIndex((line) => line.trim() === fault.text) : -1;
  return position >= 0 ? position + 1 : fault.line;
}

export function checkSnippets(settings: Settings): SettingsProblem[] {
  return Object.entries(settings.templateSnippets).flatMap(([name, definition]): SettingsProblem[] => {
    const path = ["templateSnippets", name];
    if (!pointOf(name) || !/^[\w.-]+$/.test(name)) {
      const meant = meantPrefix(name);
      const remedy = meant ? `Did you mean a name that begins with ${meant}?` : "docs/snippets.md lists the points.";
      return [{ path, cause: "the name matches no extension point", remedy }];
    }
    if (definition.guard && !name.startsWith(BACKEND_DIRECTIVES)) {
      return [{ path: [...path, "guard"], cause: `is for ${BACKEND_DIRECTIVES}* snippets only`, remedy: "Remove it." }];
    }
    const fault = trial(settings, name, definition).fault ?? fixedLineFault(settings, name, definition);
    return fault ? [{ path: [...path, "template"], cause: fault.message, lineOffset: lineOf(fault, definition) }] : [];
  });
}

/** HAPTIC keeps its settings under `extraContext`, where here they would pass for the admin's own values. */
export function checkExtraContext(settings: Settings): SettingsProblem[] {
  const templates = Object.values(settings.templateSnippets).map(({ template }) => template);
  const isRead = (key: string): boolean =>
    templates.some((template) => template.includes("extraContext") && template.split(/\W+/).includes(key));
  return Object.entries(settings.extraContext).flatMap(([key, value]): SettingsProblem[] => {
    const remedy = remedyForExtraValue(key, value);
    if (!remedy || isRead(key)) return [];
    return [{ path: ["extraContext", key], cause: "no snippet reads this value", remedy, code: "NoEffect" }];
  });
}

/** A snippet's fault with one object. It is an error only if the snippet refuses the object's data. */
export function objectFinding(name: string, fault: TemplateError, object: ObjectRef): Finding {
  const isRejected = fault instanceof Rejection;
  return finding(isRejected ? "error" : "warning", "RefusedBySnippet", object, {
    cause: `the admin's snippet ${name} ${isRejected ? "refuses" : "cannot read"} this object: ${fault.message}`,
    remedy: isRejected ? "Correct the value." : "Tell the admin.",
  });
}

/** What the snippets that read objects of this kind make of one more. */
export function snippetFindings(settings: Settings, object: AnyObject): Finding[] {
  return Object.entries(settings.templateSnippets).flatMap(([name, definition]) => {
    const { fault, hasRead } = trial(settings, name, definition, object);
    const isItsOwn = name.startsWith(BACKEND_DIRECTIVES) ? hasRead : fault?.subject === describeObject(refOf(object));
    return fault && isItsOwn ? [objectFinding(name, fault, refOf(object))] : [];
  });
}
